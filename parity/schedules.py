"""The rate, r and the match coefficient on both sides of every bend, as the `schedules` group of a recording."""

import csv
from importlib.resources import files

import numpy as np

from parity.recording import SCHEDULE_FLAGS, Recording, inside
from polylm_torch.checkpoint.options import TrainingOptions


def original_schedules() -> Recording:
    """What the authors' program gives, for four sets of flags."""
    rows = list(csv.DictReader((files("parity") / "schedules.tsv").read_text().splitlines(), delimiter="\t"))
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    anneal_lr = np.array(columns.pop("anneal_lr")) == "True"
    return inside("schedules", {"anneal_lr": anneal_lr} | {name: np.array(x, float) for name, x in columns.items()})


def steps_around_bends(options: TrainingOptions) -> Recording:
    """The same inputs for a checkpoint's own flags."""
    bends = 0, options.lr_warmup_steps, options.dl_warmup_steps, options.ml_warmup_steps, options.n_batches
    near = {place + offset for bend in bends for place in (bend // 2, bend) for offset in (-3, -2, -1, 0, 1)}
    steps = sorted(step for step in near if 0 <= step < options.n_batches)
    flags = {name: np.full(len(steps), getattr(options, name)) for name in SCHEDULE_FLAGS}
    return inside("schedules", {**flags, "global_step": np.array(steps)})
