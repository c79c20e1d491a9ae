"""Refuse text that plainly is not what a model reads. Training on it would undo the model."""

import logging
from pathlib import Path

from polylm_torch.corpus.counting import count_tokens
from polylm_torch.corpus.prepare import stream_of
from polylm_torch.corpus.store import Corpus
from polylm_torch.errors import InputError
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.streams import recognise

log = logging.getLogger(__name__)

# The share of unknown tokens that is too high: this much, and this much more than in the model's own corpus.
MOST_UNKNOWN = 0.3
MOST_MORE_UNKNOWN = 0.2
_LEAST_TOKENS = 100  # a few sentences can lack any inflection
_SAMPLE_TOKENS = 1_000_000


def describe_corpus(name: str, corpus: Corpus, model: SenseModel) -> None:
    unknown = f"{_unknown_share(corpus, model):.1%} {model.vocabulary.spelling.unknown}"
    split = f"; {corpus.split_lines:,} over-long lines were split" if corpus.split_lines else ""
    log.info("%s", f"{name}: {len(corpus.ids):,} tokens in {len(corpus):,} examples, {unknown}{split}")


def require_suitable(path: Path, corpus: Corpus, model: SenseModel, for_unknown_words: str) -> None:
    """`for_unknown_words` is the remedy for a text that has too many."""
    vocabulary = model.vocabulary
    stream = model.stream
    insist = "To use it as it is, give --allow_mismatch"
    prepare = "Give the raw text to --text, or make it with `polylm prepare --like MODEL`"
    if stream.has_pieces:
        prepare = "Give the raw text"
        for_unknown_words = "choose an encoder that knows its language"
    sample = count_tokens(path, vocabulary.spelling, _SAMPLE_TOKENS)
    found = recognise(sample)
    expected = recognise(vocabulary.counts_by_token)
    if found != expected and sample.total() >= _LEAST_TOKENS:
        raise InputError(
            f"{path} is {found.description}, but the model's text is {stream.description}. {prepare}. {insist}"
        )
    if (noted := stream_of(path)) and noted.language != stream.language and not stream.has_pieces:
        languages = f"the language {noted.language!r}, but the model's text as {stream.language!r}"
        raise InputError(f"{path} was prepared as {languages}. {prepare}. {insist}")
    if noted and noted.name == stream.name and noted != stream:
        log.warning("%s has other lemmas than the model for a few words, such as `hoped`. %s", path, prepare)
    share = _unknown_share(corpus, model)
    usual = vocabulary.counts[vocabulary.unknown_id] / max(1, sum(vocabulary.counts))
    if share > max(MOST_UNKNOWN, usual + MOST_MORE_UNKNOWN):
        raise InputError(
            f"{share:.0%} of {path} is {vocabulary.spelling.unknown} to the model, against {usual:.0%} of its own. "
            f"{prepare}, or {for_unknown_words}. {insist}"
        )


def _unknown_share(corpus: Corpus, model: SenseModel) -> float:
    return corpus.counts[model.vocabulary.unknown_id] / corpus.counts.sum()
