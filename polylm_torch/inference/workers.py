"""Other ranks as workers for the first, which does all else: it reads the text, asks the questions and writes.

So the answers are those of one process, and the workers need no file. The ranks are one user's own processes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import batched
from typing import Any

import torch
import torch.distributed as dist

from polylm_torch.errors import InputError
from polylm_torch.model.polylm import PolyLM
from polylm_torch.ranks import Ranks
from polylm_torch.sense_model import SenseModel, build_network

type Job[Result] = Callable[[PolyLM], Result]  # which must pickle, with its result on the CPU

_workers: ContextVar[_Workers | None] = ContextVar("workers", default=None)


def run_jobs[Result](model: SenseModel, jobs: Iterable[Job[Result]]) -> Iterator[Result]:
    """Their results in order, from any workers that there are and from this process."""
    workers = _workers.get()
    if not workers:
        yield from (job(model.network) for job in jobs)
        return
    for some in batched(jobs, workers.ranks.size, strict=False):
        yield from workers.run(model, some)


@contextmanager
def leading(ranks: Ranks) -> Iterator[None]:
    """For the first rank, while the others `serve`."""
    token = _workers.set(_Workers(ranks))
    try:
        yield
    finally:
        _workers.reset(token)
        _exchange(ranks, [None] * ranks.size)


@torch.no_grad()
def serve(ranks: Ranks) -> None:
    network = None
    while message := _exchange(ranks, None):
        parts, job = message
        if parts:
            network = build_network(*parts).to(ranks.device)
        dist.gather_object(_outcome(job, network), group=ranks.control)


class _Workers:
    def __init__(self, ranks: Ranks) -> None:
        self.ranks = ranks
        self._sent: PolyLM | None = None

    def run[Result](self, model: SenseModel, jobs: Sequence[Job[Result]]) -> list[Result]:
        """At most one for each rank."""
        own, *others = jobs
        if not others:
            return [own(model.network)]
        parts = None
        if model.network is not self._sent:
            parts = model.config, model.vocabulary, model.on().weights, model.network.precision
            self._sent = model.network
        idle = [None] * (self.ranks.size - len(jobs))
        _exchange(self.ranks, [None, *((parts, job) for job in (*others, *idle))])
        outcomes: list[Any] = [None] * self.ranks.size
        dist.gather_object(_outcome(own, model.network), outcomes, group=self.ranks.control)
        if errors := [outcome for outcome in outcomes if isinstance(outcome, Exception)]:
            raise errors[0]
        return outcomes[: len(jobs)]


def _exchange(ranks: Ranks, messages: list[Any] | None) -> Any:
    """The first rank has a message for each."""
    received: list[Any] = [None]
    dist.scatter_object_list(received, messages, group=ranks.control)
    return received[0]


def _outcome(job: Job[Any] | None, network: PolyLM | None) -> Any:
    """A job that fails must still answer, or the other ranks would wait for ever."""
    try:
        return job(network) if job and network else None
    except (InputError, RuntimeError) as error:
        return error
