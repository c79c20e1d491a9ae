"""One spelling for text that looks the same, whichever program saved it."""

import re
import unicodedata

import regex

CURLY_APOSTROPHES = "’‘"

_OLD_TYPE = {ord(letter): unicodedata.normalize("NFKC", letter) for letter in "ﬀﬁﬂﬃﬄﬅﬆĲĳſ"}  # ligatures and the long s
_SPELLINGS = _OLD_TYPE | {ord(mark): "'" for mark in CURLY_APOSTROPHES} | {0xAD: ""}
# Control characters but the tab and the line feed, and halves of surrogate pairs.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def canonical(token: str) -> str:
    """With accents composed, ligatures and ſ spelled as usual, apostrophes straight and no soft hyphen."""
    return token if token.isascii() else unicodedata.normalize("NFC", token.translate(_SPELLINGS)) or token


def lower_case(text: str, language: str) -> str:
    """By the language's own rules: in Turkish, I is the capital of ı, and İ that of i."""
    if language in ("tr", "az"):
        text = text.replace("İ", "i").replace("I", "ı")
    return text.lower()


def blanked(text: str) -> str:
    """With a space for each unprintable character, so that offsets stay as they are."""
    return _UNPRINTABLE.sub(" ", text)


def canonical_with_offsets(text: str, kept: str = "") -> tuple[str, list[tuple[int, int]] | None]:
    """A whole text made canonical, and the span of it that each character comes from: None if that is the same.

    The curly apostrophes that are in `kept` stay as they are.
    """
    text = blanked(text)
    if text.isascii():
        return text, None
    if _straightened(text, kept="") == canonical(text):
        return _straightened(text, kept), None
    parts = []
    places = []
    for character in regex.finditer(r"\X\u00ad*", text):
        part = character[0] if character[0] in kept else canonical(character[0])
        parts.append(part)
        places += [character.span()] * len(part)
    places.append((len(text), len(text)))
    return "".join(parts), places


def _straightened(text: str, kept: str) -> str:
    for mark in CURLY_APOSTROPHES:
        if mark not in kept:
            text = text.replace(mark, "'")
    return text
