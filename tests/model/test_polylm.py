import math
import shutil

import pytest
import torch

from parity.compare import GRADIENT_BOUND, GRADIENT_FLOOR, LOSS_BOUND, norm
from parity.script import random_batches
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.losses import compute_losses
from polylm_torch.model.senses import sense_table
from polylm_torch.sense_model import new_network
from tests.helpers import random_checkpoint


def model_and_batch(**options):
    checkpoint = random_checkpoint(**options)
    return checkpoint.model.network.train(), next(random_batches(checkpoint, 0))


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
    checkpoint = random_checkpoint()
    batch, results = next(random_batches(checkpoint, 0)), []
    for precision in torch.float32, torch.bfloat16:
        model = checkpoint.model.on(precision=precision).network
        loss = compute_losses(model(batch), 1.5, 0.1).loss
        results.append((loss.item(), torch.cat([g.flatten() for g in torch.autograd.grad(loss, model.parameters())])))
    (exact_loss, exact), (loss, gradient) = results
    assert gradient.dtype == torch.float32
    assert loss == pytest.approx(exact_loss, abs=0.02)
    assert 1e-4 < (gradient - exact).norm() / exact.norm() < 0.05


def test_weights_start_as_the_originals_do():
    vocabulary = random_checkpoint(n_senses=[8] * 50).model.vocabulary
    weights = new_network(ModelConfig(), vocabulary, torch.Generator()).state_dict()
    kernel = weights["prediction.bert.encoder.layer_7.output.dense.weight"]
    assert weights["embeddings"].std() == pytest.approx(128**-0.5, rel=0.02)
    assert kernel.abs().max() <= 0.04
    assert kernel.std() == pytest.approx(0.02 * 0.8796, rel=0.02)  # a normal cut at two deviations
    assert weights["mean_qp"][0].tolist() == [1 / 8] * 8


def loss_and_gradients(forward, model, batch):
    loss = compute_losses(forward(batch), 1.5, 0.1).loss
    gradients = torch.autograd.grad(loss, model.parameters())
    named = zip(dict(model.named_parameters()), gradients, strict=True)
    return loss.item(), {name: gradient.double().numpy() for name, gradient in named}


@pytest.mark.parametrize("convert, tolerance", [("double", 1e-5), ("half", 0.02), ("bfloat16", 0.1)])
def test_the_module_can_be_converted_like_any_other(convert, tolerance):
    model, batch = model_and_batch()
    exact_loss, exact = loss_and_gradients(model, model, batch)
    converted = getattr(model, convert)()
    loss, gradients = loss_and_gradients(converted, converted, batch)
    assert converted(batch).log_p.dtype == converted.embeddings.dtype != torch.float32
    assert loss == pytest.approx(exact_loss, abs=tolerance)
    assert norm(gradients["embeddings"] - exact["embeddings"]) < tolerance * norm(exact["embeddings"])


needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=[needs_compiler, pytest.mark.slow])])
def test_compiled_as_one_graph_it_gives_the_eager_gradients_within_the_parity_bounds(backend):
    model, batch = model_and_batch(n_prediction_layers=1)
    eager_loss, eager = loss_and_gradients(model, model, batch)
    loss, compiled = loss_and_gradients(torch.compile(model, fullgraph=True, backend=backend), model, batch)
    total = math.hypot(*map(norm, eager.values()))
    assert loss == pytest.approx(eager_loss, abs=LOSS_BOUND)
    for name, gradient in eager.items():
        assert norm(compiled[name] - gradient) <= GRADIENT_BOUND * norm(gradient) + GRADIENT_FLOOR * total, name


def test_it_compiles_with_dropout_too():
    model, batch = model_and_batch(dropout=0.2)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    assert not torch.equal(compiled(batch).target_reps, compiled(batch).target_reps)


def test_the_table_has_a_dense_gradient_even_without_the_softmax():
    model, batch = model_and_batch()
    model.predict(model.inventory(), batch.masked, batch.lengths, batch.target_positions).r.square().sum().backward()
    assert not model.embeddings.grad.is_sparse and model.embeddings.grad.any()
