"""Where words stand in raw text of any language."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from polylm_torch.text.forms import readings_of
from polylm_torch.text.tagger import tag

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\u00ad\u200c]--[{_UNSPACED}]]"
_JOINED = regex.compile(rf"(?<={_LETTER}){_LETTER}|\p{{M}}", regex.V1)
_NEGATED = rf"{_LETTER}{{1,10}}(?i:n['’]t)(?!{_LETTER})"  # `won't` is no form of `win`
_WORD_OR_MARK = regex.compile(r"\w+|\S")

WORD = regex.compile(rf"{_LETTER}+", regex.V1)  # of a script that has spaces between its words
UNSPACED = regex.compile(rf"[{_UNSPACED}]")
ALPHABETIC = regex.compile(r"\p{L}[\p{L}\p{M}]*")

SEGMENT_FIRST = "text without spaces must be segmented first, with a space between its words"


def is_inside_word(text: str, offset: int) -> bool:
    """Whether the character at `offset` continues the word before it."""
    return bool(_JOINED.match(text, offset))


class Mention(NamedTuple):
    word: str
    start: int
    end: int


class Finder:
    """Finds some words in raw text, in any inflection."""

    def __init__(self, words: Collection[str], language: str, ignore_case: bool = False) -> None:
        self._fold = str.lower if ignore_case else str
        self._words, self._language = {self._fold(word): word for word in words}, language
        # A word with a hyphen, or in a script without spaces, can only be searched for as it is spelled.
        spelled = sorted((word for word in words if not WORD.fullmatch(word)), key=len, reverse=True)
        self._pattern = regex.compile("|".join([*map(_as_spelled, spelled), _NEGATED, WORD.pattern]), regex.V1)
        self._words_of = lru_cache(maxsize=1 << 18)(self._look_up)

    def is_any_in(self, text: str) -> bool:
        return any(map(self._words_of, self._pattern.findall(text)))

    def find(self, text: str) -> Iterator[Mention]:
        """One place can be two words' mention, as `meeting` is of `meeting` and `meet`. The form itself comes first."""
        for match in self._pattern.finditer(text):
            if readings := self._words_of(match[0]):
                yield from (Mention(word, *match.span()) for word in _fitting(readings, text, *match.span()))

    def _look_up(self, form: str) -> tuple[tuple[str, str], ...]:
        readings = {self._fold(name): tags for name, tags in readings_of(form, self._language)}
        return tuple((self._words[name], tags) for name, tags in readings.items() if name in self._words)


def names_at(text: str, start: int, end: int, language: str) -> list[str]:
    """The words that a span of a text can be, the most specific first."""
    return _fitting(readings_of(text[start:end], language), text, start, end)


def _fitting(readings: Sequence[tuple[str, str]], text: str, start: int, end: int) -> list[str]:
    label = ""
    if any(tags for _, tags in readings):
        before = _WORD_OR_MARK.findall(text, max(0, start - 50), start)[-4:]
        after = _WORD_OR_MARK.findall(text, end, end + 30)[:2]
        label = tag([*before, text[start:end], *after])[len(before)]
    return [name for name, tags in readings if not tags or regex.match(tags, label)]


def _as_spelled(word: str) -> str:
    spelling = regex.escape(word).replace("'", "['’]")
    before, after = (bool(WORD.match(edge)) for edge in (word[0], word[-1]))
    return f"(?<!{_LETTER})" * before + f"(?i:{spelling})" + f"(?!{_LETTER})" * after
