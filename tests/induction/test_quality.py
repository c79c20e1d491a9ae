"""The senses that `induce` finds with its default settings, in made-up text where the answer is known."""

import numpy as np
import pytest
import torch

import polylm_torch
from polylm_torch.induction.substitutes import Substitutes
from polylm_torch.sense_model import SenseModel
from tests.helpers import TOY, TOY_CORPUS
from tests.planted import ENGLISH, TOPICS, about, labelled_table, topic_model

# In each language, words with one, two and three meanings. The map is learned on none of them.
WORDS = {"en": ["otter", "bank", "key"], "de": ["hund", "schloss", "zug"]}


def text_about(one, two, three, scale=1):
    return [
        *about("river", one, 80 * scale),
        *about("river", two, 90 * scale),
        *about("money", two, 60 * scale),
        *(sentence for topic in TOPICS for sentence in about(topic, three, 40 * scale)),
    ]


@pytest.fixture
def mapped(monkeypatch, tmp_path):
    table = labelled_table(tmp_path / "table.tsv", ENGLISH.split()[3:])
    return polylm_torch.learn_map(topic_model(monkeypatch), table, language="en")


@pytest.fixture
def induced(mapped):
    return polylm_torch.induce(mapped, text_about(*WORDS["en"]), WORDS["en"], language="en")


def test_a_map_learns_that_inflection_is_no_meaning(mapped):
    assert mapped.auc_without_map < 0.95 < 0.99 < mapped.auc_with_map
    singular, plural = about("river", "bank", 2)
    (other_topic,) = about("money", "bank", 1)
    assert mapped.similarity(singular, "bank", plural) > 0.7 > 0.35 > mapped.similarity(singular, "bank", other_topic)


@pytest.mark.parametrize("scale", [1, 4])
@pytest.mark.parametrize("language", WORDS)
def test_a_word_gets_one_sense_for_each_meaning_and_none_for_an_inflection(mapped, language, scale):
    words = WORDS[language]
    induced = polylm_torch.induce(mapped, text_about(*words, scale), words, language=language)
    assert [induced.n_senses(word) for word in words] == [1, 2, 3]
    assert [sense.prior for sense in induced.senses(words[1])] == pytest.approx([0.6, 0.4], abs=0.04)  # of a sample
    unseen = about("river", words[1], 20, seed=1) + about("money", words[1], 20, seed=1)
    answers = induced.disambiguate_batch(unseen, words[1])
    assert [int(p.argmax()) for p in answers] == [0] * 20 + [1] * 20


def test_a_model_that_masks_finds_homonyms_by_their_substitutes():
    induced = polylm_torch.induce(TOY, TOY_CORPUS, ["court"], language="en")
    texts = [
        "the judge liked the court because the witness argued the claim .",
        "the coach won the rally by the court .",
    ]
    of_law, of_tennis = (induced.senses("court")[p.argmax()] for p in induced.disambiguate_batch(texts, "court"))
    assert "lawyer" in of_law.substitutes and "lawyer" not in of_tennis.substitutes
    assert not induced.centres


def test_senses_that_are_read_from_r_pay_no_heed_to_inflection(monkeypatch):
    monkeypatch.setattr(SenseModel, "judges_by_meaning", False)
    model = topic_model(monkeypatch)
    induced = polylm_torch.induce(model, text_about(*WORDS["en"]), ["bank"], senses=4, language="en")
    (singular,) = about("river", "bank", 1)
    answers = induced.disambiguate_batch([singular, f"{singular}s"], "bank")
    assert answers[0] == pytest.approx(answers[1], abs=0.05)


@pytest.mark.parametrize("language", WORDS)
def test_the_change_score_follows_meaning_and_not_form(mapped, language):
    stable, changed, _ = WORDS[language]
    old = about("river", stable, 40)[::2] + about("river", changed, 20)
    new = about("river", stable, 40)[1::2] + about("money", changed, 20)
    words = mapped.usage({"old": old, "new": new}, [stable, changed], induce=False, language=language).words
    assert words[stable].change < 0.55 and words[changed].change > 0.8


def test_the_embeddings_choose_as_the_centres_do(induced):
    """Training goes on from them."""
    unseen = about("river", "bank", 20, seed=1) + about("money", "bank", 20, seed=1)
    answers = induced.for_training().disambiguate_batch(unseen, "bank")
    assert [int(p.argmax()) for p in answers] == [0] * 20 + [1] * 20


@pytest.mark.parametrize("n", [1, 2, 5])
def test_a_number_of_senses_can_be_asked_for(mapped, n):
    induced = polylm_torch.induce(mapped, text_about(*WORDS["en"]), WORDS["en"], senses=n, language="en")
    for granularity in "coarse", "fine":
        assert [len(induced.senses(word, granularity=granularity)) for word in WORDS["en"]] == [n] * 3


def test_a_sense_is_named_by_words_of_its_topic(induced):
    for sense, topic in zip(induced.senses("bank"), ("river", "money"), strict=True):
        topics = [other for word in sense.substitutes for other in TOPICS if word.startswith(other)]
        assert len(sense.substitutes) == 8
        assert set(topics) == {topic}


def test_no_form_of_a_word_is_its_own_substitute(monkeypatch):
    model = topic_model(monkeypatch)
    vectors = torch.from_numpy(model.encode_batch(["key", "keys"] * 5, "key", masked=False))
    substitutes = Substitutes(model)
    everything = torch.ones(10, dtype=torch.bool)

    def lemmas_in(bags):
        return {substitutes._lemmas[index] for index in bags.lemmas}

    of_another_word = substitutes.bags("bank", vectors)
    assert "key" in lemmas_in(of_another_word) - lemmas_in(substitutes.bags("key", vectors))
    assert "key" not in substitutes.typical("key", of_another_word, everything)


def test_a_word_stays_about_as_likely_in_its_slots():
    before = polylm_torch.load(TOY)
    after = polylm_torch.induce(before, TOY_CORPUS, ["bank"], language="en")
    texts = [line for line in TOY_CORPUS.read_text().splitlines() if line.split().count("bank") == 1][:100]

    def mean_log_probability(model):
        answers = model.substitutes_batch(texts, ["bank"] * len(texts), candidates=["bank"])
        return np.mean([np.log(own.probability) for (own,) in answers])

    assert mean_log_probability(after) == pytest.approx(mean_log_probability(before), abs=0.3)
