"""Rules that come close to Stanford's PTBTokenizer with hyphen splitting, as the original runs it.

At each position the longest match of any rule wins. Repeats that could fail late are bounded, so
that time stays linear on any input.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

import regex as re

from polylm_torch.text.characters import blanked

TOKEN_MAP = {"``": '"', "''": '"', "--": "-", "/?": "?", "/.": ".", "-LRB-": "(", "-RRB-": ")"}

Span = tuple[int, int]  # the character offsets of a start and an end


class Token(NamedTuple):
    text: str
    start: int  # character offsets in the raw text
    end: int


def _any_of(words: str) -> str:
    return "(?i:" + "|".join(map(re.escape, sorted(words.split(), key=len, reverse=True))) + ")"


_LETTER = r"[\p{L}\p{M}\p{Nl}\u200c\u200d]"
_ALNUM = rf"(?:{_LETTER}|\d)"
_WORD = rf"{_LETTER}{_ALNUM}*"
_PREFIX = _any_of(
    "e a u x agro ante anti arch be bi bio co counter cross cyber de eco ex extra inter intra macro mega "
    "micro mini multi neo non over pan para peri post pre pro pseudo quasi re semi sub super tri ultra un "
    "uni vice"
)
_TITLE = _any_of(
    "mr mrs ms dr drs prof profs sen sens rep reps lt col gen gov adm rev maj sgt capt st ste ave pres hon "
    "mt ft vs cf dept blvd rd"
)
_MAY_END_SENTENCE = _any_of(
    "jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thurs fri calif conn fla mich va "
    "ariz tenn mo md inc co cos corp ltd plc bros jr sr ph.d ed.d esq etc al seq est ext sq"
)
_RULES = [
    re.compile(rule)
    for rule in (
        rf"{_WORD}(?:[.!?]{_WORD})*",
        rf"{_ALNUM}{{1,40}}(?:/{_ALNUM}+){{1,2}}",
        r"[A-Z]{1,40}(?:[&+][A-Z]+)+",
        r"[A-Z]{0,40}\$",
        rf"[oOdDlL]['’]{_LETTER}{{2,}}",
        rf"{_LETTER}{{1,40}}-(?:wise|fold)(?!{_LETTER})",
        rf"{_PREFIX}(?:-{_ALNUM}+)+",
        r"(?:[+-](?!\d{4}s))?(?:\d+(?:[.,:]\d+)*|(?:[.,:]\d+)+)",
        rf"\d+(?:st|nd|rd|th|s)(?!{_LETTER})",
        r"['’]\d0s",
        r"(?:\d{1,4}-)?\d{2,4}-\d{3,4}-\d{3,5}",
        r"(?:-\d+){2,}",
        rf"(?i:n['’]t|['’](?:n['’]|s|m|d|re|ve|ll|em))(?!{_LETTER})",
        r"(?:[A-Za-z]\.)+",
        _any_of("no nos fig figs pp ca art") + r"\.(?= ?\d)",
        rf"{_TITLE}\.",
        rf"{_MAY_END_SENTENCE}\.",
        r"(?:https?://|www\.)[^\s\"<>|()]*[^\s\"<>|().!?,;:'’”\]}-]",
        r"\w[\w.+-]{0,63}@[\w-]+(?:\.[\w-]+)+",
        rf"[@#]{_LETTER}\w*",
        r"</?[A-Za-z][\w:.-]{0,40}/?>",
        r"-[LR][RSC]B-",
        rf"[:;=]-?[()DPp](?!{_ALNUM})",
        r"``|''|<<|>>|\.{3,}|-+|\*+|_+|=+|[?!]+",
        r"\X",  # what a reader sees as one character, such as an emoji of several parts
    )
]
_BEFORE_NOT = re.compile(rf"{_LETTER}{{1,40}}?(?=(?i:n['’]t)(?!{_LETTER}))")
_SENTENCE_END = re.compile(rf"{_MAY_END_SENTENCE}\.")
_CONTRACTED = {"cannot", "gonna", "wanna", "gotta", "lemme", "gimme"}
_FRACTIONS = {"¼": "1/4", "½": "1/2", "¾": "3/4"}
_PLAIN_WORD = re.compile(
    rf"""([("]?)([A-Za-z]+(?!\.)|(?!(?:{_TITLE}|{_MAY_END_SENTENCE})\.)[A-Za-z]{{5,}})([)"]?)([,;:.]?)"""
)
_CHUNK = re.compile(r"([^\s\u200b\ufeff]+)(?=[\s\u200b\ufeff]*(.?))")
_DROPPED = re.compile("\u00ad|(?<=&)amp;")


def tokenise(text: str) -> list[Token]:
    """The tokens of one line, before the token map."""
    text = blanked(text)
    if not _DROPPED.search(text):
        return list(_scan(text))
    offsets = _surviving_offsets(text)
    return [
        Token(token, offsets[start], offsets[end - 1] + 1 if end > start else offsets[start])
        for token, start, end in _scan(_DROPPED.sub("", text))
    ]


def words_of(text: str) -> list[str]:
    """The same tokens with no offsets, which is several times faster."""
    chunks = _DROPPED.sub("", blanked(text)).replace("\u200b", " ").replace("\ufeff", " ").split()
    words: list[str] = []
    for chunk, following in zip_longest(chunks, chunks[1:], fillvalue=""):
        # Only a full stop can depend on what follows.
        words += _words_of_chunk(chunk, _context(following[:1]) if chunk.endswith(".") else " a")
    return words


def map_tokens(words: Sequence[str]) -> list[str]:
    return [TOKEN_MAP.get(word, word) for word in words]


def _surviving_offsets(text: str) -> list[int]:
    dropped = {offset for match in _DROPPED.finditer(text) for offset in range(*match.span())}
    return [offset for offset in range(len(text) + 1) if offset not in dropped]


def _scan(text: str) -> Iterator[Token]:
    for match in _CHUNK.finditer(text):
        chunk, following = match.groups()
        base = match.start()
        for token, start, end in _split_chunk(chunk, _context(following)):
            yield Token(token, base + start, base + end)


def _context(following: str) -> str:
    """All that the rules ask of the next word is the kind of its first character."""
    if following.isdigit():
        return " 0"
    return " A" if following.isupper() or not following else " a"


@lru_cache(maxsize=1 << 18)
def _words_of_chunk(chunk: str, context: str) -> tuple[str, ...]:
    return tuple(token.text for token in _split_chunk(chunk, context))


@lru_cache(maxsize=1 << 16)
def _split_chunk(chunk: str, context: str) -> tuple[Token, ...]:
    """The tokens of a run of characters with no space in it."""
    plain = _PLAIN_WORD.fullmatch(chunk)
    if plain and plain[2].lower() not in _CONTRACTED:  # most chunks, and no other rule can match in them
        return tuple(Token(plain[part], *plain.span(part)) for part in (1, 2, 3, 4) if plain[part])
    text = chunk + context
    start = 0
    tokens = []
    while start < len(chunk):
        if negated := _BEFORE_NOT.match(text, start):
            end = negated.end()
        else:
            longest = max(match.end() for rule in _RULES if (match := rule.match(text, start)))
            end = min(len(chunk), longest)
        token = text[start:end]
        if token.lower() in _CONTRACTED:
            tokens += [Token(token[:3], start, start + 3), Token(token[3:], start + 3, end)]
        else:
            tokens.append(Token(_FRACTIONS.get(token, token), start, end))
        if text[end : end + 2] == " A" and _SENTENCE_END.fullmatch(token):
            tokens.append(Token(".", end, end))
        start = end
    return tuple(tokens)
