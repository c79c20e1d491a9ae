"""Whether a checkpoint's vocabulary is its own, judged on real text.

Both sides of a live check read the same vocabulary, so they agree on a wrong one too. Text shows it in
one of two ways. Its commonest words are listed as rare. Or they are not, and the model makes predictions
from their context as usual, but those are no more right for one context than for another.

Punctuation and suffixes are so common and so easy that they can speak against a vocabulary, but never for it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.corpus.store import Corpus
from polylm_torch.inference.passes import Query
from polylm_torch.inference.predictions import mean_lm_loss, token_probabilities
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.words import ALPHABETIC
from polylm_torch.training.batches import Batches
from polylm_torch.training.curriculum import Portion

LEAST_WORDS = 500  # known to the model; with fewer there is no verdict
N_COMMONEST = 9
MOST_RANK = 40  # other genres of English give a median rank of about 10
# What a model expects to gain from context, in nats, and the overlap of frequencies from which another domain is no
# excuse for gaining far less. A weak model is easily put off, and below the first it has barely been trained.
WEAK = (0.15, 0.8)
STRONG = (2.0, 0.5)
_SLOTS = 1000
_LOSS_BATCHES = 30


@dataclass(frozen=True)
class Gain:
    """How much a slot's own context raises the log probability of its token, over the contexts of other slots."""

    found: float
    error: float  # its standard error
    expected: float  # if tokens followed the model's own predictions

    def falls_short(self, frequency_overlap: float) -> bool:
        is_due = any(self.expected >= gain and frequency_overlap >= overlap for gain, overlap in (WEAK, STRONG))
        return is_due and self.found + 3 * self.error < self.expected / 3


@dataclass(frozen=True)
class CorpusFit:
    lm_loss: float
    unigram_loss: float  # by the corpus's own frequencies
    known_words: int
    commonest_rank: float  # the median rank, by the vocabulary's counts, of the corpus's commonest words
    frequency_overlap: float  # of the corpus's frequencies and the vocabulary's, from 0 to 1
    on_words: Gain
    on_tokens: Gain

    @property
    def predicts_well(self) -> bool:
        gain = self.on_words
        enough = self.known_words >= LEAST_WORDS and gain.expected >= WEAK[0]
        return enough and gain.found - 3 * gain.error > gain.expected / 2

    @property
    def objection(self) -> str | None:
        if self.known_words < LEAST_WORDS or self.predicts_well:
            return None
        if self.commonest_rank > MOST_RANK:
            return f"its commonest words are rare in the vocabulary (median rank {self.commonest_rank:,.0f})"
        for gain in self.on_words, self.on_tokens:
            if gain.falls_short(self.frequency_overlap):
                return (
                    f"its words are about as frequent as the vocabulary says, yet context gains the model "
                    f"{gain.found:.2f} nats on them where it expects {gain.expected:.2f}"
                )
        return None


def measure_fit(checkpoint: Checkpoint, corpus: Corpus, seed: int) -> CorpusFit:
    vocabulary = checkpoint.model.vocabulary
    model = checkpoint.model
    stream = Batches(Portion(corpus), vocabulary, replace(checkpoint.training.options, batch_size=8), seed).stream()
    batches = [batch for batch, _ in islice(stream, _LOSS_BATCHES)]
    in_corpus = corpus.counts / corpus.counts.sum()
    listed = np.array(vocabulary.counts, float) / max(1, sum(vocabulary.counts))
    is_token = ~np.isin(np.arange(len(vocabulary)), vocabulary.special_ids)
    is_word = np.zeros(len(vocabulary), bool)
    is_word[[token for token in model.word_ids if ALPHABETIC.fullmatch(vocabulary.tokens[token])]] = True
    commonest = np.argsort(-in_corpus * is_word, kind="stable")[:N_COMMONEST]
    ranks = [1 + np.sum(listed[is_word] > listed[token]) for token in commonest]
    return CorpusFit(
        mean_lm_loss(model, batches),
        -float(np.log(in_corpus[np.concatenate([batch.targets for batch in batches])]).mean()),
        int(corpus.counts[is_word].sum()),
        float(np.median(ranks)),
        float(np.minimum(in_corpus, listed).sum()),
        on_words=_gain(model, corpus, is_word, seed),
        on_tokens=_gain(model, corpus, is_token, seed),
    )


def _slots(corpus: Corpus, is_counted: np.ndarray, rng: np.random.Generator) -> Iterator[Query]:
    """From all over the corpus, each in its example."""
    places = np.unique(rng.integers(len(corpus.ids), size=20 * _SLOTS))
    for place in rng.permutation(places[is_counted[corpus.ids[places]]])[:_SLOTS]:
        example = np.searchsorted(corpus.bounds, place, "right") - 1
        start, end = corpus.bounds[example : example + 2]
        yield Query.of_token(corpus.ids[start:end].tolist(), int(place - start))


def _gain(model: SenseModel, corpus: Corpus, is_counted: np.ndarray, seed: int) -> Gain:
    """On the tokens that `is_counted` marks."""
    vocabulary = model.vocabulary
    queries = list(_slots(corpus, is_counted, np.random.default_rng([seed, 3])))
    if not queries:
        return Gain(math.nan, math.nan, math.nan)
    # Sums, because the probabilities of all tokens in all slots would take a gigabyte.
    sum_p = np.zeros(len(vocabulary))
    sum_log_p = np.zeros(len(vocabulary))
    sum_p_log_p = 0.0
    own = []
    words = [query.ids[query.slot.start] for query in queries]
    for word, p in zip(words, token_probabilities(model, queries), strict=True):
        p[~is_counted] = 0  # so that it gains nothing by knowing where such a token is due
        p = (p / p.sum()).clip(1e-30)
        log_p = np.log(p)
        sum_p += p
        sum_log_p += log_p
        sum_p_log_p += float(p @ log_p)
        own.append(log_p[word])
    n = len(queries)
    mean_log_p = sum_log_p / len(queries)
    gains = np.array(own) - mean_log_p[words]
    expected = (sum_p_log_p - sum_p @ mean_log_p) / n
    return Gain(float(gains.mean()), float(gains.std() / math.sqrt(n)), float(expected))
