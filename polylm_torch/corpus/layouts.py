"""How a file of raw text is laid out, judged by its first lines."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from polylm_torch.errors import InputError

LAYOUTS = "lines", "wrapped", "jsonl", "conllu", "subtitles"
DOCUMENT_TAG = re.compile(r"\s*(<doc [^\n]*>|</doc>)\s*")  # of WikiExtractor
TIMES = re.compile(r"\s*[\d:]{4,9}[.,]\d{1,3} *--> *[\d:]{4,9}[.,]\d{1,3}")  # of a subtitle
ENDS_SENTENCE = re.compile(r"""[.!?:…。！？]["”'’)\]»_]*\s*$""")

_WIDEST_WRAP = 120
_CONLLU_WORD = re.compile(r"\d+(?:[-.]\d+)?(?:\t[^\t]*){9}")
_NOT_TEXT = {
    "a PDF file": re.compile("%PDF-"),
    "an RTF file": re.compile(r"\{\\rtf"),
    "HTML or XML": re.compile(r"<(?:\?xml|!doctype|html|head|body)\b", re.IGNORECASE),
    "JSON that is not JSON Lines, with one object on each line": re.compile(r"""\[\s*[{"]|[\[{]\s*$"""),
}


def recognise_layout(path: Path | None, head: Sequence[str]) -> str:
    """A file that is no running text is refused as what it is."""
    filled = [line for line in head if line.strip()][:50]
    if not filled or DOCUMENT_TAG.fullmatch(filled[0]):
        return "lines"
    if _is_json_object(filled[0]) or 2 * sum(map(_is_json_object, filled)) >= len(filled):  # as below a comment
        return "jsonl"
    if _CONLLU_WORD.fullmatch(next((line for line in filled if not line.startswith("#")), "")):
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


def _is_json_object(line: str) -> bool:
    """Or the start of one, so that a first record that is broken is reported."""
    return bool(re.match(r"""\s*\{\s*"[^"]*"\s*:""", line))


def _is_table(path: Path | None, lines: Sequence[str]) -> bool:
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]} if path else set()
    tabs = {line.strip().count("\t") for line in lines}
    return (len(lines) >= 3 and len(tabs) == 1 and tabs != {0}) or (
        bool(suffixes & {".csv", ".tsv"}) and bool(re.search(r"\w\"?[,;\t]\"?\w", lines[0]))
    )


def _is_wrapped(head: Sequence[str]) -> bool:
    """Lines break in the middle of sentences, and just where the next word would not have fitted.

    A list of sentences or titles has lines of all lengths.
    """
    lengths = sorted(len(line.rstrip()) for line in head if line.strip())
    width = lengths[len(lengths) * 19 // 20]
    breaks = [(line.rstrip(), following.split()[0]) for line, following in pairwise(head) if _both(line, following)]
    in_sentence = [(line, word) for line, word in breaks if not ENDS_SENTENCE.search(line)]
    full = [line for line, word in in_sentence if len(line) + 1 + len(word) >= 0.85 * width]
    has_sentences = any(ENDS_SENTENCE.search(line) for line in head)
    return has_sentences and 30 <= width <= _WIDEST_WRAP and len(full) > max(1, 0.45 * len(breaks))


def _both(line: str, following: str) -> bool:
    return bool(line.strip() and following.strip())
