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
from polylm_torch.model.dropout import Dropout, Masks
from polylm_torch.model.losses import compute_losses
from polylm_torch.model.polylm import Outputs
from polylm_torch.model.runtime import fast_products, reuse_freed_memory
from polylm_torch.training.adam import TensorFlowAdam, global_norm, gradient
from polylm_torch.training.schedule import Rates, rates_at

CPU = torch.device("cpu")


MaskSource = Callable[[int, int], Masks]  # from the step and the tower


def seeded_masks(seed: int, device: torch.device) -> MaskSource:
    """Masks depend on the step and tower alone: there is no random state to save, and ranks do not matter."""

    def masks(global_step: int, tower: int) -> Masks:
        state = np.random.SeedSequence([seed, global_step, tower]).generate_state(1, np.uint64)
        return Masks(torch.Generator(device).manual_seed(int(state[0])))

    return masks


def clipping_divisor(norm: Tensor, limit: float) -> Tensor:
    """What brings gradients whose norm is above the limit down to it."""
    return (norm / limit).clamp(min=1)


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
    """Steps a checkpoint forward. On a CPU the checkpoint's tensors are changed in place.

    A tower is one batch with its own loss, as each device has in the original. Under
    torch.distributed each rank brings the same number of towers, and rank 0 brings tower 0.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: torch.device = CPU,
        precision: torch.dtype = torch.float32,
        seed: int = 0,
        masks: MaskSource | None = None,
    ) -> None:
        reuse_freed_memory()
        self._start = checkpoint
        self.device = device
        self.masks = masks or seeded_masks(seed, device)
        self.global_step = checkpoint.global_step
        self.model = checkpoint.build_model().to(device)
        self.model.precision = precision
        self.adam = self._make_adam(checkpoint)
        self._forward: nn.Module = self.model
        if dist.is_initialized():
            # The only buffers that change are the running means, and only rank 0's count.
            self._forward = DistributedDataParallel(self.model, forward_sync_buffers=False)

    @fast_products()
    def step(self, towers: Sequence[Batch]) -> StepResult:
        """Raises DivergedError, with nothing changed, if a loss or gradient is not finite."""
        rates = self._rates()
        towers = [tower.to(self.device) for tower in towers]
        losses, first_outputs = self._backpropagate(towers, rates)
        norm = global_norm([gradient(parameter) for parameter in self.model.parameters()])
        figures = torch.cat([losses, norm[None]])
        finite = figures.isfinite().all()
        self._apply(rates.lr, clipping_divisor(norm, self._start.options.max_gradient_norm), ~finite)
        self.model.update_running_means(towers[0].targets, first_outputs, finite)
        self.model.zero_grad()

        result = StepResult._make([*figures.tolist(), *rates])  # the step's only wait for the device
        if not np.isfinite(result).all():
            raise DivergedError(
                f"step {self.global_step + 1:,} was not applied: its loss is {result.loss} "
                f"and its gradient norm {result.grad_norm}"
            )
        self.adam.count_step()
        self.global_step += 1
        return result

    def checkpoint(self) -> Checkpoint:
        """The present state. It shares the trainer's tensors."""
        return replace(self._start, weights=self.model.state_dict(), adam=self.adam.state, global_step=self.global_step)

    def _make_adam(self, checkpoint: Checkpoint) -> TensorFlowAdam:
        return TensorFlowAdam(dict(self.model.named_parameters()), checkpoint.adam)

    def _rates(self) -> Rates:
        return rates_at(self._start.options, self.global_step, self._start.restart)

    def _apply(self, rate: float, divisor: Tensor, skip: Tensor) -> None:
        self.adam.step(rate, divisor, skip)

    def _backpropagate(self, towers: Sequence[Batch], rates: Rates) -> tuple[Tensor, Outputs]:
        """Leave the mean gradient in the parameters; return the mean losses and the first tower's outputs."""
        ddp = self._forward if isinstance(self._forward, DistributedDataParallel) else None
        first_tower = dist.get_rank() * len(towers) if ddp else 0
        losses, outputs = [], []
        for index, tower in enumerate(towers):
            dropout = Dropout(self.model.config.dropout, self.masks(self.global_step, first_tower + index))
            with ddp.no_sync() if ddp and index + 1 < len(towers) else nullcontext():
                outputs.append(self._forward(tower, dropout))
                tower_losses = compute_losses(outputs[-1], rates.dl_r, rates.ml_coeff)
                (tower_losses.loss / len(towers)).backward()
            losses.append(torch.stack(tower_losses).detach())
        mean = torch.stack(losses).mean(0)
        if ddp:
            dist.all_reduce(mean)
            mean /= dist.get_world_size()
        return mean, outputs[0]
