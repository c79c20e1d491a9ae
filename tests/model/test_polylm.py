import math

import pytest
import torch

from parity.script import random_batches
from polylm_torch.checkpoint.state import new_model
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.losses import compute_losses
from polylm_torch.model.senses import sense_table
from tests.helpers import random_checkpoint


def model_and_batch(**options):
    checkpoint = random_checkpoint(**options)
    return checkpoint.build_model(), next(random_batches(checkpoint, 0))


def test_sense_rows_follow_the_dummy_in_token_order():
    assert sense_table([2, 1, 3], 3).tolist() == [[1, 2, 0], [3, 0, 0], [4, 5, 6]]


def test_padding_changes_nothing():
    model, batch = model_and_batch()
    padded = torch.arange(batch.masked.shape[1]) >= batch.lengths[:, None]
    other = batch._replace(masked=batch.masked.masked_fill(padded, 1), unmasked=batch.unmasked.masked_fill(padded, 2))
    assert padded.any()
    torch.testing.assert_close(model(other), model(batch))


def test_a_target_below_the_floor_gives_finite_gradients():
    model, batch = model_and_batch()
    with torch.no_grad():
        model.biases[:3] = -500  # all the senses of token 0
    losses = compute_losses(model(batch._replace(targets=torch.zeros_like(batch.targets))), 1.5, 0.1)
    losses.loss.backward()
    assert losses.lm_loss.item() == pytest.approx(-math.log(1e-30))
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize(
    "ablation, zero", [({"use_disambiguation_layer": False}, ["m_loss"]), ({"n_senses": [1] * 9}, ["m_loss", "d_loss"])]
)
def test_ablations_lose_their_losses(ablation, zero):
    model, batch = model_and_batch(**ablation)
    losses = compute_losses(model(batch), 1.5, 0.1)._asdict()
    assert {name for name, value in losses.items() if value == 0} == set(zero)


def test_dropout_acts_in_training_alone():
    model, batch = model_and_batch(dropout=0.2)
    assert not torch.equal(model(batch).log_p, model(batch).log_p)
    model.eval()
    assert torch.equal(model(batch).log_p, model(batch).log_p)


def test_bfloat16_stays_near_float32_with_float32_gradients():
    model, batch = model_and_batch()
    results = []
    for model.precision in torch.float32, torch.bfloat16:
        loss = compute_losses(model(batch), 1.5, 0.1).loss
        results.append((loss.item(), torch.cat([g.flatten() for g in torch.autograd.grad(loss, model.parameters())])))
    (exact_loss, exact), (loss, gradient) = results
    assert gradient.dtype == torch.float32
    assert loss == pytest.approx(exact_loss, abs=0.02)
    assert 1e-4 < (gradient - exact).norm() / exact.norm() < 0.05


def test_weights_start_as_the_originals_do():
    torch.manual_seed(0)
    weights = new_model(ModelConfig(), random_checkpoint(n_senses=[8] * 50).vocabulary).state_dict()
    kernel = weights["prediction.bert.encoder.layer_7.output.dense.weight"]
    assert weights["embeddings"].std() == pytest.approx(128**-0.5, rel=0.02)
    assert kernel.abs().max() <= 0.04
    assert kernel.std() == pytest.approx(0.02 * 0.8796, rel=0.02)  # a normal cut at two deviations
    assert weights["mean_qp"][0].tolist() == [1 / 8] * 8
