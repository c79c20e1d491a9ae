import sys
from contextlib import nullcontext
from importlib import import_module

import pytest
import torch
import torch.nn.functional as F

from parity.options import CheckOptions
from parity.run import run_check
from polylm_torch.model import ops
from polylm_torch.model.devices import cpu_has, has_numba
from polylm_torch.model.dropout import Dropout, Masks
from polylm_torch.model.ops import plain
from polylm_torch.model.ops.cpu import attention, dense, logsumexp, table
from polylm_torch.model.ops.cpu.gelu import gelu
from polylm_torch.process import fast_products, onednn_is_faster_and_exact
from polylm_torch.training import adam
from tests.helpers import DATA, TOY, TOY_RECORDING, finish, start

needs_onednn_products = pytest.mark.skipif(
    not onednn_is_faster_and_exact(), reason="needs an AMD processor with AVX-512 BF16"
)


@pytest.fixture(params=[nullcontext, pytest.param(fast_products, marks=needs_onednn_products)])
def either_backend(request):
    with request.param():
        yield


class OneMask(Masks):
    """The same mask in both of its forms."""

    def kept(self, shape, rate, device):
        return torch.rand(shape, generator=torch.Generator().manual_seed(0)) >= rate

    def dropped(self, shape, rate):
        return (~self.kept(shape, rate, "cpu")).flatten().nonzero()[:, 0]


def assert_matches(fast, formula, *shapes, scale=1.0):
    """Values and gradients, against the plain formula in float64."""
    torch.manual_seed(0)
    inputs = [(scale * torch.randn(shape)).requires_grad_() for shape in shapes]
    exact = [x.detach().double().requires_grad_() for x in inputs]
    results = []
    for function, arguments in (fast, inputs), (formula, exact):
        torch.manual_seed(1)
        y = function(*arguments)
        weights = torch.linspace(-1, 2, y.numel(), dtype=y.dtype).view_as(y)
        results.append([x.double() for x in (y, *torch.autograd.grad((y * weights).sum(), arguments))])
    torch.testing.assert_close(*results, rtol=2e-5, atol=2e-5)


@needs_onednn_products
def test_products_are_float32_and_the_setting_does_not_leak():
    x, before = torch.randn(8, 200, 200), torch.get_float32_matmul_precision()
    with fast_products():
        products = [x[0] @ x[1], x[0].T @ x[1], x @ x.mT]
    x = x.double()
    for product, exact in zip(products, [x[0] @ x[1], x[0].T @ x[1], x @ x.mT], strict=True):
        assert (product - exact).norm() < 1e-6 * exact.norm()
    assert torch.get_float32_matmul_precision() == before


@pytest.mark.skipif(not cpu_has("avx512_f"), reason="needs AVX-512")
def test_the_fused_dense_layer_for_inference():
    x, weight, bias = torch.randn(3, 5, 8), torch.randn(20, 8), torch.randn(20)
    assert dense.has_fused_kernel(torch.float32)
    with torch.no_grad():
        torch.testing.assert_close(dense.linear_gelu(x, weight, bias), plain.linear_gelu(x, weight, bias))


@pytest.mark.parametrize("recording", [TOY_RECORDING, DATA / "toy-dropout.h5"])
def test_the_plain_formulas_match_the_original(monkeypatch, recording):
    monkeypatch.setattr(ops, "PLAIN_ONLY", True)
    report = run_check(CheckOptions(TOY, against=recording))
    assert report.passed, report.text()


def test_they_take_over_where_a_private_call_is_missing(monkeypatch):
    def missing(*arguments, **options):
        raise AttributeError("gone")

    probes = has_numba, dense.has_fused_kernel, adam._has_fused_kernel
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", missing)
    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.setattr(import_module("torch.optim.adam"), "adam", missing)
    try:
        [probe.cache_clear() for probe in probes]
        report = run_check(CheckOptions(TOY, against=TOY_RECORDING))
    finally:
        [probe.cache_clear() for probe in probes]
    assert report.passed, report.text()


@pytest.mark.skipif(not cpu_has("avx512_bf16"), reason="needs AVX-512 BF16")
def test_bfloat16_works_when_onednn_is_held_to_avx2(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    program = "import sys, polylm_torch; model = polylm_torch.load(sys.argv[1], precision='bfloat16')\n"
    program += "print(model.disambiguate('a bank', 'bank').sum())"
    status, out, err = finish(start("-c", program, TOY))
    assert status == 0 and float(out) == pytest.approx(1), err


@pytest.mark.parametrize("scale", [1, 30])
def test_gelu_is_the_tanh_form(scale):
    assert_matches(gelu, lambda x: F.gelu(x, approximate="tanh"), (500,), scale=scale)
    x = scale * torch.randn(500)
    torch.testing.assert_close(gelu(x), F.gelu(x, approximate="tanh"))


@pytest.mark.parametrize("n_senses", [40, 64, 65, 300])
def test_logsumexp_over_any_number_of_chunks(either_backend, monkeypatch, n_senses):
    monkeypatch.setattr("polylm_torch.model.ops.cpu.logsumexp.CHUNK_ELEMENTS", 1)
    left_out = torch.tensor([[0, 0], [n_senses - 1, 0], [n_senses - 2, n_senses - 1], [5, 6], [1, 0]])
    assert_matches(
        lambda *xs: logsumexp.logsumexp_of_scores(*xs, left_out),
        lambda *xs: plain.logsumexp_of_scores(*xs, left_out),
        *((5, 8), (n_senses, 8), (n_senses,)),
    )


@pytest.mark.parametrize("rate", [0.0, 0.3])
@pytest.mark.parametrize("length, width", [(6, 4), (131, 32)])  # the second takes several blocks
def test_attention(rate, length, width):
    key_bias, shape = torch.tensor([[0.0] * length, [0] * (length - 2) + [-1e4] * 2]), (2, length, 9 * width)
    rest = key_bias, 3, Dropout(rate, OneMask())
    assert has_numba()
    assert_matches(
        lambda qkv: attention.attention(qkv, *rest),
        lambda qkv: plain.attention(qkv, key_bias.double(), *rest[1:]),
        shape,
    )
    qkv = torch.randn(shape)
    torch.testing.assert_close(attention.attention(qkv, *rest), plain.attention(qkv, *rest))


def test_attention_leaves_the_number_of_threads_alone():
    program = "import torch; from polylm_torch.model import ops, dropout; torch.set_num_threads(1)\n"
    program += "ops.attention(torch.ones(1, 2, 3), torch.zeros(1, 2), 1, dropout.Dropout(0.1))\n"
    program += "print(torch.get_num_threads())"
    assert finish(start("-c", program))[:2] == (0, "1\n")


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_attention_hides_no_blown_up_score(value):
    qkv = torch.ones(1, 20, 6)
    qkv[0, 3, 2] = value  # in a key
    assert attention.attention(qkv.requires_grad_(), torch.zeros(1, 20), 1, Dropout(0.0)).isnan().all()


@pytest.mark.parametrize("use_whole", [True, False])
def test_a_shared_table_sums_the_gradients_of_all_its_uses(use_whole):
    first, second = torch.tensor([[1, 1], [4, 0]]), torch.tensor([4, 2])

    def total(whole, rows):
        return rows(first).sum(0) * rows(second) + (whole.sin().sum() if use_whole else 0)

    def fast(x):
        whole, shared = table.shared_table(x)
        return total(whole, lambda rows: table.look_up(shared, rows))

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
