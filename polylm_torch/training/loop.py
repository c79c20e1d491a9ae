"""The training loop."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from polylm_torch.checkpoint.state import Checkpoint, Run
from polylm_torch.errors import DivergedError, InputError
from polylm_torch.model.runtime import choose_precision, has_fast_bfloat16
from polylm_torch.training import one_sense, quick, run_folder
from polylm_torch.training.batches import Batches
from polylm_torch.training.corpus import Corpus, open_corpus
from polylm_torch.training.monitor import Monitor, describe_corpus
from polylm_torch.training.plan import plan
from polylm_torch.training.ranks import Ranks, joined
from polylm_torch.training.request import Request
from polylm_torch.training.step import Trainer

log = logging.getLogger(__name__)


class Outcome(NamedTuple):
    global_step: int
    stopped_by: int  # the signal that ended the run early, or 0


def train(request: Request) -> Outcome:
    """Train to the end of the request, or until SIGINT or SIGTERM, and save."""
    with joined(request.device, request.gpus) as ranks, ExitStack() as stack:

        def prepare() -> Checkpoint:
            stack.enter_context(run_folder.claimed(request))
            checkpoint = plan(request, ranks.device)
            _introduce(checkpoint, _corpus(request, checkpoint), ranks)
            return checkpoint

        checkpoint = ranks.from_first(prepare)
        assert checkpoint.run
        if checkpoint.global_step >= checkpoint.run.last_step:
            log.warning("this run is already complete; a larger --steps continues it")
            return Outcome(checkpoint.global_step, 0)
        monitor = stack.enter_context(closing(Monitor(request, checkpoint))) if ranks.rank == 0 else None
        loop = _Loop(request, ranks, _corpus(request, checkpoint), checkpoint.run, monitor)
        if quick.is_unsplit(checkpoint):
            checkpoint = loop.run(checkpoint, one_sense.last_step(checkpoint.options))
            if not loop.stopped_by:
                checkpoint = ranks.from_first(lambda: quick.split(checkpoint, loop.corpus, ranks.device))
        if not loop.stopped_by:
            checkpoint = loop.run(checkpoint, loop.last_step)
        return Outcome(checkpoint.global_step, loop.stopped_by)


def _corpus(request: Request, checkpoint: Checkpoint) -> Corpus:
    return open_corpus(
        request.corpus_path, checkpoint.vocabulary, checkpoint.config.max_seq_len, request.cache / "corpus"
    )


def _introduce(checkpoint: Checkpoint, corpus: Corpus, ranks: Ranks) -> None:
    run, vocabulary = checkpoint.run, checkpoint.vocabulary
    assert run
    if run.corpus not in ("", corpus.digest):
        log.warning("the corpus has changed since the last checkpoint: starting a new pass over it")
        run.position = (0, 0)
    run.corpus = corpus.digest
    if run.senses_to_come and not corpus.counts[vocabulary.encode(run.senses_to_come)].any():
        raise InputError("none of the words that are to get senses is in the corpus; check --vocab_path")
    describe_corpus("corpus", corpus, vocabulary)
    log.info(
        "%s",
        f"model: {checkpoint.n_parameters:,} parameters, {len(vocabulary):,} tokens, "
        f"{sum(vocabulary.n_senses):,} senses; {run.precision} on {ranks.device}"
        + (f", {ranks.size} ranks" if ranks.size > 1 else ""),
    )
    if run.precision == "bfloat16" and not has_fast_bfloat16(ranks.device):
        log.warning("this device has no bfloat16 instructions that we know of: float32 may be faster")


class _Loop:
    def __init__(self, request: Request, ranks: Ranks, corpus: Corpus, run: Run, monitor: Monitor | None) -> None:
        self.request, self.ranks, self.corpus, self.monitor = request, ranks, corpus, monitor
        self.last_step = run.last_step
        self.stopped_by = 0

    def run(self, start: Checkpoint, last_step: int) -> Checkpoint:
        """Step to `last_step` or a signal. Every step that was applied gets saved."""
        run, options, ranks = start.run, start.options, self.ranks
        assert run
        if quick.is_unsplit(start):
            kind: type[Trainer] = one_sense.OneSenseTrainer
            batches: Batches = one_sense.PackedBatches(
                self.corpus, start.vocabulary, options, run.seed, start.config.max_seq_len
            )
        else:
            kind, batches = Trainer, Batches(self.corpus, start.vocabulary, options, run.seed)
        trainer = kind(start, ranks.device, choose_precision(run.precision), run.seed)
        position, saved_step, mine = run.position, start.global_step, self.request.accumulate

        def state() -> Checkpoint:
            return replace(trainer.checkpoint(), run=replace(run, position=position))

        def save() -> None:
            nonlocal saved_step
            if trainer.global_step > saved_step:
                ranks.from_first(lambda: log.info("saved %s", run_folder.save(state(), self.request.model_dir)))
                saved_step = trainer.global_step

        with _noting_signals() as signals, closing(batches.stream(position)) as stream:
            while trainer.global_step < last_step and not self.stopped_by:
                # Every rank walks the whole stream, so the position does not depend on their number.
                towers, positions = zip(*islice(stream, ranks.size * mine), strict=True)
                try:
                    result = trainer.step(towers[ranks.rank * mine : (ranks.rank + 1) * mine])
                except DivergedError as error:
                    save()
                    raise DivergedError(
                        f"{error}. The steps before it are saved; try a lower --learning_rate."
                    ) from None
                position = positions[-1]
                if self.monitor:
                    tokens = sum(int(tower.lengths.sum()) for tower in towers)
                    self.monitor.after_step(trainer.global_step, result, tokens, trainer.model, start.vocabulary)
                self.stopped_by = ranks.largest(signals[0] if signals else 0)
                if trainer.global_step % options.save_every == 0:
                    save()
            save()
            self.stopped_by = ranks.largest(signals[0] if signals else 0)
        return state()


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Collect SIGINT and SIGTERM instead of dying of them, so that the step can end and be saved."""
    received: list[int] = []
    kinds = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {kind: signal.signal(kind, lambda number, _frame: received.append(number)) for kind in kinds}
    try:
        yield received
    finally:
        for kind, handler in previous.items():
            signal.signal(kind, handler)
