"""Saving a run so that weights that have blown up never take the place of good ones.

Each save first scores four fixed batches of the corpus, or of the curriculum's stage, and compares that `lm_loss`
with the run's lowest. A checkpoint that is over 0.3 worse is saved, and the best one is kept too. One that is over
1.0 worse, or cannot take a step, is set aside as `diverged-N`, in place of any earlier such. Unless the next save is
good again, the run stops. The command that it then suggests has at most a tenth of the rate that failed, or 2e-5 for
a continued model with no checkpoint of its own yet.
"""

import logging
import math
from dataclasses import replace

import torch

from polylm_torch.checkpoint import locate
from polylm_torch.checkpoint.folder import read_folder
from polylm_torch.checkpoint.state import CONTINUING_RATE, Checkpoint, Run
from polylm_torch.checkpoint.validation import is_finite
from polylm_torch.inference.predictions import mean_lm_loss
from polylm_torch.model.batch import Batch
from polylm_torch.model.dropout import NO_DROPOUT
from polylm_torch.model.losses import compute_losses
from polylm_torch.sense_model import SenseModel
from polylm_torch.training import run_folder
from polylm_torch.training.adam import global_norm
from polylm_torch.training.job import Job

log = logging.getLogger(__name__)

N_PROBES = 4  # batches of the corpus, the same at every save
# How far above the run's lowest lm_loss on them a checkpoint may be, in nats:
WORSE = 0.3  # past this, the best checkpoint is kept beside it, whatever --keep says
DIVERGED = 1.0  # past this, it is not saved as a step at all
_HIGHEST_ADVISED_RATE = 1e-3


class Saver:
    def __init__(self, job: Job, start: Checkpoint, run: Run, probes: list[Batch], device: torch.device) -> None:
        self._job = job
        self._probes = probes[:N_PROBES]
        self._device = device
        self._first_rate = start.training.options.learning_rate
        self._best_step = start.training.global_step
        self._lowest_loss = mean_lm_loss(start.model.on(device), self._probes)
        saved = locate.step_folders(job.model_dir)
        if run.best_step in saved and run.best_step != self._best_step:
            loss = mean_lm_loss(read_folder(saved[run.best_step], with_optimizer=False).model.on(device), self._probes)
            if not self._lowest_loss <= loss:
                self._best_step = run.best_step
                self._lowest_loss = loss

    def save(self, checkpoint: Checkpoint, run: Run) -> str | None:
        """Returns what is wrong with the checkpoint if it has diverged, in which case it is only set aside."""
        folder = self._job.model_dir
        step = checkpoint.training.global_step
        model = checkpoint.model.on(self._device)
        adam = checkpoint.training.adam
        tensors = [
            *checkpoint.model.weights.values(),
            *(adam.m.values() if adam else ()),
            *(adam.v.values() if adam else ()),
        ]
        if not all(map(is_finite, tensors)):
            return f"step {step:,} has weights or moments that are not finite"
        loss = mean_lm_loss(model, self._probes)
        if loss > self._lowest_loss + DIVERGED:
            fault = f"step {step:,} has an lm_loss of {loss:.3g}, where the run has had {self._lowest_loss:.3g}"
        elif not math.isfinite(loss) or not self._can_take_a_step(model):
            fault = f"step {step:,} gives a loss or gradient that is not finite"
        else:
            if not loss > self._lowest_loss + WORSE:
                self._best_step = step
                self._lowest_loss = min(loss, self._lowest_loss)
            saved = run_folder.save(
                replace(checkpoint, run=replace(run, best_step=self._best_step)), folder, self._best_step
            )
            log.info("saved %s", saved)
            return None
        return f"{fault}; it is set aside as {run_folder.set_aside(checkpoint, folder)}"

    def way_back(self) -> str:
        """What to do after the run has diverged."""
        job = self._job
        steps = locate.step_folders(self._job.model_dir)
        rate = min(self._first_rate / 10, _HIGHEST_ADVISED_RATE)
        where = "Nothing was saved as a step. To start again"
        if steps:
            newest = steps[max(steps)]
            rate = min(rate, read_folder(newest, with_optimizer=False).training.options.learning_rate)
            where = f"The last good checkpoint is {newest}. To go back to it"
        elif job.init_from:
            rate = min(rate, CONTINUING_RATE)
        again = replace(job, flags=job.flags | {"learning_rate": float(f"{rate:.3g}")})
        return f"{where}, with a lower rate:\n  {again.command()}"

    def _can_take_a_step(self, model: SenseModel) -> bool:
        outputs = model.network(self._probes[0].to(self._device), NO_DROPOUT)
        loss = compute_losses(outputs, dl_r=1.5, ml_coeff=0.1).loss
        return bool(global_norm(list(torch.autograd.grad(loss, list(model.network.parameters())))).isfinite())
