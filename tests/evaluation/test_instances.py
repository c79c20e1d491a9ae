from dataclasses import replace

import numpy as np
import pytest

from polylm_torch.evaluation.instances import Instance, as_query, lemma_sense_probabilities
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.streams import STREAMS
from polylm_torch.text.streams.base import Word
from tests.helpers import random_checkpoint


@pytest.fixture
def model_reading():
    model = random_checkpoint().model
    vocabulary = replace(model.vocabulary, tokens=["bank", "the", "banks", "<pl>", *model.vocabulary.tokens[4:]])
    return lambda stream: SenseModel(model.network, vocabulary, STREAMS[stream]())


def instance(form):
    return Instance([Word("the"), Word(form)], 1, "bank", "noun")


def test_a_focus_that_the_tagger_left_inflected_is_repaired(model_reading):
    model = model_reading("lemmas")
    assert as_query(model, instance("banks")).ids == model.vocabulary.encode(["the", "bank", "<PL>"])


def test_qd_is_about_the_lemma_whichever_form_stands_there(model_reading):
    model = model_reading("plain")
    inflected, lemma = lemma_sense_probabilities(model, [instance("banks"), instance("bank")], "disambiguation")
    np.testing.assert_allclose(inflected, lemma, atol=1e-6)
    assert len(lemma_sense_probabilities(model, [instance("banks")], "disambiguation", as_published=True)[0]) == 2
