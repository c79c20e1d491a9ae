"""How likely given words are in the empty slot of a sentence."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polylm_torch.inference.passes import Query
from polylm_torch.inference.predictions import token_probabilities
from polylm_torch.inference.windows import window
from polylm_torch.sense_model import SenseModel


class Filled(NamedTuple):
    """A sentence in three parts, with spaces between them."""

    before: str
    filler: str
    after: str


def log_probabilities(model: SenseModel, sentences: Sequence[Filled]) -> np.ndarray:
    """Of each filler, summed over its senses; NaN for one that the model does not know.

    One of several tokens gets a mask for each, and they are filled in from the left. Sentences that differ only in a
    filler of one token share their pass.
    """
    totals = np.zeros(len(sentences))
    asked: dict[Query, list[tuple[int, int]]] = defaultdict(list)  # the sentences, each with its token
    for index, sentence in enumerate(sentences):
        ids, slot = _tokens(model, sentence)
        if not slot or model.vocabulary.unknown_id in ids[slot.start : slot.stop]:
            totals[index] = np.nan
            continue
        for place in slot:
            hidden = (*ids[:place], *[model.vocabulary.mask_id] * (slot.stop - place), *ids[slot.stop :])
            kept = window(len(ids), place, model.config.max_seq_len)
            asked[Query.of_token(hidden[kept], place - kept.start)].append((index, ids[place]))
    for wanted, p in zip(asked.values(), token_probabilities(model, list(asked)), strict=True):
        for index, token in wanted:
            totals[index] += np.log(max(p[token], 1e-30))
    return totals


def _tokens(model: SenseModel, sentence: Filled) -> tuple[list[int], range]:
    """The sentence's ids, and where the filler is among them."""
    start = len(f"{sentence.before} ".lstrip())
    read = model.stream.read(" ".join(sentence).lstrip())
    words = read.words_touching(start, start + len(sentence.filler))
    bounds = [*read.starts, len(read.tokens)]
    return model.vocabulary.encode(read.tokens), range(bounds[words.start], bounds[words.stop])
