import json

import pytest

from parity.drift import main
from tests.helpers import FINISHED, TOY, TOY_CORPUS, needs_tensorflow

pytestmark = needs_tensorflow


@pytest.mark.slow
def test_the_implementations_agree_more_than_seeds_do(command, tmp_path):
    result = command(main, "--ckpt", TOY, "--corpus", TOY_CORPUS, "--steps", 30, "--json", tmp_path / "drift.json")
    across, *within = json.loads((tmp_path / "drift.json").read_text()).values()
    assert result.status == 0 and across > 0.999 > max(within)


def test_a_model_that_cannot_move_is_refused(command):
    assert command(main, "--ckpt", FINISHED, "--corpus", TOY_CORPUS).refused("steps left")
