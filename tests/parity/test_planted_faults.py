"""Each fault must fail the check, and at the place where it was planted."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from parity.compare import compare
from parity.port_side import PortSide
from parity.record import record
from parity.recording import read_recording
from parity.report import Report
from parity.run import Request, run_check
from polylm_torch.checkpoint.folder import write_folder
from polylm_torch.checkpoint.names import Entry, export_variables
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.training.adam import TensorFlowAdam
from polylm_torch.training.schedule import rates_at
from tests.helpers import TOY, TOY_RECORDING

FIRST_PASS = "batches/0/outputs/disambiguation_masked"


@pytest.fixture(scope="module")
def live_recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("live") / "toy.h5"
    assert run_check(Request(TOY, record_to=path)).passed
    return path


@pytest.fixture(params=["the original's recording", "the reference's recording"])
def first_divergence(request, live_recording):
    recording = TOY_RECORDING if "original" in request.param else live_recording
    return lambda source=TOY, **options: run_check(Request(source, against=recording, **options)).first_failure.place


def test_erf_gelu(monkeypatch, first_divergence):
    monkeypatch.setattr("polylm_torch.model.ops.linear_gelu", lambda *inputs: F.gelu(F.linear(*inputs)))
    assert first_divergence() == f"{FIRST_PASS}/layer_0"


def test_the_usual_layer_norm_epsilon(monkeypatch, first_divergence):
    monkeypatch.setattr("polylm_torch.model.encoder.LAYER_NORM_EPSILON", 1e-5)
    assert first_divergence() == f"{FIRST_PASS}/embeddings"


def test_a_square_kernel_left_untransposed(monkeypatch, first_divergence):
    faulty, to_torch = "polylm/prediction/bert/encoder/layer_1/attention/self/value/kernel", Entry.to_torch
    monkeypatch.setattr(
        Entry, "to_torch", lambda entry, x: to_torch(entry, x.T.copy() if entry.tf_name == faulty else x)
    )
    assert first_divergence() == "batches/0/outputs/prediction/layer_1"


def test_the_wrong_number_of_heads(first_divergence, tmp_path):
    toy = read_checkpoint(TOY)
    write_folder(replace(toy, config=replace(toy.config, n_attention_heads=2)), tmp_path)
    assert first_divergence(converted=tmp_path) == f"{FIRST_PASS}/layer_0"


def test_a_converted_weight_that_changed_in_its_last_digits(first_divergence, tmp_path):
    toy = read_checkpoint(TOY)
    toy.weights["biases"][5] *= 1 + 1e-6
    write_folder(toy, tmp_path)
    assert first_divergence(converted=tmp_path) == "polylm/biases"


def test_a_gradient_through_qp_in_the_match_loss(monkeypatch, first_divergence):
    monkeypatch.setattr("polylm_torch.model.losses.match", lambda qp, qd: F.cosine_similarity(qp, qd, eps=1e-10))
    assert "/gradients/polylm/" in first_divergence()


def test_a_schedule_off_by_one_step(monkeypatch, first_divergence):
    monkeypatch.setattr("polylm_torch.training.step.rates_at", lambda options, step, _: rates_at(options, step - 1))
    assert first_divergence() == "steps/0/@lr"


def test_torchs_adam_fails_the_live_check_from_zeroed_moments(monkeypatch):
    def step(self, rate, divisor, skip):
        optimizer = torch.optim.Adam(self.parameters.values(), rate)
        taken = torch.tensor(round(np.log(self.state.beta2_power) / np.log(0.999)) - 1.0)
        for name, parameter in self.parameters.items():
            parameter.grad /= divisor
            optimizer.state[parameter] = {
                "step": taken.clone(),
                "exp_avg": self.state.m[name],
                "exp_avg_sq": self.state.v[name],
            }
        optimizer.step()

    monkeypatch.setattr(TensorFlowAdam, "step", step)
    report = run_check(Request(TOY))
    assert report.first_failure.place.startswith("fresh_steps/0/variables/")
    assert "set aside" not in report.text()


@pytest.fixture(scope="module")
def judge():
    start = export_variables(read_checkpoint(TOY))
    return lambda expected, actual: Report("", "", compare(expected, lambda _: actual, start))


def test_every_recorded_result_is_checked_and_nan_never_passes(judge):
    recording = read_recording(TOY_RECORDING)
    assert judge(recording, recording).passed
    floats = [path for path, x in recording.items() if np.asarray(x).dtype.kind == "f"]
    results = [path for path in floats if not (path.startswith("batches") and "@" in path)]
    # One of each kind: the same name in another layer or step goes through the same code.
    kinds = {
        "".join(c for c in path.replace("disambiguation/", "prediction/") if not c.isdigit()): path for path in results
    }
    assert len(kinds) > 100
    for path in kinds.values():
        spoiled = {**recording, path: np.full_like(recording[path], np.nan)}
        assert not judge(recording, spoiled).passed, path
    assert not judge(spoiled, spoiled).passed


def test_neighbours_must_be_the_same_unless_their_cosines_tie(judge):
    toy = read_checkpoint(TOY)
    script = {path: x for path, x in read_recording(TOY_RECORDING).items() if path.startswith("neighbours/")}
    distinct = record(PortSide(toy), script)
    toy.weights["embeddings"][1:] = toy.weights["embeddings"][1]
    for recording, passes in (distinct, False), (record(PortSide(toy), script), True):
        swapped = {**recording, "neighbours/tokens": recording["neighbours/tokens"][..., ::-1]}
        assert judge(swapped, recording).passed == passes


def test_a_comparison_of_nothing_never_passes(judge):
    recording = read_recording(TOY_RECORDING)
    vocabulary = {path: value for path, value in recording.items() if path.startswith("vocab/")}
    assert "no result" in judge(vocabulary, vocabulary).first_failure.place
    assert not judge(recording, vocabulary).passed
    assert "extras/x" in judge({**recording, "extras/x": np.ones(2)}, recording).first_failure.place
    assert not Report("", "", []).passed
