"""Find the word that a user asks about in a sentence, and the window around it."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple, TypeVar

from polylm_torch.errors import InputError
from polylm_torch.text.characters import canonical
from polylm_torch.text.forms import is_form_of
from polylm_torch.text.streams.base import Sentence, TokenStream, Word
from polylm_torch.text.streams.pieces import ATTACHED
from polylm_torch.text.tokeniser import TOKEN_MAP, Token
from polylm_torch.text.words import UNSPACED, WORD, Finder, is_inside_word, names_at

T = TypeVar("T")
Text = str | Sequence[str]  # a raw sentence, or prepared tokens
Focus = str | int | tuple[int, int]  # the word as it appears or its lemma, a token's index, or a character span
Span = tuple[int, int]


class Place(NamedTuple):
    """A word among the tokens of a text."""

    tokens: Sequence[str]
    focus: int  # its first token
    names: Sequence[str]  # the words that it can be, the likeliest first
    n_pieces: int = 1  # the tokens that spell it. An inflection's suffix is not one of them.


def locate(text: Text, focus: Focus, stream: TokenStream) -> Place:
    if isinstance(text, str):
        return _by_name(text, focus.strip(), stream) if isinstance(focus, str) else _by_span(text, focus, stream)
    if isinstance(focus, str):
        matches = [index for index, token in enumerate(text) if _folded(token) == _folded(focus)]
        return _among_tokens(text, _only(matches, focus, f"its index, one of {matches}"), stream)
    if not isinstance(focus, Integral) or not 0 <= int(focus) < len(text):
        raise InputError(f"in a list of {len(text)} tokens the focus is an index below {len(text)}, not {focus!r}")
    return _among_tokens(text, int(focus), stream)


def locate_all(text: Text, focus: Focus, stream: TokenStream) -> list[Place]:
    """A word that is named may occur several times, and in several inflections."""
    if not isinstance(focus, str):
        return [locate(text, focus, stream)]
    if isinstance(text, str):
        names = stream.names(focus.strip(), Word(focus.strip()))
        spans = spans_of(text, focus.strip(), stream, inflected=True)
        places = [_by_span(text, span, stream)._replace(names=names) for span in spans]
    else:
        places = [_among_tokens(text, i, stream) for i, token in enumerate(text) if _folded(token) == _folded(focus)]
    return places or [locate(text, focus, stream)]  # which says what is wrong


def place_of(text: str, sentence: Sentence, words: range, stream: TokenStream) -> Place:
    first, form = sentence.starts[words[0]], text[sentence.words[words[0]].start : sentence.words[words[-1]].end]
    end = sentence.starts[words.stop] if words.stop < len(sentence.starts) else len(sentence.tokens)
    word = Word(sentence.tokens[first], tuple(sentence.tokens[first + 1 : end]))
    return Place(sentence.tokens, first, stream.names(form, word), end - first if stream.has_pieces else 1)


def words_at(words: Sequence[Token], start: int, end: int, stream: TokenStream) -> range:
    """The words that a character span stands for, or none.

    To a stream of pieces, several can be one: the parts of `well-known`, or a Chinese word's characters.
    """
    touched = words_touching(words, start, end)
    if stream.has_pieces or not touched:
        return touched
    return touched[:1] if (words[touched[0]].start, words[touched[0]].end) == (start, end) else range(0)


def words_touching(words: Sequence[Token], start: int, end: int) -> range:
    return range(bisect_right(words, start, key=lambda x: x.end), bisect_left(words, end, key=lambda x: x.start))


def spans_of(text: str, word: str, stream: TokenStream, inflected: bool) -> list[Span]:
    """Where a word stands in a text: as it is spelled, or in any inflection."""
    if UNSPACED.search(word) or (stream.has_pieces and not WORD.fullmatch(word)):
        return [(start, end) for _, start, end in Finder([word], stream.language, ignore_case=True).find(text)]
    asked = _folded(TOKEN_MAP.get(word, word))
    return [
        (start, end)
        for form, start, end in stream.split(text)
        if end > start and (_folded(form) == asked or (inflected and is_form_of(form, word, stream.language)))
    ]


def window(n_tokens: int, focus: int, max_seq_len: int) -> slice:
    """The tokens around `focus` that fit between <S> and </S>. What one side cannot use, the other gets."""
    room = max_seq_len - 2
    start = max(0, min(focus - room // 2, n_tokens - room))
    return slice(start, min(n_tokens, start + room))


def shared_window(n_tokens: int, focus: int, max_seq_len: int, middle: float) -> slice:
    """The same window for all the tokens in that share of it, so that one pass serves them."""
    step = max(1, int((max_seq_len - 2) * middle))
    return window(n_tokens, focus // step * step + step // 2, max_seq_len)


def _by_name(text: str, word: str, stream: TokenStream) -> Place:
    if len(word.split()) != 1:
        raise InputError(f"{word!r} is several tokens, or none; ask about one word")
    as_spelled = spans_of(text, word, stream, inflected=False)
    spans = as_spelled or spans_of(text, word, stream, inflected=True)
    if not spans and not stream.has_pieces and len(parts := stream.split(word)) > 1:
        raise InputError(f"{word!r} is several tokens, {[part.text for part in parts]}; ask about one")
    place = _by_span(text, _only(spans, word, f"its character span, one of {spans}"), stream)
    if not as_spelled:
        return place._replace(names=stream.names(word, Word(word)))
    # One who asks about `left` may mean that very word, whatever the tagger says.
    return place._replace(names=tuple(dict.fromkeys([word, *place.names]))) if stream.has_pieces else place


def _by_span(text: str, span: object, stream: TokenStream) -> Place:
    if not isinstance(span, tuple | list) or len(span) != 2 or not all(isinstance(x, Integral) for x in span):
        raise InputError(f"in a raw sentence the focus is a word or a (start, end) character span, not {span!r}")
    start, end = span
    # Where a script has no spaces, the user's offsets are all that shows where a word ends.
    sentence = stream.read(text, cuts=span if UNSPACED.search(text[start:end]) else ())
    found = words_at(sentence.words, start, end, stream) if 0 <= start < end <= len(text) else range(0)
    if not found or (stream.has_pieces and not _is_whole_word(text, start, end)):
        touched = {x.text: (x.start, x.end) for x in sentence.words if x.start < end and start < x.end}
        raise InputError(f"the span {(start, end)} is not one token of the sentence; it overlaps {touched or 'none'}")
    place = place_of(text, sentence, found, stream)
    # A piece can reach past the span.
    return place._replace(names=names_at(text, start, end, stream.language)) if stream.has_pieces else place


def _is_whole_word(text: str, start: int, end: int) -> bool:
    return not (is_inside_word(text, start) or is_inside_word(text, end) or any(map(str.isspace, text[start:end])))


def _among_tokens(tokens: Sequence[str], index: int, stream: TokenStream) -> Place:
    if not stream.has_pieces:
        return Place(tokens, index, [tokens[index]])
    form, end = tokens[index].removeprefix(ATTACHED), index + 1
    while end < len(tokens) and stream.is_suffix(tokens[end]):
        longer = form + tokens[end].removeprefix(ATTACHED)
        if not is_inside_word(longer, len(form)):
            break
        form, end = longer, end + 1
    return Place(tokens, index, stream.names(form, Word(form)), end - index)


def _folded(word: str) -> str:
    return canonical(word).lower()


def _only(matches: list[T], word: str, remedy: str) -> T:
    if not matches:
        raise InputError(f"{word!r} is not in the sentence, in any inflection")
    if len(matches) > 1:
        raise InputError(
            f"{word!r} is in the sentence more than once ({len(matches)} times); give {remedy}, or each=True"
        )
    return matches[0]
