"""How raw text is laid out in lines, and which of its lines belong together."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from polylm_torch.errors import InputError

LAYOUTS = "lines", "wrapped", "jsonl", "conllu", "subtitles"
DOCUMENT_TAG = re.compile(r"\s*(<doc [^\n]*>|</doc>)\s*")  # of WikiExtractor
TIMES = re.compile(r"\s*[\d:]{4,9}[.,]\d{1,3} *--> *[\d:]{4,9}[.,]\d{1,3}")  # of a subtitle
CONLLU_WORD = re.compile(r"\d+(?:[-.]\d+)?(?:\t[^\t]*){9}")
ENDS_SENTENCE = re.compile(r"""[.!?:…。！？]["”'’)\]»_]*\s*$""")

_WIDEST_WRAP = 120
_LONGEST_BLOCK = 200  # lines. A paragraph that goes on is cut at the next end of a sentence.
DIVIDERS = "-\u00ad¬⸗"  # of a word at a line's end. The last two come from scanned books.
_DIVIDED_WORD = re.compile(rf"[^\W\d_][{DIVIDERS}]$")
_NOT_TEXT = {
    "a PDF file": re.compile("%PDF-"),
    "an RTF file": re.compile(r"\{\\rtf"),
    "HTML or XML": re.compile(r"<(?:\?xml|!doctype|html|head|body)\b", re.IGNORECASE),
    "JSON that is not JSON Lines, with one object on each line": re.compile(r"""\[\s*[{"]|[\[{]\s*$"""),
}


class Line(NamedTuple):
    number: int
    text: str  # as the user has it; of a JSON record, its text field


def recognise_layout(path: Path | None, head: Sequence[str]) -> str:
    """By a file's first lines. One that is no running text is refused as what it is."""
    filled = [line for line in head if line.strip()][:50]
    if not filled or DOCUMENT_TAG.fullmatch(filled[0]):
        return "lines"
    if _is_json_object(filled[0]) or 2 * sum(map(_is_json_object, filled)) >= len(filled):  # as below a comment
        return "jsonl"
    if CONLLU_WORD.fullmatch(next((line for line in filled if not line.startswith("#")), "")):
        return "conllu"
    if any(map(TIMES.match, filled[:10])):
        return "subtitles"
    kind = next((kind for kind, start in _NOT_TEXT.items() if start.match(filled[0].lstrip())), None)
    if kind or _is_table(path, filled):
        raise InputError(
            f"{path or 'standard input'} is {kind or 'a table'}, not running text. Leave it out, or save its text as "
            "plain text or JSON Lines. --text_format lines reads every file as it is"
        )
    return "wrapped" if _is_wrapped(head) else "lines"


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
    return _subtitle_blocks(lines) if layout == "subtitles" else ([line] for line in lines)


def _wrapped_blocks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """A blank line is a block of its own. An indented line after a sentence also starts one."""
    block: list[Line] = []
    for line in lines:
        last = block[-1].text if block else ""
        is_indented = line.text[:1].isspace() and not last[:1].isspace()
        is_new = (is_indented or len(block) >= _LONGEST_BLOCK) and ENDS_SENTENCE.search(last)
        if block and (is_new or not line.text.strip() or not last.strip() or len(block) >= 10 * _LONGEST_BLOCK):
            yield block
            block = []
        block.append(line)
    if block:
        yield block


def _subtitle_blocks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """A sentence can run over several subtitles."""
    block: list[Line] = []
    for line in lines:
        ends_subtitle = block and not line.text.strip()
        last = re.sub("<[^<>]*>$", "", block[-1].text) if block else ""
        block.append(line)
        if ends_subtitle and (ENDS_SENTENCE.search(last) or len(block) >= _LONGEST_BLOCK):
            yield block
            block = []
    if block:
        yield block


def _is_json_object(line: str) -> bool:
    """Or the start of one, so that a first record that is broken is reported."""
    return bool(re.match(r"""\s*\{\s*"[^"]*"\s*:""", line))


def _is_table(path: Path | None, lines: Sequence[str]) -> bool:
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]} if path else set()
    tabs = {line.strip().count("\t") for line in lines}
    has_even_columns = len(lines) >= 3 and len(tabs) == 1 and tabs != {0}
    if has_even_columns:
        return True
    is_named_so = bool(suffixes & {".csv", ".tsv"})
    return is_named_so and bool(re.search(r"\w\"?[,;\t]\"?\w", lines[0]))


def _is_wrapped(head: Sequence[str]) -> bool:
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
