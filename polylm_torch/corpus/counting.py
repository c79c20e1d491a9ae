"""Counting the tokens of prepared text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from polylm_torch.errors import InputError
from polylm_torch.files import read_lines
from polylm_torch.text.vocabulary import ORIGINAL_SPELLING, Spelling

_PIECE = re.compile(r".{1,100000}\S*", re.DOTALL)


def pieces(line: str) -> Iterator[str]:
    """Cut a line at white space into pieces small enough to handle as lists of words."""
    return (match.group() for match in _PIECE.finditer(line))


def as_counted(tokens: Iterable[str], spelling: Spelling) -> Iterable[str]:
    """Where it lower-cases, the original does so to a special token too, which then counts as an ordinary one."""
    return map(str.lower, tokens) if spelling.lower_case else tokens


def count_tokens(corpus: Path, spelling: Spelling = ORIGINAL_SPELLING, about: int | None = None) -> Counter[str]:
    """In order of first appearance. With `about`, it stops once it has read that many."""
    counts: Counter[str] = Counter()
    total = 0
    for piece in (piece for _, line in read_lines(corpus) for piece in pieces(line)):
        tokens = piece.split()
        counts.update(as_counted(tokens, spelling))
        total += len(tokens)
        if about and total >= about:
            break
    if not counts:
        raise InputError(f"{corpus} holds no text")
    return counts
