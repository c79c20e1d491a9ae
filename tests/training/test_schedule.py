import pytest

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import Restart
from polylm_torch.training.adam import TensorFlowAdam
from polylm_torch.training.schedule import rates_at, reason_to_restart

OPTIONS = TrainingOptions(
    n_batches=1000, learning_rate=1.0, lr_warmup_steps=100, dl_warmup_steps=400, ml_warmup_steps=0
)


@pytest.mark.parametrize(
    "step, rates", [(0, (0.02, 1.00125, 0.1)), (98, (1.0, 1.12375, 0.1)), (99, (0.9, 1.125, 0.1)), (999, (0, 1.5, 0.1))]
)
def test_the_originals_schedule(step, rates):
    assert rates_at(OPTIONS, step) == pytest.approx(rates)


def test_a_restart_warms_up_over_a_tenth_and_no_step_is_wasted():
    rates = [rates_at(OPTIONS, step, Restart(200, 30)) for step in range(200, 230)]
    assert [rate.lr for rate in rates] == pytest.approx([1 / 3, 2 / 3, *(n / 28 for n in range(28, 0, -1))])
    assert rates[0].dl_r == rates_at(OPTIONS, 200).dl_r


@pytest.mark.parametrize(
    "step, last_step, spent",
    [(0, 10, False), (500, 1000, False), (500, 1001, True), (890, 900, False), (910, 920, True)],
)
def test_when_a_schedule_counts_as_used_up(step, last_step, spent):
    assert bool(reason_to_restart(OPTIONS, step, last_step, None)) == spent


def test_beta1s_power_reaches_zero_as_in_tensorflow():
    adam = TensorFlowAdam({})
    for _ in range(1000):
        adam.count_step()
    assert adam.powers == (0, pytest.approx(0.999**1001, rel=1e-4))
