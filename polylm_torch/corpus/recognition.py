"""Which layout a file has, by its ending and its first lines. One that cannot be read is refused as what it is."""

import re
from collections.abc import Sequence
from pathlib import Path

from polylm_torch.corpus.layouts import CONLLU_WORD, DOCUMENT_TAG, NUMBERED_LINE, STRUCTURE_TAG, TIMES, is_wrapped
from polylm_torch.corpus.tables import SEPARATORS
from polylm_torch.errors import InputError
from polylm_torch.files import ending_of

_BY_ENDING = {
    **dict.fromkeys([".conllu", ".conllup", ".cupt"], "conllu"),
    **dict.fromkeys([".vert", ".vrt"], "vertical"),
    **dict.fromkeys([".srt", ".vtt", ".sbv"], "subtitles"),
}
_TABLE_ENDINGS = ".csv", ".tsv"
_MARKUP_ENDINGS = ".xml", ".html", ".htm", ".xhtml", ".tei", ".sgml", ".sgm"

_SAVE_AS_TEXT = "save its text as plain text, CSV or JSON Lines"
_BY_SIGNATURE = {
    "a PDF file": re.compile("%PDF-"),
    "an RTF file": re.compile(r"\{\\rtf"),
    "SubStation subtitles": re.compile(r"\[Script Info\]"),
    "a CHAT transcript": re.compile(r"@UTF8\s+@"),
    "HTML or XML": re.compile(r"<(?:\?xml|!doctype|!--|html|head|body|tei)\b|<[\w:]+\s[^>]*xmlns", re.IGNORECASE),
    "JSON that is not JSON Lines, with one object on each line": re.compile(
        r"""(?:\[\s*)?\{\s*"[^"]*"\s*:|\[\s*"(?:[^"\\]|\\.)*"\s*,\s*\""""
    ),
}
_OPENING_TAG = re.compile(r"<[a-zA-Z][\w:.-]*(?:\s[^<>]*)?>")
_CLOSING_TAG = re.compile(r"</[a-zA-Z][\w:.-]*>")
_TOKEN_LINE = re.compile(r"[^\t ]{1,40}(?:\t[^\t]{0,60})+")
_MOST_JUDGED = 50  # lines


def recognise_layout(path: Path | None, head: Sequence[str], text_field: str) -> str:
    filled = [line for line in head if line.strip()]
    if not filled:
        return "lines"
    layout = _BY_ENDING.get(ending_of(path)) or _by_signature(filled, text_field)
    if layout:
        return layout
    _refuse_what_is_no_text(path, filled)
    if ending_of(path) in _TABLE_ENDINGS or _has_even_columns(filled[:_MOST_JUDGED]):
        return "table"  # whose reader says that the text's column is missing
    return "wrapped" if is_wrapped(head) else "lines"


def _by_signature(filled: Sequence[str], text_field: str) -> str | None:
    first = filled[:_MOST_JUDGED]
    if _is_vertical(filled):
        return "vertical"
    if DOCUMENT_TAG.fullmatch(filled[0]):
        return "lines"
    # The second is for records below a comment.
    if _is_json_object(filled[0]) or 2 * sum(map(_is_json_object, first)) >= len(first):
        return "jsonl"
    after_comments = next((line for line in filled if not line.startswith("#")), "")
    if filled[0].startswith("# global.columns") or CONLLU_WORD.fullmatch(after_comments):
        return "conllu"
    if filled[0].startswith("WEBVTT") or any(map(TIMES.match, filled[:10])):
        return "subtitles"
    if any(_is_header(line, text_field) for line in filled[:3]):  # which a title can stand above
        return "table"
    numbered = [line for line in first if NUMBERED_LINE.match(line) and line.strip().count("\t") == 1]
    if len(numbered) > 0.7 * len(first) and any(" " in line or len(line) > 25 for line in numbered):
        return "documents"
    return None


def _refuse_what_is_no_text(path: Path | None, filled: Sequence[str]) -> None:
    start = "\n".join(filled[:_MOST_JUDGED]).lstrip()[:10_000]
    kind = next((kind for kind, signature in _BY_SIGNATURE.items() if signature.match(start)), None)
    remedy = _SAVE_AS_TEXT
    has_tags = _OPENING_TAG.match(start) and any(map(_CLOSING_TAG.search, filled))
    if not kind and (ending_of(path) in _MARKUP_ENDINGS or has_tags):
        kind = "HTML or XML"
    elif not kind and ending_of(path) == ".json":
        kind = "JSON that is not JSON Lines"
    elif not kind and _has_a_word_a_line(path, filled):
        kind = "a list of tagged words, such as CoNLL or the wlp files of COHA and COCA"
        remedy = "use the corpus's edition in plain text"
    if kind:
        raise InputError(
            f"{path or 'standard input'} is {kind}, not running text. Leave it out, or {remedy}. "
            "--text_format lines reads every file as it is"
        )


def _is_json_object(line: str) -> bool:
    """Or the start of one, so that a first record that is broken is reported."""
    return bool(re.match(r"""\s*\{\s*"[^"]*"\s*:""", line))


def _is_header(line: str, text_field: str) -> bool:
    """With no space beside the name, which prose would have."""
    for separator in SEPARATORS:
        names = [name.strip('"').lower() for name in line.rstrip().split(separator)]
        if len(names) > 1 and text_field.lower() in names and all(len(name.split()) < 5 for name in names):
            return separator != "\t" or len(set(names)) == len(names)  # a tagged word has its lemma beside it
    return False


def _is_vertical(filled: Sequence[str]) -> bool:
    if not STRUCTURE_TAG.fullmatch(filled[0].strip()):
        return False
    others = [line.strip() for line in filled if not STRUCTURE_TAG.fullmatch(line.strip())]
    has_sentences = any(line.strip() == "</s>" for line in filled)
    n_tokens = sum(bool(_TOKEN_LINE.fullmatch(x)) or (has_sentences and " " not in x) for x in others)
    return n_tokens > 0.8 * len(others)


def _has_a_word_a_line(path: Path | None, filled: Sequence[str]) -> bool:
    if ending_of(path) == ".conll" or filled[0].startswith("-DOCSTART-"):
        return True
    n_tokens = sum(bool(_TOKEN_LINE.fullmatch(line)) and line.count(" ") < 2 for line in filled)
    return len(filled) >= 3 and n_tokens > 0.8 * len(filled) and ending_of(path) not in _TABLE_ENDINGS


def _has_even_columns(lines: Sequence[str]) -> bool:
    tabs = {line.strip().count("\t") for line in lines}
    return len(lines) >= 3 and len(tabs) == 1 and tabs != {0}
