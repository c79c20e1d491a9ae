"""How raw text is laid out in lines, and which of its lines belong together."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

LAYOUTS = "lines", "wrapped", "documents", "table", "jsonl", "vertical", "conllu", "subtitles"
DOCUMENT_TAG = re.compile(r"\s*(<doc [^\n]*>|</doc>)\s*")  # of WikiExtractor
STRUCTURE_TAG = re.compile(r"</?(?P<name>[a-zA-Z][\w:.-]*)(?: [^\t]*)?/?>|<[?!][^\t]*>")  # of a vertical file
NUMBERED_LINE = re.compile(r"(\d{1,12})\t")  # as in the Leipzig corpora
_TIME = r"\d{1,3}:\d\d(?::\d\d)?[.,]\d{1,3}"
TIMES = re.compile(rf"\s*({_TIME})(?: *--> *|,)({_TIME})")  # of a subtitle
CONLLU_WORD = re.compile(r"\d+(?:[-.]\d+)?(?:\t[^\t]*){9}")
ENDS_SENTENCE = re.compile(r"""[.!?:…。！？]["”'’)\]»_]*\s*$""")

_WIDEST_WRAP = 120
LONGEST_BLOCK = 200  # lines. A paragraph that goes on is cut at the next end of a sentence.
DIVIDERS = "-\u00ad¬⸗"  # of a word at a line's end. The last two come from scanned books.
_DIVIDED_WORD = re.compile(rf"[^\W\d_][{DIVIDERS}]$")


class Line(NamedTuple):
    number: int
    text: str  # as the user has it; of a JSON record, its text field


def layout_of_string(lines: Sequence[str]) -> str:
    """A string holds one text, never a list of titles, so a line break within a sentence shows that it is wrapped."""
    breaks = _breaks(lines)
    n_in_sentence = sum(not ENDS_SENTENCE.search(line) for line, _ in breaks)
    is_narrow = all(len(line) <= _WIDEST_WRAP for line in lines)
    return "wrapped" if n_in_sentence > (0 if is_narrow else len(breaks) / 2) else "lines"


def in_blocks(lines: Iterable[Line], layout: str) -> Iterator[list[Line]]:
    """Every line, with the others of its paragraph."""
    if layout == "wrapped":
        return _wrapped_blocks(lines)
    return ([line] for line in lines)


def _wrapped_blocks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """A blank line is a block of its own. An indented line after a sentence also starts one."""
    block: list[Line] = []
    for line in lines:
        last = block[-1].text if block else ""
        is_indented = line.text[:1].isspace() and not last[:1].isspace()
        is_new = (is_indented or len(block) >= LONGEST_BLOCK) and ENDS_SENTENCE.search(last)
        if block and (is_new or not line.text.strip() or not last.strip() or len(block) >= 10 * LONGEST_BLOCK):
            yield block
            block = []
        block.append(line)
    if block:
        yield block


def is_wrapped(head: Sequence[str]) -> bool:
    """Lines break in the middle of sentences, and just where the next word would not have fitted.

    A list of sentences or titles has lines of all lengths.
    """
    lengths = sorted(len(line.rstrip()) for line in head if line.strip())
    width = lengths[len(lengths) * 19 // 20]
    breaks = _breaks(head)
    in_sentence = [(line, word) for line, word in breaks if not ENDS_SENTENCE.search(line)]
    full = [line for line, word in in_sentence if len(line) + 1 + len(word) >= 0.85 * width]
    divided = [line for line, word in in_sentence if _DIVIDED_WORD.search(line) and word[0].islower()]
    has_sentences = any(ENDS_SENTENCE.search(line) for line in head)
    if width <= _WIDEST_WRAP and len(divided) > 0.1 * len(breaks):
        return True
    return has_sentences and 30 <= width <= _WIDEST_WRAP and len(full) > max(1, 0.45 * len(breaks))


def _breaks(lines: Sequence[str]) -> list[tuple[str, str]]:
    """Each filled line that another follows, with that one's first word."""
    pairs = ((line.rstrip(), following.split(maxsplit=1)) for line, following in pairwise(lines))
    return [(line, words[0]) for line, words in pairs if line and words]
