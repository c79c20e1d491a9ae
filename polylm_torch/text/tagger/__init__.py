"""Part-of-speech tags for English.

The weights are Matthew Honnibal's `trontagger-0.1.0`, from textblob-aptagger 0.2.0, under the LICENSE beside them.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polylm_torch.text.tagger.perceptron import Perceptron


def tag(words: Sequence[str], doubted: int | None = None) -> list[str]:
    """A Penn Treebank tag for each word.

    Common words have one tag, whatever their context. That of the word at the index `doubted` has only a head start.
    """
    return _perceptron().tag(words, doubted)


@cache
def _perceptron() -> Perceptron:
    from polylm_torch.text.tagger import perceptron  # not before it is needed, since it imports NumPy

    return perceptron.Perceptron(perceptron.read_weights())
