"""What a person sees of a run: the corpus before it, and progress, held-out loss and senses during it."""

import logging
import time
from statistics import fmean

from tqdm import tqdm

from polylm_torch.api import LoadedModel
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.inference import mean_lm_loss
from polylm_torch.model.batch import Batch
from polylm_torch.model.polylm import PolyLM
from polylm_torch.model.usage import COLLAPSED, sense_usage
from polylm_torch.text.vocabulary import UNK, Vocabulary
from polylm_torch.training.batches import Batches
from polylm_torch.training.corpus import Corpus, open_corpus
from polylm_torch.training.metrics import Metrics
from polylm_torch.training.request import Request
from polylm_torch.training.step import StepResult

log = logging.getLogger(__name__)

HELD_OUT_BATCHES = 50


def describe_corpus(name: str, corpus: Corpus, vocabulary: Vocabulary) -> None:
    unknown = corpus.counts[vocabulary.id(UNK)] / len(corpus.ids)
    split = f"; {corpus.split_lines:,} over-long lines were split" if corpus.split_lines else ""
    log.info("%s", f"{name}: {len(corpus.ids):,} tokens in {len(corpus):,} examples, {unknown:.1%} <UNK>{split}")
    if corpus.lemmatised != vocabulary.lemmatised:
        log.warning(
            "mismatch: the %s is %slemmatised, but the model's vocabulary is%s. Make it with `polylm prepare%s`.",
            *((name, "not ", "", "") if vocabulary.lemmatised else (name, "", " not", " --nolemmatize")),
        )


def held_out_batches(request: Request, checkpoint: Checkpoint) -> list[Batch]:
    """The same batches at every evaluation and in every run, whatever its seed."""
    if not request.valid_path:
        return []
    vocabulary = checkpoint.vocabulary
    corpus = open_corpus(request.valid_path, vocabulary, checkpoint.config.max_seq_len, request.cache / "held-out")
    describe_corpus("held-out text", corpus, vocabulary)
    return Batches(corpus, vocabulary, checkpoint.options, seed=0).pool(0)[:HELD_OUT_BATCHES]


class Monitor:
    def __init__(self, request: Request, checkpoint: Checkpoint) -> None:
        assert checkpoint.run
        self._options, self._last_step = checkpoint.options, checkpoint.run.last_step
        self._held_out = held_out_batches(request, checkpoint)
        self._metrics = Metrics(request.model_dir, checkpoint.global_step)
        first = checkpoint.run.first_step
        self._bar = tqdm(
            initial=checkpoint.global_step - first, total=self._last_step - first, unit="step", disable=None
        )
        self._begin_interval()

    def close(self) -> None:
        self._bar.close()

    def after_step(self, step: int, result: StepResult, tokens: int, model: PolyLM, vocabulary: Vocabulary) -> None:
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
            figures |= self._test(step, LoadedModel(model, vocabulary))
        self._metrics.write(step, figures)
        self._begin_interval()

    def _begin_interval(self) -> None:
        self._results: list[StepResult] = []
        self._tokens, self._since = 0, time.perf_counter()

    def _test(self, step: int, loaded: LoadedModel) -> dict[str, float]:
        model, figures = loaded.model, {}
        if self._held_out:
            figures["valid_lm_loss"] = mean_lm_loss(model, self._held_out)
            log.info("%s", f"step {step:,}  held-out lm_loss {figures['valid_lm_loss']:.4f}")
        for word in self._options.test_words.split():
            if word not in loaded:
                log.warning("the test word %r is not in the vocabulary", word)
                continue
            for sense in loaded.senses(word):
                log.info("  %s", sense.describe())
        if (usage := sense_usage(model)).words:
            figures["senses_in_use"] = usage.in_use
            log.info("%s", f"step {step:,}  senses in use: {usage}")
            if usage.collapsed:
                log.warning(COLLAPSED)
        return figures
