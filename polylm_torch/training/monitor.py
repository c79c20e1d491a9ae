"""What a person sees of a run: the model before it, and progress, held-out loss and senses during it."""

import logging
import time
from statistics import fmean

from tqdm import tqdm

from polylm_torch.corpus.store import Corpus
from polylm_torch.inference.senses import senses_of
from polylm_torch.model.devices import choose_precision, has_fast_bfloat16
from polylm_torch.model.usage import COLLAPSED, sense_usage
from polylm_torch.ranks import Ranks
from polylm_torch.sense_model import SenseModel
from polylm_torch.training.held_out import choose_held_out
from polylm_torch.training.job import Job
from polylm_torch.training.metrics import Metrics
from polylm_torch.training.plan import RunState
from polylm_torch.training.step import StepResult

log = logging.getLogger(__name__)


class Monitor:
    def __init__(self, job: Job, start: RunState, corpus: Corpus, ranks: Ranks) -> None:
        checkpoint, run = start
        step = checkpoint.training.global_step
        first = run.first_step
        self._options = checkpoint.training.options
        self._last_step = run.last_step
        self._held_out = choose_held_out(job, checkpoint, run, corpus)
        _introduce(start, ranks)
        self.held_out_before = before = run.held_out_before
        if run.is_continued and self._held_out and (not before or before.batches != self._held_out.digest):
            model = checkpoint.model.on(ranks.device, choose_precision(run.precision))
            self.held_out_before = before = self._held_out.score(model, step)
            log.info("%s", f"step {step:,}  {self._held_out.name} lm_loss {before.loss:.4f}")
        self._metrics = Metrics(job.model_dir, step)
        self._bar = tqdm(initial=step - first, total=self._last_step - first, unit="step", disable=None)
        self._begin_interval()

    def close(self) -> None:
        self._bar.close()

    def after_step(self, step: int, result: StepResult, tokens: int, model: SenseModel) -> None:
        self._results.append(result)
        self._tokens += tokens
        seconds = time.perf_counter() - self._since
        self._bar.set_postfix_str(
            f"lm_loss {result.lm_loss:.3f}, {self._tokens / seconds:,.0f} tokens/s", refresh=False
        )
        self._bar.update()
        testing = step % self._options.test_every == 0 or step == self._last_step
        if not testing and step % self._options.print_every:
            return
        figures = {
            name: fmean(values) for name, values in zip(result._fields, zip(*self._results, strict=True), strict=True)
        }
        figures |= {"lr": result.lr, "dl_r": result.dl_r, "ml_coeff": result.ml_coeff}
        figures["tokens_per_second"] = self._tokens / seconds
        if self._bar.disable:
            left = tqdm.format_interval((self._last_step - step) * seconds / len(self._results))
            log.info(
                "%s",
                f"step {step:,}/{self._last_step:,}  loss {figures['loss']:.4f}  lm_loss {figures['lm_loss']:.4f}  "
                f"rate {result.lr:.2e}  {figures['tokens_per_second']:,.0f} tokens/s  {left} left",
            )
        if testing:
            figures |= self._test(step, model)
        self._metrics.write(step, figures)
        self._begin_interval()

    def _begin_interval(self) -> None:
        self._results: list[StepResult] = []
        self._tokens = 0
        self._since = time.perf_counter()

    def _test(self, step: int, model: SenseModel) -> dict[str, float]:
        figures = {}
        if self._held_out:
            name = self._held_out.name
            loss = self._held_out.score(model, step).loss
            before = self.held_out_before
            figures["valid_lm_loss"] = loss
            if before and step == self._last_step:
                log.info("%s", f"{name} lm_loss: {before.loss:.4f} before (step {before.step:,}), {loss:.4f} after")
            else:
                log.info("%s", f"step {step:,}  {name} lm_loss {loss:.4f}")
        for word in self._options.test_words.split():
            if word not in model.vocabulary:
                log.warning("the test word %r is not in the vocabulary", word)
                continue
            for sense in senses_of(model, [model.vocabulary.id(word)])[0]:
                log.info("  %s", sense.describe())
        if (usage := sense_usage(model.network)).words:
            figures["senses_in_use"] = usage.in_use
            log.info("%s", f"step {step:,}  senses in use: {usage}")
            if usage.collapsed:
                log.warning(COLLAPSED)
        return figures


def _introduce(start: RunState, ranks: Ranks) -> None:
    model = start.checkpoint.model
    state = start.checkpoint.training
    precision = start.run.precision
    log.info(
        "%s",
        f"model: {model.config.kind}, {model.n_parameters:,} parameters, {len(model.vocabulary):,} tokens, "
        f"{sum(model.vocabulary.n_senses):,} senses; {state.towers} x {state.options.batch_size} rows a step; "
        f"{precision} on {ranks.device}" + (f", {ranks.size} ranks" if ranks.size > 1 else ""),
    )
    if precision == "bfloat16" and not has_fast_bfloat16(ranks.device):
        log.warning("this device has no bfloat16 instructions that we know of: float32 may be faster")
