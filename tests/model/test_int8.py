import numpy as np
import pytest
import torch

import polylm_torch
from polylm_torch.errors import InputError
from polylm_torch.model import int8
from tests.helpers import TOY, TOY_CORPUS

pytestmark = pytest.mark.skipif(not int8.is_available(), reason="needs oneDNN's int8 products")


def test_the_largest_terms_do_not_overflow_and_a_flat_vector_is_exact():
    x, weight = torch.ones(2, 512), torch.ones(32, 512)
    x[0, 0] = 0
    torch.testing.assert_close(int8.Product(weight, torch.ones(32))(x), x @ weight.T + 1)


def test_answers_are_close_whatever_the_batch_and_the_model_is_saved_unrounded(tmp_path):
    exact, rough = (polylm_torch.load(TOY, precision=name) for name in ("float32", "int8"))
    texts = [line.split() for line in TOY_CORPUS.read_text().splitlines()[:20]]
    expected, found = (model.encode_batch(texts, [1] * 20) for model in (exact, rough))
    assert 1e-4 < np.linalg.norm(found - expected) / np.linalg.norm(expected) < 0.03
    assert rough.encode(texts[3], 1) == pytest.approx(found[3], abs=1e-4)
    rough.save(tmp_path / "saved")
    torch.testing.assert_close(polylm_torch.load(tmp_path / "saved").weights, exact.weights, rtol=0, atol=0)


def test_it_cannot_be_trained(tmp_path):
    model = polylm_torch.load(TOY, precision="int8")
    with pytest.raises(InputError, match="no gradients"):
        model.model(model.batch(["a steep bank"]))
    with pytest.raises(InputError, match="no gradients"):
        polylm_torch.train(tmp_path, corpus_path=TOY_CORPUS, precision="int8")


def test_senses_can_be_induced_with_it(polylm, tmp_path):
    flags = "--words", "bank", "--per_word=40", "--precision=int8", "--out", tmp_path / "new"
    assert polylm("induce", TOY, "--text", TOY_CORPUS, *flags).status == 0
    assert polylm_torch.load(tmp_path / "new").senses("bank")[0].substitutes
