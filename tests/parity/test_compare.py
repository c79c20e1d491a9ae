import numpy as np
import pytest

from parity.compare import check_coverage, compare
from parity.port_side import PortSide
from parity.record import record
from parity.recording import parts, read_recording
from parity.schedules import original_schedules
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.checkpoint.tensorflow.names import export_variables
from tests.helpers import TOY, TOY_RECORDING


@pytest.fixture(scope="module")
def failures():
    toy = read_checkpoint(TOY)
    weights, n_senses = export_variables(toy), np.array(toy.model.vocabulary.n_senses)
    return lambda *sides: [check.place for check in compare(*sides, weights, n_senses) if not check.passed]


@pytest.fixture(scope="module")
def toy_parts():
    return dict(parts(read_recording(TOY_RECORDING) | original_schedules()))


def test_every_recorded_result_is_checked_and_nan_never_passes(failures, toy_parts):
    n_kinds = 0
    for name, part in toy_parts.items():
        assert not failures(part, part)
        floats = [path for path, x in part.items() if np.asarray(x).dtype.kind == "f"]
        results = floats[-3:] if name == "schedules" else [p for p in floats if not (name == "batches" and "@" in p)]
        # One of each kind: the same name in another layer or step goes through the same code.
        kinds = {"".join(c for c in p.replace("disambiguation/", "prediction/") if not c.isdigit()): p for p in results}
        for path in kinds.values():
            spoiled = {**part, path: np.full_like(part[path], np.nan)}
            assert failures(part, spoiled), path
        assert failures(spoiled, spoiled)
        n_kinds += len(kinds)
    assert n_kinds > 100


def test_neighbours_must_be_the_same_unless_their_cosines_tie(failures, toy_parts):
    toy = read_checkpoint(TOY)
    distinct = record(PortSide(toy), toy_parts["neighbours"])
    toy.model.weights["embeddings"][1:] = toy.model.weights["embeddings"][1]
    for recording, fails in (distinct, True), (record(PortSide(toy), toy_parts["neighbours"]), False):
        swapped = {**recording, "neighbours/tokens": recording["neighbours/tokens"][..., ::-1]}
        assert bool(failures(swapped, recording)) == fails


def test_a_comparison_of_nothing_never_passes(failures, toy_parts):
    recording = read_recording(TOY_RECORDING)
    assert not check_coverage(recording)
    assert check_coverage({path: x for path, x in recording.items() if "vocab/" in path or "/inputs/" in path})
    assert all(failures(part, {}) for part in toy_parts.values())
    assert "extras/x" in failures({"extras/x": np.ones(2)}, {})[0]
