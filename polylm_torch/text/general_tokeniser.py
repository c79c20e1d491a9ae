"""Tokens of any language but English: words, numbers and single signs."""

import regex

from polylm_torch.text.characters import blanked
from polylm_torch.text.tokeniser import Token

_WORD = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}\u00ad\u200c\u200d]*"
_ELIDING = {"ca", "fr", "it"}  # `l'eau` is two words, where Turkish `Ankara'da` is one


def _pattern(word: str) -> regex.Pattern[str]:
    address = r"(?:https?://|www\.)[^\s\"<>|()]*[\w/]"
    return regex.compile(rf"{address}|\d+(?:[.,:]\d+)+|{word}|\.{{3,}}|(?![\s\u200b\ufeff])\X")


_WITH_ELISION = _pattern(rf"(?i:aujourd['’]hui)|{_WORD}(?:['’](?=\p{{L}}))?")
_WITHOUT = _pattern(rf"{_WORD}(?:['’]{_WORD})*")


def tokenise(text: str, language: str) -> list[Token]:
    matches = (_WITH_ELISION if language in _ELIDING else _WITHOUT).finditer(blanked(text))
    return [Token("".join(match[0].split()), *match.span()) for match in matches]
