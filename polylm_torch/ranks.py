"""The processes of one run. Without torchrun there is just one, and nothing here does anything."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from polylm_torch.errors import InputError
from polylm_torch.model.devices import choose_device, named_device
from polylm_torch.process import under_torchrun


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    size: int = 1
    control: Any = None  # a gloo group, so that agreeing on things never waits for a GPU

    def from_first[T](self, compute: Callable[[], T]) -> T:
        """Run something on rank 0, and give every rank its result or its bad input."""
        if self.control is None:
            return compute()
        message: list[Any] = [None]
        if self.rank == 0:
            try:
                message = [compute()]
            except (InputError, OSError) as error:
                message = [error]
        dist.broadcast_object_list(message, group=self.control)
        if isinstance(message[0], Exception):
            raise message[0]
        return message[0]

    def largest(self, number: int) -> int:
        if self.control is None:
            return number
        shared = torch.tensor(number)
        dist.all_reduce(shared, dist.ReduceOp.MAX, group=self.control)
        return int(shared)


@contextmanager
def joined(device_name: str, gpus: tuple[int, ...]) -> Iterator[Ranks]:
    device = named_device(device_name)
    if device.type == "cuda":
        local_rank = int(os.environ.get("LOCAL_RANK", 0))
        if len(gpus) == int(os.environ.get("LOCAL_WORLD_SIZE", 1)) and device.index is None:
            device = torch.device("cuda", gpus[local_rank])
        elif under_torchrun() or device.index is None:
            device = torch.device("cuda", local_rank)
    device = choose_device(device)  # only now: trying a GPU takes memory on it
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if not under_torchrun():
        yield Ranks(device)
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        # Rank 0 may spend hours on a large corpus before the first step.
        control = dist.new_group(backend="gloo", timeout=timedelta(days=1))
        yield Ranks(device, dist.get_rank(), dist.get_world_size(), control)
    finally:
        dist.destroy_process_group()


def launch(n_ranks: int, arguments: list[str]) -> int:
    """Run `polylm` once for each rank through torch's launcher, and return the exit status."""
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, torch.get_num_threads() // n_ranks)))
    launcher = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={n_ranks}", "--module", "polylm_torch"]
    try:
        run.run(run.parse_args([*launcher, *arguments]))
    except ChildFailedError as error:
        return max(1, *(failure.exitcode for failure in error.failures.values()))
    except SignalException as error:
        return 128 + error.sigval
    return 0
