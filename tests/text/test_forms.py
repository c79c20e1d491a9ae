"""Which word is being asked about."""

import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polylm_torch
from polylm_torch.errors import InputError
from polylm_torch.occurrences.lemmas import is_form_of
from polylm_torch.text.characters import canonical, canonical_with_offsets
from polylm_torch.text.languages import require_english_text
from polylm_torch.text.streams.lemmas import LemmaStream
from polylm_torch.text.streams.plain import PlainStream
from polylm_torch.text.vocabulary import Vocabulary


@pytest.fixture(scope="module")
def model():
    return polylm_torch.load("wiki-mini")


@pytest.mark.parametrize(
    "word, forms, others",
    [
        ("hope", "hoped hoping Hopes", "hopped hop"),
        ("hop", "hopped hops", "hoped hoping hopes"),
        ("rat", "rats ratted", "rated rating rates"),
        ("star", "stars starred", "stared staring"),
        ("see", "saw seen", "seed"),
        ("leaf", "leaves", "left"),
        ("rise", "rose risen", "roses"),
        ("build", "building built", "builder"),
        ("man", "men", "manes"),
        ("us", "us", "uses used"),
        ("field", "ﬁelds", "fiend"),
    ],
)
def test_forms(word, forms, others):
    assert [form for form in f"{forms} {others}".split() if is_form_of(form, word, "en")] == forms.split()


def test_the_word_is_right_while_the_context_stays_the_models_own(model):
    text = "She hoped it was rated highly, and he stared at the rocks and saw the Hot Springs."
    assert {"hop", "rat", "star"} <= set(model.stream.read(text).tokens)
    words = {tag.text: tag.word for tag in model.tag(text)}
    assert (words["hoped"], words["saw"], words["Springs"], words.get("stared", "stare")) == (
        *("hope", "see", "spring", "stare"),
    )
    assert words["rated"] == "rate"


def test_a_word_can_be_given_as_its_lemma(model):
    text = "The river burst its banks."
    np.testing.assert_array_equal(model.disambiguate(text, "bank"), model.disambiguate(text, "banks"))
    assert len(model.disambiguate("She hoped for rain.", "hope")) == model.n_senses("hope") > 1
    with pytest.raises(InputError, match="in any inflection"):
        model.disambiguate("They rated the film.", "rat")


def test_a_new_corpus_gets_correct_lemmas():
    tokens = LemmaStream(correct=True).read("She hoped that the men saw its uses and leaves.").tokens
    assert " ".join(tokens) == "she hope <PAST> that the man <PL> see <PAST> its use <PL> and leaf <PL> ."


def test_lookalike_text_gets_the_same_answers_at_its_own_offsets(model):
    plain = "The café's fields flooded the bank."
    expected = [(tag.word, tag.probabilities) for tag in model.tag(plain)]
    for text in unicodedata.normalize("NFD", plain), plain.replace("fi", "ﬁ").replace("fl", "ﬂ"):
        tags = model.tag(text)
        assert [(tag.word, tag.probabilities) for tag in tags] == expected and len(tags) >= 2
        assert text[tags[-1].start : tags[-1].end] == "bank"


def test_a_vocabulary_reads_both_forms_where_it_has_both_and_otherwise_the_one_it_has():
    vocabulary = Vocabulary.from_counts([("'s", 9), ("’s", 8), ("n’t", 7), ("café", 6)], 0)
    assert vocabulary.encode(["'s", "’s", "n't", "n’t", "cafe\u0301"]) == [0, 1, 2, 2, 3]


@given(st.text(st.sampled_from("ae ’'ﬁ\u0301\u00ad\0\ud83d가\u1100\u1161")))
def test_offsets_lead_back_from_the_canonical_text(text):
    plain, places = canonical_with_offsets(text)
    plain.encode()
    assert all(0 <= start <= end <= len(text) for start, end in places) if places else len(plain) == len(text)
    assert "’" not in plain and "ﬁ" not in plain and canonical(canonical(text)) == canonical(text)


@pytest.mark.parametrize("language", ["en", "hi"])
@pytest.mark.parametrize("text", ["वह किताब पढ़ती है", "كَتَبَ الوَلَدُ", "👩‍👩‍👧 🇳🇴 👍🏽 1️⃣ ❤️", "می‌خواهم"])
def test_marks_and_emoji_stay_whole(language, text):
    assert PlainStream(language).read(text).tokens == text.split()


def test_other_languages_have_their_own_rules():
    assert LemmaStream("de").read("Die Häuser kosten 1.200,50 Euro.").tokens == [
        *("der", "haus", "kosten", "1.200,50", "euro", ".")
    ]
    assert PlainStream("fr").read("L’eau d'aujourd'hui").tokens == ["l’", "eau", "d'", "aujourd'hui"]
    assert PlainStream("tr").read("Ankara'da").tokens == ["ankara'da"]


@pytest.mark.parametrize(
    "text, advice",
    [
        ("Das ist das Haus, und die Katze ist nicht da.", "--language de"),
        ("Le chat est dans la maison avec les enfants.", "--language fr"),
        ("Кошка сидит дома.", "--language"),
    ],
)
def test_text_that_is_not_english_is_stopped(text, advice):
    with pytest.raises(InputError, match=advice):
        require_english_text([text], "it")


@pytest.mark.parametrize(
    "text",
    ["Otters swim.", "He said: das ist gut, and left the room.", "heron otter vole " * 20, "I am in a van", "12"],
)
def test_english_passes_however_terse(text):
    assert require_english_text([text], "it") is None
