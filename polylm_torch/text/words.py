"""Where words begin and end in raw text of any language."""

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_OF_EMOJI = r"\ufe00-\ufe0f\u20e3"  # these count as marks, as accents do
_FIRST_LETTER = rf"[[\p{{L}}\p{{Nd}}\p{{Nl}}]--[{_UNSPACED}]]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{Nd}}\p{{Nl}}\u00ad\u200c]--[{_UNSPACED}{_OF_EMOJI}]]"
_NOT = rf"(?i:n['’]t)(?!{_LETTER})"
_JOINED = regex.compile(rf"(?<={_LETTER}){_LETTER}|\p{{M}}", regex.V1)

WORD = regex.compile(rf"{_FIRST_LETTER}{_LETTER}*", regex.V1)  # of a script that has spaces between its words
# What a text is searched by: a number, a word, or any other single character. `won't` is `wo` and `n't`, not `won`.
UNIT = regex.compile(rf"\d+(?:[.,:]\d+)+|[A-Za-z]{{1,10}}(?={_NOT})|{_NOT}|{WORD.pattern}|\S\p{{M}}*", regex.V1)
UNSPACED = regex.compile(rf"[{_UNSPACED}]")
ALPHABETIC = regex.compile(r"\p{L}[\p{L}\p{M}]*")

SEGMENT_FIRST = "text without spaces must be segmented first, with a space between its words"

_SENTENCE_START = regex.compile(r"(?<=(?:^|[.!?:…])[\s\p{P}]{0,4})")


def is_inside_word(text: str, offset: int) -> bool:
    """Whether the character at `offset` continues the word before it."""
    return bool(_JOINED.match(text, offset))


def opens_sentence(text: str, offset: int) -> bool:
    """Whether a word at `offset` would have a capital in any case."""
    return bool(_SENTENCE_START.match(text, offset))
