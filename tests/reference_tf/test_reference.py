import pytest

from parity.options import CheckOptions
from parity.run import run_check
from parity.script import as_arrays, random_batches
from polylm_torch.checkpoint.source import read_checkpoint
from tests.helpers import RECORDINGS, TOY

tf = pytest.importorskip("tensorflow")


@pytest.mark.parametrize("folder, recording", RECORDINGS)
@pytest.mark.slow
def test_the_reference_matches_the_original(folder, recording):
    report = run_check(CheckOptions(folder, against=recording, check_reference=True))
    assert report.actual.startswith("reference_tf")
    assert report.passed, report.text()


def test_it_saves_the_originals_variables(tmp_path):
    from parity.reference_side import build_reference

    toy = read_checkpoint(TOY)
    reference = build_reference(toy.model.config, toy.training.options, toy.model.vocabulary)
    reference.restore(str(toy.sources["checkpoint"]))
    reference.step([as_arrays(next(random_batches(toy, 0)))])
    prefix = reference.save(str(tmp_path))
    ours, theirs = tf.train.load_checkpoint(prefix), tf.train.load_checkpoint(str(TOY))
    assert prefix.endswith("polylm.ckpt-6001")
    assert ours.get_variable_to_shape_map() == theirs.get_variable_to_shape_map()
    assert ours.get_variable_to_dtype_map() == theirs.get_variable_to_dtype_map()
