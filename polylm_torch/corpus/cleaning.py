"""Taking out of raw text what is not its words: markup, and the line breaks of wrapped text."""

import html
import re
from collections.abc import Iterator

from polylm_torch.corpus.edits import EditedText, Replacement
from polylm_torch.corpus.layouts import DIVIDERS, DOCUMENT_TAG
from polylm_torch.text.forms import is_in_wordnet, is_known

_MAY_BE_MARKUP = re.compile(r"[&@=<\x1b]")
# Each with the text that takes its place. They are those of WikiText, of WikiExtractor and of terminals.
_MARKUP = [
    (re.compile(r"\x1b\[[\d;]{0,20}m"), ""),
    (re.compile(r" @([-.,])@ "), r"\1"),
    (re.compile(r"&lt;/?[a-z]{2,20}(?: [a-z]{2,20}=[^&]{0,300}?)?/?&gt;"), " "),
]
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#x[\da-fA-F]{1,6});")
# These open with a character and then look behind it, which makes a search several times as fast.
_ITALICS = re.compile(r"_(?<!\w_)(?=\S)[^_]{1,300}(?<=\S)_(?!\w)")
_HYPHEN_AT_BREAK = re.compile(rf"([{DIVIDERS}])(?<=\w.)[^\S\n]*\n\s*(?=(\w+))")
_ODD_SPACE = re.compile(r"\s(?:\s+|(?<![ \n]))")
_WORD_BEFORE = re.compile(r"(?<!\w)\w{1,40}\Z")


def without_markup(edited: EditedText) -> EditedText:
    if not _MAY_BE_MARKUP.search(edited.text):
        return edited
    if DOCUMENT_TAG.fullmatch(edited.text):
        return edited.part(0, 0)
    for pattern, template in _MARKUP:
        edited = _substituted(edited, pattern, template)
    edited = stripped(edited)
    if edited.text.startswith("= ") and edited.text.endswith(" ="):  # a heading
        edited = stripped(edited, "= ")
    entities = _ENTITY.finditer(edited.text)
    return edited.with_replacements((*match.span(), html.unescape(match[0])) for match in entities)


def unwrapped(edited: EditedText, language: str) -> EditedText:
    """With the words that line breaks divide joined up, no marks for italics, and single spaces."""
    edited = edited.with_replacements(_joins(edited.text, language))
    marks = (offset for match in _ITALICS.finditer(edited.text) for offset in (match.start(), match.end() - 1))
    edited = edited.with_replacements((offset, offset + 1, "") for offset in marks)
    one_line = edited.text.replace("\n", " ")
    has_plain_spaces = one_line.isprintable() and "  " not in one_line
    return edited if has_plain_spaces else _substituted(edited, _ODD_SPACE, " ")


def stripped(edited: EditedText, characters: str | None = None) -> EditedText:
    start = len(edited.text) - len(edited.text.lstrip(characters))
    return edited.part(start, len(edited.text.rstrip(characters)))


def _substituted(edited: EditedText, pattern: re.Pattern[str], template: str) -> EditedText:
    return edited.with_replacements((*match.span(), match.expand(template)) for match in pattern.finditer(edited.text))


def _joins(text: str, language: str) -> Iterator[Replacement]:
    """The hyphen goes too if the halves are one word, and stays in `well-known`."""
    for match in _HYPHEN_AT_BREAK.finditer(text):
        hyphen, after = match.groups()
        if before := _WORD_BEFORE.search(text, max(0, match.start() - 40), match.start()):
            is_one_word = is_known(before[0] + after, language) and not is_in_wordnet(f"{before[0]}-{after}".lower())
            keeps_hyphen = hyphen == "-" and not is_one_word
            yield (match.end(1) if keeps_hyphen else match.start()), match.end(), ""
