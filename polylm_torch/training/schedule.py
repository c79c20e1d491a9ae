"""The learning rate and the two loss warm-ups, as functions of the step."""

from typing import NamedTuple

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import Restart


class Rates(NamedTuple):
    lr: float
    dl_r: float
    ml_coeff: float


def rates_at(options: TrainingOptions, global_step: int, restart: Restart | None = None) -> Rates:
    """The values for the step taken when `global_step` steps are done."""
    s = global_step + 1
    return Rates(
        options.learning_rate * _rate_factor(options, s, restart),
        1 + (options.dl_r - 1) * _warmed(s, options.dl_warmup_steps),
        options.ml_coeff * _warmed(s, options.ml_warmup_steps),
    )


def reason_to_restart(
    options: TrainingOptions, global_step: int, last_step: int, restart: Restart | None
) -> str | None:
    """Why the schedule cannot usefully carry a run to `last_step`, or None if it can."""
    end = restart.start + restart.steps if restart else options.n_batches
    if last_step > end:
        return f"it ends at step {end:,}, and this run at {last_step:,}"
    warm_from = restart.start + restart.warmup_steps if restart else options.lr_warmup_steps
    if global_step + 1 >= warm_from and _rate_factor(options, global_step + 1, restart) < 0.1:
        return "annealing has left under a tenth of learning_rate"
    return None


def _rate_factor(options: TrainingOptions, s: int, restart: Restart | None) -> float:
    if restart:
        taken = s - restart.start
        warmup = restart.warmup_steps
        return min(taken / warmup, (restart.steps + 1 - taken) / (restart.steps + 1 - warmup))
    if s < options.lr_warmup_steps:
        return (s + 1) / options.lr_warmup_steps
    return (options.n_batches - s) / options.n_batches if options.anneal_lr else 1.0


def _warmed(s: int, warmup_steps: int) -> float:
    return min(1.0, s / warmup_steps) if warmup_steps else 1.0
