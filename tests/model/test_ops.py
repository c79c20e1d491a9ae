from contextlib import nullcontext

import pytest
import torch
import torch.nn.functional as F

from polylm_torch.model import ops
from polylm_torch.model.dropout import NO_DROPOUT, Dropout, Masks
from polylm_torch.model.ops.attention import _fused
from polylm_torch.model.ops.gelu import gelu
from polylm_torch.model.runtime import fast_products


@pytest.fixture(params=[nullcontext, fast_products])
def either_backend(request):
    with request.param():
        yield


def assert_matches(fast, plain, *shapes, scale=1.0):
    """Values and gradients, against the plain formula in float64."""
    torch.manual_seed(0)
    inputs = [(scale * torch.randn(shape)).requires_grad_() for shape in shapes]
    exact = [x.detach().double().requires_grad_() for x in inputs]
    results = []
    for function, arguments in (fast, inputs), (plain, exact):
        torch.manual_seed(1)
        y = function(*arguments)
        weights = torch.linspace(-1, 2, y.numel(), dtype=y.dtype).view_as(y)
        results.append([x.double() for x in (y, *torch.autograd.grad((y * weights).sum(), arguments))])
    torch.testing.assert_close(*results, rtol=2e-5, atol=2e-5)


def test_products_are_float32_and_the_setting_does_not_leak():
    x, before = torch.randn(8, 200, 200), torch.get_float32_matmul_precision()
    with fast_products():
        products = [x[0] @ x[1], x[0].T @ x[1], x @ x.mT]
    x = x.double()
    for product, exact in zip(products, [x[0] @ x[1], x[0].T @ x[1], x @ x.mT], strict=True):
        assert (product - exact).norm() < 1e-6 * exact.norm()
    assert torch.get_float32_matmul_precision() == before


def test_the_fused_dense_layer_for_inference():
    x, weight, bias = torch.randn(3, 5, 8), torch.randn(20, 8), torch.randn(20)
    with torch.no_grad():
        torch.testing.assert_close(
            ops.linear_gelu(x, weight, bias), F.gelu(F.linear(x, weight, bias), approximate="tanh")
        )


@pytest.mark.parametrize("scale", [1, 30])
def test_gelu_is_the_tanh_form(scale):
    assert_matches(gelu, lambda x: F.gelu(x, approximate="tanh"), (500,), scale=scale)
    x = scale * torch.randn(500)
    torch.testing.assert_close(gelu(x), F.gelu(x, approximate="tanh"))


@pytest.mark.parametrize("n_senses", [40, 64, 65, 300])
def test_logsumexp_over_any_number_of_chunks(either_backend, monkeypatch, n_senses):
    monkeypatch.setattr("polylm_torch.model.ops.logsumexp.CHUNK_ELEMENTS", 1)
    left_out = torch.tensor([[0, 0], [n_senses - 1, 0], [n_senses - 2, n_senses - 1], [5, 6], [1, 0]])
    assert_matches(
        lambda *xs: ops.logsumexp_of_scores(*xs, left_out),
        lambda *xs: F.linear(*xs).scatter(1, left_out, -torch.inf).logsumexp(1),
        *((5, 8), (n_senses, 8), (n_senses,)),
    )


@pytest.mark.parametrize("rate", [0.0, 0.3])
def test_attention(rate):
    key_bias = torch.tensor([[0.0] * 6, [0, 0, 0, 0, -1e4, -1e4]])

    def plain(qkv):
        q, k, v = qkv.view(2, 6, 3, 3, 4).permute(2, 0, 3, 1, 4)
        p = (q @ k.mT / 2 + key_bias[:, None, None]).softmax(-1)
        return (ops.drop(p, Dropout(rate)) @ v).transpose(1, 2).reshape(2, 6, 12)

    assert_matches(lambda qkv: ops.attention(qkv, key_bias, 3, Dropout(rate)), plain, (2, 6, 36))


def test_the_gpus_attention_agrees_with_the_cpus():
    qkv, key_bias = torch.randn(2, 6, 36), torch.tensor([[0.0] * 6, [0, 0, 0, 0, -1e4, -1e4]])
    fused = _fused(qkv.view(2, 6, 3, 3, 4).permute(2, 0, 3, 1, 4), key_bias, NO_DROPOUT)
    torch.testing.assert_close(fused.transpose(1, 2).reshape(2, 6, 12), ops.attention(qkv, key_bias, 3, NO_DROPOUT))


@pytest.mark.parametrize("use_whole", [True, False])
def test_a_shared_table_sums_the_gradients_of_all_its_uses(use_whole):
    first, second = torch.tensor([[1, 1], [4, 0]]), torch.tensor([4, 2])

    def total(whole, rows):
        return rows(first).sum(0) * rows(second) + (whole.sin().sum() if use_whole else 0)

    def fast(x):
        table = ops.SharedTable(x)
        return total(table.whole, table.rows)

    assert_matches(fast, lambda x: total(x, x.__getitem__), (6, 3))


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5, 0.9])
def test_dropout_drops_independently_at_its_rate_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    y = ops.drop(torch.ones(1_000_000), Dropout(rate))
    dropped = (y == 0).double()
    assert dropped.mean() == pytest.approx(rate, abs=0.002)
    assert (dropped[1:] * dropped[:-1]).mean() == pytest.approx(rate**2, abs=0.002)
    assert y.max() == pytest.approx(1 / (1 - rate))


def test_dropout_treats_the_first_and_last_elements_like_any_other():
    torch.manual_seed(0)
    counts = torch.cat([Masks().dropped([4], 0.25) for _ in range(4000)]).bincount()
    assert counts.tolist() == pytest.approx([1000] * 4, abs=100)


def test_dropout_follows_torchs_seed_and_never_repeats_a_mask():
    residual, x = torch.randn(2, 1000)
    torch.manual_seed(3)
    first, second = ops.drop(x, Dropout(0.1)), ops.drop(x, Dropout(0.1))
    assert not torch.equal(first, second)
    torch.manual_seed(3)
    torch.testing.assert_close(ops.add_dropped(residual, x, Dropout(0.1)), residual + first)
