"""Each fault must fail the check, and at the place where it was planted."""

import re

import pytest

from parity.faults import FAULTS
from parity.options import CheckOptions
from parity.run import run_check
from polylm_torch.checkpoint.folder import write_folder
from polylm_torch.checkpoint.source import read_checkpoint
from tests.helpers import TOY, TOY_RECORDING, needs_tensorflow

FIRST_PASS = "outputs/disambiguation_masked"
# Those that the original's own recording shows, and then those that need the live check.
IN_THE_RECORDING = {
    "erf GELU": f"{FIRST_PASS}/layer_0",
    "a LayerNorm epsilon of 1e-5": f"{FIRST_PASS}/embeddings",
    "a square kernel left untransposed": "outputs/prediction/layer_0",
    "the wrong number of heads": f"{FIRST_PASS}/layer_0",
    "attention to padding": f"{FIRST_PASS}/layer_0",
    "qd from the masked text": "outputs/disambiguation_unmasked/input",
    "a gradient through qp in the match loss": "/gradients/",
    "d_loss not divided by r": "outputs/d_loss",
    "Adam's powers never advance": "beta._power",
    "gradients kept from the step before": "steps/1/@grad_norm",
    "a schedule that is one step off": "steps/0/@lr",
    "a rate ten times too high during its warm-up": "schedules/rate",
    "r and the match coefficient not capped after their warm-ups": "schedules/(r|match_coefficient) ",
    "targets never masked": "targets masked",
    "targets always masked": "targets masked",
    "a fifth too few targets": "tokens that are targets",
    "the same dropout masks at every step": "dropout: two steps",
    "a query's window one token short": "queries/",
}
PLACES = IN_THE_RECORDING | {
    "<MASK> and its kin can be predicted": "outputs/(target_.*_probs|lm_loss)",
    "dropout left unscaled": f"batches/1/{FIRST_PASS}/layer_0",
    "dropout applied to the residual": f"batches/1/{FIRST_PASS}/layer_0",
    "no dropout on the attention probabilities": "batches/1.*probabilities",
    "training without dropout": "steps/0.*never applied",
    "torch's Adam": "fresh_steps/0/variables/",
    "small gradients scaled up to the clipping norm": "steps/0/(variables|adam_m)/",
    "no clipping": "steps/0/(variables|adam_m)/",
    "towers summed, not averaged": "steps/0/@grad_norm",
    "only the last tower used": "steps/0/@lm_loss",
    "running means from the last tower": "steps/0/variables/polylm/mean_q",
}


@pytest.mark.parametrize(
    "against, places",
    [pytest.param(None, PLACES, marks=[needs_tensorflow, pytest.mark.slow]), (TOY_RECORDING, IN_THE_RECORDING)],
    ids=["live", "recorded"],
)
def test_each_fault_is_caught_where_it_was_planted(against, places):
    assert PLACES.keys() == {fault.name for fault in FAULTS}
    report = run_check(CheckOptions(TOY, against=against, self_test=True))
    assert report.first_failure is None
    found = {name: getattr(report.faults[name], "place", "nowhere") for name in places}
    assert {name: place for name, place in found.items() if not re.search(places[name], place)} == {}


def test_a_port_that_already_fails_gets_no_credit_for_catching_faults():
    with FAULTS[0].planted():
        report = run_check(CheckOptions(TOY, against=TOY_RECORDING, self_test=True))
    assert not report.passed and not any(report.faults.values())


def test_a_converted_weight_that_changed_in_its_last_digits(tmp_path):
    toy = read_checkpoint(TOY)
    toy.model.weights["biases"][5] *= 1 + 1e-6
    write_folder(toy, tmp_path)
    assert (
        run_check(CheckOptions(TOY, against=TOY_RECORDING, converted=tmp_path)).first_failure.place == "polylm/biases"
    )
