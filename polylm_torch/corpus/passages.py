"""Passages of raw text: a sentence or a few, long enough to show a word's sense and short enough to read fast."""

from collections.abc import Iterator

import regex

SHORTEST, LONGEST = 110, 300  # characters, which a short paragraph can fall below

_SENTENCE_END = regex.compile(r"""[.!?…।؟]["”'’)\]»]*\s+(?=\P{Ll})|[。！？]""")
_SPACE = regex.compile(r"\s+")


def split_passages(paragraph: str) -> Iterator[str]:
    cuts = [0]
    for match in _SENTENCE_END.finditer(paragraph):
        if match.end() - cuts[-1] >= SHORTEST:
            cuts.append(match.end())
    if len(cuts) > 1 and len(paragraph) - cuts[-2] <= LONGEST and len(paragraph) - cuts[-1] < SHORTEST:
        cuts.pop()  # what is left is too short to stand alone
    for start, end in zip(cuts, [*cuts[1:], len(paragraph)], strict=True):
        yield from _in_equal_parts(paragraph[start:end].strip())


def _in_equal_parts(text: str) -> Iterator[str]:
    n_parts, start = -(-len(text) // LONGEST), 0
    for part in range(1, n_parts + 1):
        end = len(text) * part // n_parts
        space = _SPACE.search(text, end, end + SHORTEST)
        end = space.end() if space else end
        yield text[start:end].strip()
        start = end
