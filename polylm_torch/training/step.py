"""One training step over any number of towers."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.errors import DivergedError
from polylm_torch.model.batch import Batch
from polylm_torch.model.devices import CPU
from polylm_torch.model.dropout import Dropout, Masks
from polylm_torch.model.losses import compute_losses
from polylm_torch.training.adam import global_norm, gradient
from polylm_torch.training.schedule import Rates
from polylm_torch.training.stage import Stage

MaskSource = Callable[[int, int], Masks]  # from the step and the tower


class StepResult(NamedTuple):
    loss: float
    lm_loss: float
    d_loss: float
    m_loss: float
    grad_norm: float  # before clipping
    lr: float
    dl_r: float
    ml_coeff: float


class TowerResult(NamedTuple):
    losses: Tensor  # [4]
    targets: Tensor
    qp: Tensor
    qd: Tensor | None
    counted: Tensor | bool = True  # [T, 1], where some targets only fill the batch up


class Trainer:
    """Steps a copy of a checkpoint forward.

    A tower is one batch with its own loss, as each device has in the original. Under torch.distributed
    every rank is given all the towers of a step, and computes its share. Rank 0 computes tower 0.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: torch.device = CPU,
        precision: torch.dtype = torch.float32,
        seed: int = 0,
        stage: Stage | None = None,
        masks: MaskSource | None = None,
    ) -> None:
        self.model = checkpoint.model.on(device, precision, copy=True)
        self.global_step = checkpoint.training.global_step
        self._stage = stage or Stage()
        self._masks = masks or seeded_masks(seed, device)
        self._optimiser = self._stage.optimiser(self.model.network, checkpoint.training)
        self._start = replace(checkpoint.training, adam=None)
        self._rank, self._n_ranks = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)

    def step(self, towers: Sequence[Batch]) -> StepResult:
        """Raises DivergedError, with nothing changed, if a loss or gradient is not finite."""
        results, fault = self.steps([towers])
        if fault:
            raise DivergedError(fault)
        return results[0]

    def steps(self, steps: Sequence[Sequence[Batch]]) -> tuple[list[StepResult], str | None]:
        """Take several steps with one wait for the device. The results are of those that were applied.

        From a step whose loss or gradient is not finite, none is; and the text says what was wrong.
        """
        network = self.model.network
        optimiser = self._optimiser
        first_step = self.global_step
        is_sound = torch.ones((), dtype=torch.bool, device=self.model.device)
        queued = []
        for towers in steps:
            rates = self._stage.rates(self._start, self.global_step)
            losses, first = self._backpropagate(towers, rates)
            figures = torch.cat([losses, self._gradient_norm()[None]])
            queued.append((figures, rates, optimiser.powers))
            is_sound = is_sound & figures.isfinite().all()
            optimiser.step(rates.lr, clipping_divisor(figures[-1], self._start.options.max_gradient_norm), ~is_sound)
            network.update_running_means(first.targets, first.qp, first.qd, is_sound & first.counted)
            self._clear_gradients()
            optimiser.count_step()
            self.global_step += 1

        results: list[StepResult] = []
        for values, (_, rates, powers) in zip(torch.stack([x for x, *_ in queued]).tolist(), queued, strict=True):
            result = StepResult._make([*values, *rates])
            if not np.isfinite(result).all():
                self.global_step = first_step + len(results)
                optimiser.powers = powers
                wrong = f"its loss is {result.loss} and its gradient norm {result.grad_norm}"
                return results, f"step {self.global_step + 1:,} was not applied: {wrong}"
            results.append(result)
        return results, None

    def checkpoint(self, copy: bool = True) -> Checkpoint:
        """The present state, on the CPU. Unless it is a `copy`, it is good only until the next step."""
        state = replace(self._start, global_step=self.global_step, adam=self._optimiser.snapshot(copy))
        return Checkpoint(self.model.on(copy=copy), state)

    def _backpropagate(self, towers: Sequence[Batch], rates: Rates) -> tuple[Tensor, TowerResult]:
        """Leave the mean gradient in the parameters. Return the mean losses, and the first tower's result."""
        own = range(self._rank, len(towers), self._n_ranks)
        # The ranks' gradients get averaged. A rank with no tower must take part, so it runs one with no weight.
        divisor = len(towers) / self._n_ranks if own else torch.inf
        results = []
        for index in own or [0]:
            dropout = Dropout(self.model.config.dropout, self._masks(self.global_step, index))
            is_last = not own or index == own[-1]
            results.append(self._add_gradient(towers[index], dropout, rates, divisor, is_last))
        total = reduce(torch.add, (result.losses for result in results)) * bool(own)
        if dist.is_initialized():
            dist.all_reduce(total)
        return total / len(towers), results[0]

    def _add_gradient(self, tower: Batch, dropout: Dropout, rates: Rates, divisor: float, is_last: bool) -> TowerResult:
        """After a rank's last tower, the ranks average what they have."""
        forward = self._forward
        tower = tower.to(self.model.device)
        with forward.no_sync() if isinstance(forward, DistributedDataParallel) and not is_last else nullcontext():
            outputs = forward(tower, dropout)
            losses = compute_losses(outputs, rates.dl_r, rates.ml_coeff)
            (losses.loss / divisor).backward()
        return TowerResult(torch.stack(losses).detach(), tower.targets, outputs.log_qp.detach().exp(), outputs.qd)

    @cached_property
    def _forward(self) -> nn.Module:
        network = self.model.network
        # The only buffers that change are the running means, and only rank 0's count.
        return DistributedDataParallel(network, forward_sync_buffers=False) if dist.is_initialized() else network

    def _gradient_norm(self) -> Tensor:
        return global_norm([gradient(parameter) for parameter in self.model.network.parameters()])

    def _clear_gradients(self) -> None:
        self.model.network.zero_grad()


def seeded_masks(seed: int, device: torch.device) -> MaskSource:
    """Masks depend on the step and tower alone: there is no random state to save, and ranks do not matter."""

    def masks(global_step: int, tower: int) -> Masks:
        state = np.random.SeedSequence([seed, global_step, tower]).generate_state(1, np.uint64)
        return Masks(torch.Generator(device).manual_seed(int(state[0])))

    return masks


def clipping_divisor(norm: Tensor, limit: float) -> Tensor:
    """What brings gradients whose norm is above the limit down to it."""
    return (norm / limit).clamp(min=1)
