"""What a user means by a word, and where it is found."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polylm_torch.api.checks import as_words
from polylm_torch.corpus.paragraphs import paragraphs_of
from polylm_torch.occurrences import english
from polylm_torch.occurrences.entries import entries_for
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.locating import users_span
from polylm_torch.text.lemmatiser import irregular_forms, known_lemmas
from polylm_torch.text.streams.base import Word
from polylm_torch.text.streams.plain import PlainStream
from polylm_torch.text.vocabulary import Spelling
from tests.helpers import as_windows_saves_it, plain_model


class CasedStream(PlainStream):
    def analyse(self, words):
        return [Word(word) for word in words]


def found(words, text, language="en", cased=False):
    """Each as its word, and its form as the text has it."""
    model = plain_model(language)
    if cased:
        vocabulary = replace(model.vocabulary, spelling=Spelling(lower_case=False))
        model = replace(model, vocabulary=vocabulary, stream=CasedStream(language))
    occurrences = Lexicon(entries_for(words, model), model).find_all(paragraphs_of(text, model.stream))
    return [(x.entry.name, text[slice(*users_span(x))]) for x in occurrences]


def forms(word, text, language="en", cased=False):
    return " ".join(form for _, form in found([word], text, language, cased))


@pytest.mark.parametrize(
    "word, text, expected",
    [
        ("write", "She is writing a letter. She wrote it.", "writing wrote"),
        ("build", "They are building a house. A tall building fell.", "building"),
        ("mean", "This means that we won. I mean that we won.", "means mean"),
        ("sale", "Sales rose, and the sales were large. The sale was large.", "Sales sales sale"),
        ("state", "States may raise taxes. The state may.", "States state"),
        ("bank", "Banks, an embankment, the bank's door, BANKED, riverbank.", "Banks bank BANKED"),
        ("hop", "He hoped and hopped.", "hopped"),
        ("level", "They leveled it, or levelled it.", "leveled levelled"),
        ("mass", "The masses.", "masses"),
        ("text", "They were texting, and she texted.", "texting texted"),
        ("selfie", "Two selfies.", "selfies"),
        ("win", "I won’t, but she won.", "won"),
        ("do", "I don't.", "do"),
        ("hi", "Say hi to his dog.", "hi"),
        ("leaf", "The tree has green leaves. She leaves today.", "leaves"),
        ("leave", "The tree has green leaves. He left.", "left"),
        ("saw", "He cut it with a saw.", "saw"),
        ("saw", "We saw it.", ""),
        ("see", "He cut it with a saw.", ""),
        ("grind", "It stayed on the ground.", ""),
        ("numb", "A large number of them.", ""),
        ("spring", "The horſe drank from the ſpring, and the ſprings.", "ſpring ſprings"),
        ("bank", "A bank😍, a ❤️bank, a bank², a ｂａｎｋ and 𝐛𝐚𝐧𝐤𝐬.", "bank bank bank ｂａｎｋ 𝐛𝐚𝐧𝐤𝐬"),
        ("bank", "See https://bank.example/bank or bank@bank.example.", ""),
        ("e-mail", "An e-mail, two E\u2011mails, no email.", "e-mail E\u2011mails"),
        ("mother-in-law", "Both mothers-in-law.", "mothers-in-law"),
        ("o'clock", "Six o’clock.", "o’clock"),
        ("cold war", "The Cold War, cold-war fears, cold wars, a cold. War!", "Cold War cold-war cold wars"),
        ("break down", "It broke down, and is breaking\ndown. Break, down.", "broke down breaking\ndown"),
        ("united states", "The United States is no united state.", "United States"),
    ],
)
def test_a_lemma_has_all_its_forms_and_no_others(word, text, expected):
    assert forms(word, text) == expected


@pytest.mark.parametrize("word", ["streaming", "gaming", "media", "woke", "glasses", "graphics", "rocks"])
def test_a_form_is_studied_under_its_own_name(word):
    text = "A stream, a game, a medium, a wake, a glass, a graphic, a rock. "
    assert found([word], f"{text} They like {word}.") == [(word, word)]


def test_a_part_of_speech_is_told_by_the_tagger_or_by_the_texts_own_marks():
    text = "The ship reached the port. They will port the code."
    assert found(["port_nn", "port_vb"], text) == [("port_nn", "port"), ("port_vb", "port")]
    assert found(["bank_nn", "bank_vb"], "we sit on the bank_nn and pilots bank by the bank") == [("bank_nn", "bank")]
    assert forms("Bank_nn", "die Bank_nn und die Bank", "de") == "Bank"


@pytest.mark.parametrize(
    "language, word, text, expected",
    [
        ("nl", "golf", "De golven sloegen. Een golf kwam.", "golven golf"),
        ("nl", "blad", "De bladeren vallen.", "bladeren"),
        ("nl", "werk", "De werken van de schilder.", "werken"),
        ("nl", "droom", "Zijn dromen.", "dromen"),
        ("nl", "vis", "Twee vissen.", "vissen"),
        ("nl", "man", "De mannen zagen twee manen.", "mannen"),
        ("ru", "сталь", "Нож из стали.", "стали"),
        ("fr", "moi", "Un mois.", ""),
        ("fr", "état", "L'Etat et les ÉTATS.", "Etat ÉTATS"),
        ("fr", "guerre froide", "Les guerres froides.", "guerres froides"),
        ("de", "Schloss", "Die Schlo\u0308sser und das Schloss", "Schlo\u0308sser Schloss"),
        ("de", "Fluss", "Der Fluß, die Flüsse, des Flusses, am Fluss.", "Fluß Flüsse Flusses Fluss"),
        ("de", "Kuß", "Der Kuss, des Kusses, ein Kuß.", "Kuss Kusses Kuß"),
        ("de", "Masse", "Die Maße der Masse.", "Masse"),
        ("de", "Straße", "DIE STRASSE, die Straßen", "STRASSE Straßen"),
        ("de", "kalter Krieg", "Am Ende des Kalten Krieges.", "Kalten Krieges"),
        ("de", "Kalter Krieg", "Der Kalte Krieg. Im kalten Krieg.", "Kalte Krieg kalten Krieg"),
        ("de", "E-Mail", "Zwei E-Mails.", "E-Mails"),
        ("tr", "ışık", "IŞIK, Işık, ışıklar, işik", "IŞIK Işık ışıklar"),
        ("tr", "İnsan", "İNSAN ve İnsanlar", "İNSAN İnsanlar"),
        ("el", "οδός", "ΟΔΟΣ και οδός", "ΟΔΟΣ οδός"),
        ("zh", "银行", "我在银行工作，银 行", "银行"),
    ],
)
@pytest.mark.parametrize("cased", [False, True], ids=["uncased", "cased"])
def test_other_languages(language, word, text, expected, cased):
    assert forms(word, text, language, cased) == expected


def test_a_model_that_tells_capitals_apart_does_so_by_the_languages_rules():
    assert forms("Apple", "Apple sells no apples, and APPLE no Apples.", cased=True) == "Apple APPLE Apples"
    assert forms("apple", "Apple sells no apples.", cased=True) == "Apple apples"
    text = "Er ist weg. Der Weg ist lang. Weg damit!"
    assert (forms("Weg", text, "de", cased=True), forms("weg", text, "de", cased=True)) == ("Weg Weg", "weg Weg")
    assert found(["bank"], "Zwei Bänke.", "de", cased=True) == [("Bank", "Bänke")]


WORDS = ["mail", "e-mail", "war", "cold war", "cold", "write", "writing", "writing_nn", "银行", "银", "see", "saw"]
PARTS = ["an e-mail", "the Cold War", "she is writing", "his writing", "银行", "we saw", "a saw", "mails", ".", "\n"]


@given(st.lists(st.sampled_from(WORDS), min_size=2, unique=True), st.lists(st.sampled_from(PARTS)).map(" ".join))
def test_what_is_found_for_a_word_does_not_depend_on_the_others(words, text):
    together = found(words, text)
    for word in words:
        assert [pair for pair in together if pair[0] == word] == found([word], text)


@pytest.mark.parametrize(
    "name, lines, expected",
    [
        (
            "words",
            '# mine\npower plant\nbank_nn\ncold war\t12\n"break down",3\n',
            "power plant|bank_nn|cold war|break down",
        ),
        ("words", "Article_5\nword\n1984\n", "Article_5|word|1984"),
        ("senses.txt", "rock 8\ncold war 2\n", "rock|cold war"),
        ("words", "cold war, arms, word\n", "cold war|arms|word"),
        ("counts.csv", "word,12\narms,3\n", "word|arms"),
        ("excel.csv", "sep=;\nMy list;\nCount;Word\n12;arms\n3;Article 5\n", "arms|Article 5"),
        ("pandas.csv", ",word\n0,arms\n1,cold war\n", "arms|cold war"),
        ("pandas.csv", ",0\n0,arms\n1,cold war\n", "arms|cold war"),
        ("column.csv", "Lemma\narms\nbank\n", "arms|bank"),
    ],
)
def test_a_file_of_words_as_people_save_it(tmp_path, name, lines, expected):
    (tmp_path / name).write_bytes(as_windows_saves_it(lines))
    assert as_words(["key"], tmp_path / name) == ["key", *expected.split("|")]


def test_a_number_is_a_second_column_unless_an_underscore_joins_it(tmp_path, caplog):
    (tmp_path / "words").write_text("bank\nArticle 50\n")
    assert as_words(None, tmp_path / "words") == ["bank", "Article"]
    assert "write it as Article_50" in caplog.text
    assert forms("article_50", "Under Article 50.") == "Article 50"


@pytest.mark.parametrize("word", ["state", "share", "market", "order", "tax"])
def test_a_word_that_is_usually_a_noun_can_be_a_verb(word):
    text = f"We must {word} our goods. The {word.title()} Act set the {word} of each."
    assert forms(f"{word}_vb", text) == word
    assert forms(f"{word}_nn", text) == f"{word.title()} {word}"


def test_every_form_starts_with_an_opening_of_each_of_its_lemmas():
    nouns = sorted(known_lemmas("noun"))[::200]
    regular = [noun[:cut] + ending for noun in nouns for cut in (-1, None) for ending in ("s", "ies", "ves", "ing")]
    for form in [*irregular_forms("verb"), *irregular_forms("noun"), *regular, "men", "firemen", "used"]:
        for inflection in english.inflections(form):
            assert form.startswith(tuple(english.openings(inflection.lemma))), form
