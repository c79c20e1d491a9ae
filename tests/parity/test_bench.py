import json

import numpy as np
import pytest
from torch.utils.flop_counter import FlopCounterMode

from parity.bench import command as bench
from parity.bench import workload
from polylm_torch.checkpoint.options import with_flags
from polylm_torch.sense_model import empty_network
from polylm_torch.training.recipes import recipe_named
from tests.helpers import needs_tensorflow


@pytest.mark.parametrize("size, millions", [("small", 23), ("base", 54)])
def test_the_workload_has_the_papers_sizes(size, millions):
    vocabulary = workload.paper_vocabulary()
    parameters = sum(p.numel() for p in empty_network(workload.SIZES[size], vocabulary).parameters())
    assert (len(vocabulary), round(vocabulary.n_sense_rows, -3), round(parameters / 1e6)) == (86_000, 157_000, millions)
    assert workload.SIZES[size] == with_flags(workload.ModelConfig(), recipe_named(size).flags)
    lengths = [len(row) + 2 for row in workload.inference_inputs(vocabulary)[0]]
    assert (min(lengths), max(lengths), np.mean(lengths)) == (10, 100, 55)


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(workload, "N_TOKENS", 200)
    monkeypatch.setattr(workload, "INFERENCE_INSTANCES", 3)
    return workload.ModelConfig(8, 8, 1, 1, 2), workload.paper_vocabulary()


@pytest.mark.parametrize("implementation", [pytest.param("reference_tf", marks=needs_tensorflow), "float32"])
def test_what_is_timed_is_real_work(tiny, implementation):
    def work(task, length):
        if implementation == "reference_tf":
            return workload._reference(task, *tiny, length)
        return workload._port(
            {"task": task, "length": length, "device": "cpu", "implementation": implementation}, *tiny
        )

    step = work("train", 8)
    first, second = (figures if isinstance(figures, dict) else figures._asdict() for figures in (step(), step()))
    assert first["lm_loss"] == pytest.approx(np.log(200), abs=1) and first["grad_norm"] > 0 < first["lr"] < second["lr"]
    answers = work("infer", 128)()
    qp = answers[0]["qp"] if implementation == "reference_tf" else answers
    assert [p.sum() for p in qp] == pytest.approx([1, 1, 1])


def test_a_measurement_is_the_median_after_warming_up(tiny, monkeypatch):
    monkeypatch.setattr(workload, "SIZES", {"tiny": tiny[0]})
    monkeypatch.setattr(workload, "_times", lambda work, repeats: [100] * 4 + list(range(repeats - 4)))
    job = {"task": "train", "size": "tiny", "length": 8, "device": "cpu", "implementation": "float32"}
    assert workload.measure(job)["seconds"] == 4


def test_the_count_of_arithmetic_is_torchs_own(tiny, monkeypatch):
    monkeypatch.setattr("polylm_torch.model.ops.PLAIN_ONLY", True)
    monkeypatch.setattr(workload, "N_POLYSEMOUS", 20)
    config, job = tiny[0], {"task": "train", "length": 64, "device": "cpu", "implementation": "float32"}
    step = workload._port(job, config, workload.paper_vocabulary())
    with FlopCounterMode(display=False) as counter:
        step()
    assert counter.get_total_flops() == pytest.approx(workload.matrix_flops("train", config, 64), rel=0.05)


@pytest.mark.parametrize("has_tensorflow", [True, False])
def test_the_report_gives_ratios_and_leaves_out_what_is_not_installed(monkeypatch, command, tmp_path, has_tensorflow):
    def measure(job, device):
        seconds = 3.0 if job["implementation"] == "reference_tf" else 1.5
        return {**job, "seconds": seconds, "flops": 3e11, "flops_per_second": 4e11, "peak_bytes": 2e9}

    monkeypatch.setattr(bench, "measure", measure)
    monkeypatch.setattr(bench, "find_spec", lambda _: has_tensorflow)
    assert command(bench.main, "--quick", "--json", tmp_path / "bench.json").status == 0
    rows = {row["implementation"]: row for row in json.loads((tmp_path / "bench.json").read_text())["results"]}
    assert ("reference_tf" in rows) == has_tensorflow
    assert [rows["float32"][key] for key in ("task", "size", "length", "matrix_share")] == ["train", "small", 128, 0.5]
    assert rows["float32"]["speedup"] == (2 if has_tensorflow else None)
