import json
import subprocess
import sys

import numpy as np
import pytest
from torch.utils.flop_counter import FlopCounterMode

from parity.bench import command as bench
from parity.bench import interfaces, workload
from polylm_torch.checkpoint.options import with_flags
from polylm_torch.sense_model import empty_network
from polylm_torch.training.recipes import recipe_named
from tests.helpers import ROOT, TOY_CORPUS, needs_tensorflow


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


def test_the_sides_take_turns_and_the_first_are_not_counted(monkeypatch):
    program = (
        "import json, sys, time\nfor n, _ in enumerate(sys.stdin): print(json.dumps({'seconds': n, 'at': time.time()}))"
    )
    options = {"bufsize": 0, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    monkeypatch.setattr(bench, "_PAUSE", 0)
    monkeypatch.setattr(bench, "_start", lambda *_: subprocess.Popen([sys.executable, "-uc", program], **options))
    first, second = bench.measure({"task": "train"}, ["a", "b"], "cpu")
    assert (first["turns"], first["seconds"], second["implementation"]) == (list(range(4, 13)), 8, "b")


def test_commands_are_timed_beside_another_clones(monkeypatch, command, tmp_path):
    monkeypatch.setattr(interfaces, "COMMANDS", [("prepare", "tiny", "polylm prepare TEXT --nolemmatize --out OUT")])
    monkeypatch.setattr(interfaces, "_SHORT", 0)
    assert command(bench.main, "--text", TOY_CORPUS, "--baseline", ROOT, "--json", tmp_path / "out.json").status == 0
    (row,) = json.loads((tmp_path / "out.json").read_text())["interfaces"]
    assert 200 <= row["words"] < 230 and row["seconds"] > 0 < row["baseline_seconds"]
    assert command(bench.main, "--text", TOY_CORPUS, "--only=fly").refused("prepare", "fly")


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
    def measure(case, sides, device):
        figures = {"flops": 3e11, "turns": [0.75], "peak_bytes": 2e9}
        return [{**case, **figures, "implementation": x, "seconds": 3.0 if x == "reference_tf" else 1.5} for x in sides]

    monkeypatch.setattr(bench, "measure", measure)
    monkeypatch.setattr(bench, "find_spec", lambda _: has_tensorflow)
    assert command(bench.main, "--quick", "--json", tmp_path / "bench.json").status == 0
    rows = {row["implementation"]: row for row in json.loads((tmp_path / "bench.json").read_text())["results"]}
    assert ("reference_tf" in rows) == has_tensorflow
    assert [rows["float32"][key] for key in ("task", "size", "length", "matrix_share")] == ["train", "small", 128, 0.5]
    assert rows["float32"]["speedup"] == (2 if has_tensorflow else None)
