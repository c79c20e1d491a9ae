"""Find the word that a user asks about in a sentence, and the window around it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple, TypeVar

import regex

from polylm_torch.errors import InputError
from polylm_torch.text.streams.base import Sentence, TokenStream
from polylm_torch.text.streams.pieces import ATTACHED
from polylm_torch.text.tokeniser import TOKEN_MAP, Token
from polylm_torch.text.words import is_inside_word

T = TypeVar("T")
Text = str | Sequence[str]  # a raw sentence, or prepared tokens
Focus = str | int | tuple[int, int]  # the word as it appears, a token's index, or a character span


class Place(NamedTuple):
    """A word among the tokens of a text."""

    tokens: Sequence[str]
    focus: int  # its first token
    form: str  # as the text has it
    n_pieces: int = 1  # the tokens that spell it. An inflection's suffix is not one of them.


def locate(text: Text, focus: Focus, stream: TokenStream) -> Place:
    if isinstance(text, str):
        sentence = stream.read(text)
        return place_of(text, sentence, find_words(text, sentence.words, focus, stream), stream)
    if isinstance(focus, str):
        matches = [index for index, token in enumerate(text) if token.lower() == focus.lower()]
        return _among_tokens(text, _only(matches, focus, f"its index, one of {matches}"), stream)
    if not isinstance(focus, Integral) or not 0 <= int(focus) < len(text):
        raise InputError(f"in a list of {len(text)} tokens the focus is an index below {len(text)}, not {focus!r}")
    return _among_tokens(text, int(focus), stream)


def place_of(text: str, sentence: Sentence, words: range, stream: TokenStream) -> Place:
    index, form = sentence.starts[words[0]], text[sentence.words[words[0]].start : sentence.words[words[-1]].end]
    end = sentence.starts[words.stop] if words.stop < len(sentence.starts) else len(sentence.tokens)
    return Place(sentence.tokens, index, form, end - index if stream.has_pieces else 1)


def words_at(words: Sequence[Token], start: int, end: int, stream: TokenStream) -> range:
    """The words that a character span stands for, or none.

    To a stream of pieces, several can be one: the parts of `well-known`, or a Chinese word's characters.
    """
    first = bisect_right(words, start, key=lambda word: word.end)
    touched = range(first, bisect_left(words, end, key=lambda word: word.start))
    if stream.has_pieces:
        return touched
    return touched[:1] if touched and (words[first].start, words[first].end) == (start, end) else range(0)


def find_words(text: str, words: Sequence[Token], focus: Focus, stream: TokenStream) -> range:
    if isinstance(focus, str):
        spans = _spans_of(text, words, focus.strip(), stream)
        focus = _only(spans, focus, f"its character span, one of {spans}")
    if not isinstance(focus, tuple | list) or len(focus) != 2 or not all(isinstance(x, Integral) for x in focus):
        raise InputError(f"in a raw sentence the focus is a word or a (start, end) character span, not {focus!r}")
    start, end = focus
    found = words_at(words, start, end, stream) if 0 <= start < end <= len(text) else range(0)
    if not found or (stream.has_pieces and not _is_whole_word(text, start, end)):
        touched = {word.text: (word.start, word.end) for word in words if word.start < end and start < word.end}
        raise InputError(f"the span {(start, end)} is not one token of the sentence; it overlaps {touched or 'none'}")
    return found


def window(n_tokens: int, focus: int, max_seq_len: int) -> slice:
    """The tokens around `focus` that fit between <S> and </S>. What one side cannot use, the other gets."""
    room = max_seq_len - 2
    start = max(0, min(focus - room // 2, n_tokens - room))
    return slice(start, min(n_tokens, start + room))


def shared_window(n_tokens: int, focus: int, max_seq_len: int) -> slice:
    """The same window for all the tokens of its middle half, so that one pass serves them."""
    step = max(1, (max_seq_len - 2) // 2)
    return window(n_tokens, focus // step * step + step // 2, max_seq_len)


def _spans_of(text: str, words: Sequence[Token], word: str, stream: TokenStream) -> list[tuple[int, int]]:
    if stream.has_pieces:
        spans = (match.span() for match in regex.finditer(regex.escape(word), text, regex.IGNORECASE))
        return [span for span in spans if word and _is_whole_word(text, *span)]
    asked = TOKEN_MAP.get(word, word).lower()
    matches = [(other.start, other.end) for other in words if other.text.lower() == asked and other.end > other.start]
    if not matches and len(parts := stream.split(word)) > 1:
        raise InputError(f"{word!r} is several tokens, {[part.text for part in parts]}; ask about one")
    return matches


def _is_whole_word(text: str, start: int, end: int) -> bool:
    return not (is_inside_word(text, start) or is_inside_word(text, end) or any(map(str.isspace, text[start:end])))


def _among_tokens(tokens: Sequence[str], index: int, stream: TokenStream) -> Place:
    form, end = tokens[index], index + 1
    while stream.has_pieces and end < len(tokens) and stream.is_suffix(tokens[end]):
        longer = form + tokens[end].removeprefix(ATTACHED)
        if not is_inside_word(longer, len(form)):
            break
        form, end = longer, end + 1
    return Place(tokens, index, form.removeprefix(ATTACHED) if stream.has_pieces else form, end - index)


def _only(matches: list[T], word: str, remedy: str) -> T:
    if not matches:
        raise InputError(f"{word!r} is not in the sentence; give the word as it appears there")
    if len(matches) > 1:
        raise InputError(f"{word!r} is in the sentence more than once ({len(matches)} times); give {remedy}")
    return matches[0]
