import json

import numpy as np
import pytest

from parity import bench, workload
from polylm_torch.checkpoint.state import empty_model


@pytest.mark.parametrize("size, millions", [("small", 23), ("base", 54)])
def test_the_workload_has_the_papers_sizes(size, millions):
    vocabulary = workload.paper_vocabulary()
    parameters = sum(p.numel() for p in empty_model(workload.sized(size), vocabulary).parameters())
    assert (len(vocabulary), round(vocabulary.n_sense_rows, -3), round(parameters / 1e6)) == (86_000, 157_000, millions)
    lengths = [len(row) + 2 for row in workload.inference_inputs(vocabulary)[0]]
    assert (min(lengths), max(lengths), np.mean(lengths)) == (10, 100, 55)


@pytest.mark.parametrize("implementation", ["reference_tf", "float32"])
@pytest.mark.parametrize("task", ["train", "infer"])
def test_each_kind_of_measurement_runs(monkeypatch, task, implementation):
    monkeypatch.setattr(workload, "N_TOKENS", 200)
    monkeypatch.setattr(workload, "INFERENCE_INSTANCES", 3)
    monkeypatch.setattr(workload, "sized", lambda _: workload.ModelConfig(8, 8, 1, 1, 2))
    job = {"task": task, "size": "small", "length": 128 if task == "infer" else 8, "device": "cpu"}
    assert workload.measure({**job, "implementation": implementation})["seconds"] > 0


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
