"""One training step over any number of towers."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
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
from polylm_torch.model.polylm import Outputs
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
        self._stage, self._masks = stage or Stage(), masks or seeded_masks(seed, device)
        self._optimiser = self._stage.optimiser(self.model.network, checkpoint.training)
        self._start = replace(checkpoint.training, adam=None)
        self._forward: nn.Module = self.model.network
        if dist.is_initialized():
            # The only buffers that change are the running means, and only rank 0's count.
            self._forward = DistributedDataParallel(self.model.network, forward_sync_buffers=False)

    def step(self, towers: Sequence[Batch]) -> StepResult:
        """Raises DivergedError, with nothing changed, if a loss or gradient is not finite."""
        network, rates = self.model.network, self._stage.rates(self._start, self.global_step)
        losses, first_targets, first_outputs = self._backpropagate(towers, rates)
        norm = global_norm([gradient(parameter) for parameter in network.parameters()])
        figures = torch.cat([losses, norm[None]])
        finite = figures.isfinite().all()
        self._optimiser.step(rates.lr, clipping_divisor(norm, self._start.options.max_gradient_norm), ~finite)
        network.update_running_means(first_targets, first_outputs, finite)
        network.zero_grad()

        result = StepResult._make([*figures.tolist(), *rates])  # the step's only wait for the device
        if not np.isfinite(result).all():
            raise DivergedError(
                f"step {self.global_step + 1:,} was not applied: its loss is {result.loss} "
                f"and its gradient norm {result.grad_norm}"
            )
        self._optimiser.count_step()
        self.global_step += 1
        return result

    def checkpoint(self) -> Checkpoint:
        """A copy of the present state, on the CPU."""
        state = replace(self._start, global_step=self.global_step, adam=self._optimiser.snapshot())
        return Checkpoint(self.model.on(copy=True), state)

    def _backpropagate(self, towers: Sequence[Batch], rates: Rates) -> tuple[Tensor, Tensor, Outputs]:
        """Leave the mean gradient in the parameters. Return the mean losses, and the first targets and outputs."""
        ddp = self._forward if isinstance(self._forward, DistributedDataParallel) else None
        rank, n_ranks = (dist.get_rank(), dist.get_world_size()) if ddp else (0, 1)
        own = range(rank, len(towers), n_ranks)
        # The ranks' gradients get averaged. A rank with no tower must take part, so it runs one with no weight.
        divisor = len(towers) / n_ranks if own else torch.inf
        total, results = torch.zeros((), device=self.model.device), []
        for index in own or [0]:
            tower = towers[index].to(self.model.device)
            with ddp.no_sync() if ddp and index + n_ranks < len(towers) else nullcontext():
                outputs = self._forward(tower, Dropout(self.model.config.dropout, self._masks(self.global_step, index)))
                losses = compute_losses(outputs, rates.dl_r, rates.ml_coeff)
                (losses.loss / divisor).backward()
            total = total + torch.stack(losses).detach() * bool(own)
            results.append((tower.targets, outputs))
        if ddp:
            dist.all_reduce(total)
        return total / len(towers), *results[0]


def seeded_masks(seed: int, device: torch.device) -> MaskSource:
    """Masks depend on the step and tower alone: there is no random state to save, and ranks do not matter."""

    def masks(global_step: int, tower: int) -> Masks:
        state = np.random.SeedSequence([seed, global_step, tower]).generate_state(1, np.uint64)
        return Masks(torch.Generator(device).manual_seed(int(state[0])))

    return masks


def clipping_divisor(norm: Tensor, limit: float) -> Tensor:
    """What brings gradients whose norm is above the limit down to it."""
    return (norm / limit).clamp(min=1)
