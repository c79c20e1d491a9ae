"""`--compile`, and steps that are taken several at a time, on the CPU."""

from itertools import islice

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from parity.options import CheckOptions
from parity.run import run_check
from parity.script import random_batches
from polylm_torch.training import compiled, loop
from polylm_torch.training.step import Trainer
from tests.helpers import DATA, TINY, TOY, assert_same_state, random_checkpoint


@pytest.fixture
def graphs(monkeypatch):
    """Counts them. They are traced but not turned into C++, which takes minutes."""
    torch._dynamo.reset()
    monkeypatch.setattr(compiled, "BACKEND", CompileCounterWithBackend("eager"))
    monkeypatch.setattr(compiled, "OPTIONS", None)
    return compiled.BACKEND


def test_padded_batches_take_the_originals_steps(graphs):
    report = run_check(CheckOptions(TOY, against=DATA / "toy-two-towers.h5", compiled=True))
    assert report.passed and "compiled" in report.actual and graphs.frame_count, report.text()


@pytest.mark.slow
def test_a_run_compiles_one_graph_for_each_length_and_resumes_exactly(graphs, monkeypatch, train, tmp_path):
    shapes, right = set(), compiled.with_fixed_shape

    def noting_shapes(batch, *rest):
        shapes.add((batch.masked.shape, batch.targets.shape))
        return right(batch, *rest)

    monkeypatch.setattr(compiled, "with_fixed_shape", noting_shapes)
    flags = *TINY, "--max_seq_len=32", "--compile", "--steps=60", "--dl_warmup_steps=50", "--save_every=30", "--keep=0"
    assert train("straight", *flags).status == 0
    assert len(shapes) > 20 and graphs.frame_count == compiled.N_LENGTHS
    (tmp_path / "resumed").mkdir()
    (tmp_path / "straight/step-30").rename(tmp_path / "resumed/step-30")
    assert train("resumed", "--steps=60").status == 0  # the run knows that it is compiled
    assert_same_state(tmp_path / "resumed", tmp_path / "straight")


def test_steps_taken_several_at_a_time_give_the_same_run(monkeypatch, train, tmp_path):
    flags = *TINY, "--steps=25", "--print_every=10", "--test_every=12"
    singly = train("singly", *flags).err
    monkeypatch.setitem(loop.STEPS_AT_ONCE, "cpu", 7)
    assert train("grouped", *flags).err.count("\n") == singly.count("\n")
    assert_same_state(tmp_path / "singly", tmp_path / "grouped")


def test_nothing_after_a_bad_step_is_applied(monkeypatch):
    checkpoint = random_checkpoint()
    steps, good, bad = [[x] for x in islice(random_batches(checkpoint, 0), 4)], Trainer(checkpoint), Trainer(checkpoint)
    expected, _ = good.steps(steps[:2])
    norm = bad._gradient_norm
    monkeypatch.setattr(bad, "_gradient_norm", lambda: norm() * (torch.nan if bad.global_step == 2 else 1))
    results, fault = bad.steps(steps)
    assert results == expected and fault.startswith("step 3 was not applied")
    assert_same_state(good.checkpoint(), bad.checkpoint())
