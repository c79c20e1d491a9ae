"""The training step under `--compile`: a few fixed shapes, one compiled graph for each, replayed on a GPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.errors import InputError
from polylm_torch.model.batch import Batch
from polylm_torch.model.dropout import Dropout, TensorMasks
from polylm_torch.model.losses import compute_losses
from polylm_torch.model.polylm import PolyLM
from polylm_torch.training.adam import global_norm
from polylm_torch.training.schedule import Rates
from polylm_torch.training.step import TowerResult, Trainer

N_LENGTHS = 2  # each costs a compilation
BACKEND = "inductor"
OPTIONS: dict[str, Any] = {
    "deterministic": True,  # or it picks kernels by timing them, and a resumed run could round differently
    "combo_kernels": True,  # joins small ones on a GPU
}

_TARGET_SHARE = 3 / 16  # of a batch's cells: several deviations above the usual 15%
_ALIGNMENT = 1024  # of each gradient in the buffer that holds them all


class CompiledTrainer(Trainer):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        config = self.model.config
        if not self.model.network.encoder("prediction").compiles:
            raise InputError(f"PyTorch cannot compile the {config.contextualiser} contextualiser; leave --compile out")
        # Up to three passes, each with a mask for its input and three for each layer.
        self._most_masks = 3 + 3 * (2 * config.n_disambiguation_layers + config.n_prediction_layers)
        self._parameters = list(self.model.network.parameters())
        # A replayed graph writes to fixed addresses. One buffer is also cleared, measured and shared in one call.
        sizes = [x.numel() + -x.numel() % _ALIGNMENT for x in self._parameters]
        self._buffer = torch.zeros(sum(sizes), device=self.model.device)
        parts = zip(self._parameters, self._buffer.split(sizes), strict=True)
        self._gradients = [part[: x.numel()].view_as(x) for x, part in parts]
        for parameter, gradient in zip(self._parameters, self._gradients, strict=True):
            parameter.grad = gradient
        self._losses = torch.compile(_losses, fullgraph=True, dynamic=False, backend=BACKEND, options=OPTIONS)
        self._replayer = Replayer(self.model.device) if self.model.device.type == "cuda" else None

    def _add_gradient(self, tower: Batch, dropout: Dropout, rates: Rates, divisor: float, is_last: bool) -> TowerResult:
        batch, counted = with_fixed_shape(tower, self.model.config.max_seq_len, self.model.vocabulary.frame_ids[2])
        masks = dropout.masks.for_compiling(batch, self._most_masks)
        inputs = [torch.tensor([rates.dl_r, rates.ml_coeff, divisor]), counted, *batch, *masks.tensors]
        work = partial(self._accumulate, dropout.rate, type(masks))
        losses, targets, counted, qp, *qd = self._replayer.run(work, inputs) if self._replayer else work(*inputs)
        if is_last and dist.is_initialized():
            dist.all_reduce(self._buffer.div_(self._n_ranks))
        return TowerResult(losses, targets, qp, qd[0] if qd else None, counted[:, None])

    def _accumulate(self, rate: float, kind: type[TensorMasks], *inputs: Tensor) -> list[Tensor]:
        values, counted, *rest = (x.to(self.model.device) for x in inputs)
        batch = Batch(*rest[:5])
        masks = kind(*rest[5:])
        try:
            # The limit on graphs is for code that recompiles by accident, and counts those of earlier trainers too.
            with torch._dynamo.config.patch(recompile_limit=256):
                loss, figures = self._losses(self.model.network, batch, counted, values, Dropout(rate, masks))
            torch._foreach_add_(self._gradients, torch.autograd.grad(loss, self._parameters))
        except torch._dynamo.exc.ShortenTraceback as error:  # the backend's, as for want of a C++ compiler
            raise InputError(
                f"--compile does not work here; leave it out. {str(error).splitlines()[0][:300]}"
            ) from error
        return [figures[0], batch.targets, counted, *figures[1:]]

    def _gradient_norm(self) -> Tensor:
        return global_norm([self._buffer.view(-1, _ALIGNMENT)])

    def _clear_gradients(self) -> None:
        self._buffer.zero_()


def _losses(
    network: PolyLM, batch: Batch, counted: Tensor, values: Tensor, dropout: Dropout
) -> tuple[Tensor, list[Tensor]]:
    """What is differentiated; and the four losses, qp and any qd.

    The schedule's values come as a tensor. As numbers, each change would compile the graph again.
    """
    dl_r, ml_coeff, divisor = values.unbind()
    outputs = network(batch, dropout)
    losses = compute_losses(outputs, dl_r, ml_coeff, counted)
    figures = torch.stack(list(losses)), outputs.log_qp.exp(), outputs.qd
    return losses.loss / divisor, [x.detach() for x in figures if x is not None]


def with_fixed_shape(batch: Batch, max_seq_len: int, pad: int) -> tuple[Batch, Tensor]:
    """The batch padded to one of a few shapes, and which of its targets count."""
    (B, old_length) = batch.unmasked.shape
    n_targets = len(batch.targets)
    step = -(-max_seq_len // N_LENGTHS)
    L = min(max_seq_len, old_length + -old_length % step)
    room = 16 * (1 + int(_TARGET_SHARE * B * L - 1) // 16)
    while room < n_targets:
        room *= 2
    unmasked, masked = (F.pad(rows, (0, L - old_length), value=pad) for rows in (batch.unmasked, batch.masked))
    positions = batch.target_positions // old_length * L + batch.target_positions % old_length
    repeated = torch.arange(room) % n_targets
    filled = Batch(unmasked, masked, batch.lengths, positions[repeated], batch.targets[repeated])
    return filled, torch.arange(room) < n_targets


class Replayer:
    """Runs a function as a CUDA graph, one for each shape of its inputs, so that the host launches no kernels."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Tensor], list[Tensor]]] = {}

    def run(self, work: Callable[..., list[Tensor]], inputs: list[Tensor]) -> list[Tensor]:
        """`inputs` are on the CPU. `work` must be the same function whenever their shapes are the same."""
        key = tuple(x.shape for x in inputs)
        if key not in self._graphs:
            return self._run_and_record(key, work, [x.to(self._device) for x in inputs])
        graph, slots, outputs = self._graphs[key]
        for slot, x in zip(slots, inputs, strict=True):
            slot.copy_(x.pin_memory(), non_blocking=True)
        graph.replay()
        return [x.clone() for x in outputs]  # the graphs share their memory

    def _run_and_record(self, key: object, work: Callable[..., list[Tensor]], slots: list[Tensor]) -> list[Tensor]:
        """The first run compiles. Recording then runs no kernel, so the work is done once."""
        torch.cuda.synchronize(self._device)
        with torch.cuda.stream(self._stream):
            results = work(*slots)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            self._graphs[key] = graph, slots, work(*slots)
        torch.cuda.synchronize(self._device)
        return [x.clone() for x in results]
