"""The senses that `induce` finds with its default settings, in made-up text where the answer is known."""

import numpy as np
import pytest
import torch

import polylm_torch
from polylm_torch.induction.substitutes import Substitutes
from tests.helpers import TOY, TOY_CORPUS
from tests.planted import about, topic_model

TEXT = [
    *about("river", "bank", 90),
    *about("money", "bank", 60),
    *about("river", "otter", 80),
    *(sentence for topic in ("river", "money", "music") for sentence in about(topic, "key", 40)),
]


@pytest.fixture
def induced(monkeypatch):
    return polylm_torch.induce(topic_model(monkeypatch), TEXT, ["bank", "otter", "key"], language="en")


def test_a_word_gets_one_sense_for_each_meaning_and_none_for_an_inflection(induced):
    assert [induced.n_senses(word) for word in ("otter", "bank", "key")] == [1, 2, 3]
    assert [sense.prior for sense in induced.senses("bank")] == pytest.approx([0.6, 0.4])
    unseen = about("river", "bank", 20, seed=1) + about("money", "bank", 20, seed=1)
    answers = induced.disambiguate_batch(unseen, ["bank"] * 40)
    assert [int(p.argmax()) for p in answers] == [0] * 20 + [1] * 20


def test_a_sense_is_named_by_words_of_its_topic(induced):
    for sense, topic in zip(induced.senses("bank"), ("river", "money"), strict=True):
        assert len(sense.substitutes) == 8 and all(word.startswith(topic) for word in sense.substitutes)


def test_no_form_of_a_word_is_its_own_substitute(monkeypatch):
    model = topic_model(monkeypatch)
    vectors = torch.from_numpy(model.encode_batch(about("river", "key", 10), ["key"] * 10, masked=False))
    substitutes = Substitutes(model)
    everything = torch.ones(10, dtype=torch.bool)
    of_another_word = substitutes.bags("bank", vectors)
    assert "key" in substitutes.typical("bank", of_another_word, everything)
    assert "key" not in substitutes.typical("bank", substitutes.bags("key", vectors), everything)
    assert "key" not in substitutes.typical("key", of_another_word, everything)


def test_a_word_stays_about_as_likely_in_its_slots():
    before = polylm_torch.load(TOY)
    after = polylm_torch.induce(before, TOY_CORPUS, ["bank"], language="en")
    texts = [line for line in TOY_CORPUS.read_text().splitlines() if line.split().count("bank") == 1][:100]

    def mean_log_probability(model):
        answers = model.substitutes_batch(texts, ["bank"] * len(texts), candidates=["bank"])
        return np.mean([np.log(own.probability) for (own,) in answers])

    assert mean_log_probability(after) == pytest.approx(mean_log_probability(before), abs=0.3)
