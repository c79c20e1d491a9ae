"""The training loop. It runs a recipe's stages one after another, and knows none of them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import Curriculum, Run
from polylm_torch.corpus.store import Corpus, open_corpus
from polylm_torch.errors import DivergedError
from polylm_torch.model.batch import Batch
from polylm_torch.model.devices import choose_precision
from polylm_torch.ranks import Ranks, joined
from polylm_torch.training import run_folder
from polylm_torch.training.batches import Position
from polylm_torch.training.compiled import CompiledTrainer
from polylm_torch.training.curriculum import Portion, portion_at
from polylm_torch.training.job import Job
from polylm_torch.training.monitor import Monitor
from polylm_torch.training.plan import RunState, plan
from polylm_torch.training.saving import Saver
from polylm_torch.training.step import Trainer

log = logging.getLogger(__name__)

STEPS_AT_ONCE = {"cuda": 20}  # by the kind of device

# Entered while steps are being taken. When a signal's number appears in its list, the run saves and stops.
SignalWatch = Callable[[], AbstractContextManager[list[int]]]


class Outcome(NamedTuple):
    global_step: int
    stopped_by: int  # the signal that ended the run early, or 0


def train(job: Job, watch: SignalWatch = lambda: nullcontext([])) -> Outcome:
    """Train to the end of the job, or until told to stop, and save."""
    with joined(job.device, job.gpus) as ranks, ExitStack() as stack:

        def claim_and_plan() -> RunState:
            stack.enter_context(run_folder.claimed(job))
            return plan(job, ranks)

        return _Loop(job, ranks, watch, ranks.from_first(claim_and_plan)).run()


class _Loop:
    """Every rank runs this. Rank 0 alone watches and saves, inside `from_first`."""

    _monitor: Monitor
    _saver: Saver
    _fault: str | None  # what was wrong at the last save

    def __init__(self, job: Job, ranks: Ranks, watch: SignalWatch, start: RunState) -> None:
        self._job = job
        self._ranks = ranks
        self._watch = watch
        self._state = start  # between stages; during one, the trainer has the only copy
        self._run = start.run
        self._whole_corpus = open_corpus(job.corpus_path, start.checkpoint.model, job.cache / "corpus")
        self._corpus: Corpus = self._whole_corpus.divided(start.run.set_aside)[0]

    def run(self) -> Outcome:
        if (step := self._state.checkpoint.training.global_step) >= self._run.last_step:
            log.info("this run is already complete; a larger --steps continues it")
            return Outcome(step, 0)
        with ExitStack() as stack:
            self._run = self._ranks.from_first(lambda: self._start_monitor(stack))
            while not (stopped_by := self._run_stage()) and self._run.stages_left:
                self._state = self._ranks.from_first(self._enter_next_stage)
                self._run = self._state.run
        return Outcome(self._state.checkpoint.training.global_step, stopped_by)

    def _start_monitor(self, stack: ExitStack) -> Run:
        self._monitor = stack.enter_context(closing(Monitor(self._job, self._state, self._whole_corpus, self._ranks)))
        return replace(self._run, held_out_before=self._monitor.held_out_before)

    def _enter_next_stage(self) -> RunState:
        run = replace(self._run, stages_left=self._run.stages_left - 1, position=(0, 0), best_step=None)
        following = RunState(self._state.checkpoint, run)
        entered = following.stage.enter(following.checkpoint, run, self._corpus, self._ranks.device)
        return RunState(entered, run if run.stages_left else replace(run, settings={}))

    def _run_stage(self) -> int:
        """Step to the end of the recipe's stage or to a signal, whose number is returned."""
        last_step = self._state.stage.last_step(self._state.checkpoint.training, self._run)
        stopped_by = 0
        while not stopped_by and (step := self._state.checkpoint.training.global_step) < last_step:
            portion, its_end = portion_at(self._corpus, self._run, step)
            if self._run.curriculum != Curriculum():
                log.info(
                    "%s", f"curriculum {self._run.curriculum.order}: {len(portion):,} examples until step {its_end:,}"
                )
            stopped_by = self._run_portion(portion, min(its_end, last_step))
        return stopped_by

    def _run_portion(self, portion: Portion, last_step: int) -> int:
        """Every good step gets saved."""
        ranks = self._ranks
        stage = self._state.stage
        start = self._state.checkpoint
        options = start.training.options
        n_towers = start.training.towers or 1
        batches = stage.batches(start, portion, self._run.seed)
        if ranks.rank == 0:
            sample = stage.batches(start, replace(portion, in_order=False), self._run.seed).pool(0)
            self._saver = Saver(self._job, start, self._run, sample, ranks.device)
        kind = CompiledTrainer if self._run.compile else Trainer
        trainer = kind(start, ranks.device, choose_precision(self._run.precision), self._run.seed, stage)
        del start, self._state
        self._saved_step = trainer.global_step
        self._fault = None
        stopped_by = 0

        with self._watch() as signals, closing(batches.stream(self._run.position)) as stream:
            while trainer.global_step < last_step and not stopped_by:
                self._take_steps(trainer, stream, n_towers, _steps_at_once(trainer, options, last_step))
                stopped_by = ranks.largest(signals[0] if signals else 0)
                if trainer.global_step % options.save_every == 0:
                    had_fault = self._fault
                    self._save(trainer)
                    if self._fault and had_fault:
                        break
                    if self._fault and trainer.global_step < last_step:
                        log.warning("%s. Going on to the next save, in case it recovers.", self._fault)
            self._save(trainer)
            if self._fault:
                raise self._diverged(self._fault)
            self._state = RunState(trainer.checkpoint(copy=False), self._run)
            return ranks.largest(signals[0] if signals else 0)

    def _take_steps(self, trainer: Trainer, stream: Iterator[tuple[Batch, Position]], n_towers: int, n: int) -> None:
        # Every rank walks the whole stream, so the position does not depend on their number.
        first = trainer.global_step + 1
        drawn = [list(islice(stream, n_towers)) for _ in range(n)]
        results, fault = trainer.steps([[batch for batch, _ in towers] for towers in drawn])
        for step, result, towers in zip(count(first), results, drawn, strict=False):
            self._run = replace(self._run, position=towers[-1][1])
            if self._ranks.rank == 0:
                tokens = sum(int(batch.lengths.sum()) for batch, _ in towers)
                self._monitor.after_step(step, result, tokens, trainer.model)
        if fault:
            self._save(trainer)
            raise self._diverged(f"{fault}. Before it, {self._fault}" if self._fault else fault)

    def _save(self, trainer: Trainer) -> None:
        if trainer.global_step > self._saved_step:
            self._fault = self._ranks.from_first(lambda: self._saver.save(trainer.checkpoint(copy=False), self._run))
            self._saved_step = trainer.global_step

    def _diverged(self, fault: str) -> DivergedError:
        return DivergedError(f"training diverged: {fault}. {self._ranks.from_first(lambda: self._saver.way_back())}")


def _steps_at_once(trainer: Trainer, options: TrainingOptions, last_step: int) -> int:
    """A GPU is given several, so that it never waits for the host. They end where the model is looked at."""
    step = trainer.global_step
    most = STEPS_AT_ONCE.get(trainer.model.device.type, 1)
    periods = options.print_every, options.test_every, options.save_every
    return min(most, last_step - step, *(period - step % period for period in periods))
