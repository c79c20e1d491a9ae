"""Find the word that a user asks about in a sentence, and the window around it."""

from collections.abc import Sequence
from numbers import Integral

from polylm_torch.errors import InputError
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.tokeniser import TOKEN_MAP, Token, tokenise

Text = str | Sequence[str]  # a raw sentence, or prepared tokens
Focus = str | int | tuple[int, int]  # the word as it appears, a token's index, or a character span


def locate(text: Text, focus: Focus, stream: TokenStream) -> tuple[Sequence[str], int]:
    """The token stream of a text, and the focus's index in it."""
    if isinstance(text, str):
        sentence = stream.read(text)
        return sentence.tokens, sentence.starts[find_word(sentence.words, focus)]
    if isinstance(focus, str):
        matches = [index for index, token in enumerate(text) if token.lower() == focus.lower()]
        return text, _only(matches, focus, f"its index, one of {matches}")
    if not isinstance(focus, Integral) or not 0 <= int(focus) < len(text):
        raise InputError(f"in a list of {len(text)} tokens the focus is an index below {len(text)}, not {focus!r}")
    return text, int(focus)


def find_word(words: Sequence[Token], focus: Focus) -> int:
    spans = [(word.start, word.end) for word in words]
    if isinstance(focus, str):
        asked = TOKEN_MAP.get(focus.strip(), focus.strip()).lower()
        matches = [index for index, word in enumerate(words) if word.text.lower() == asked]
        if not matches and len(parts := tokenise(focus)) > 1:
            raise InputError(f"{focus!r} is several tokens, {[part.text for part in parts]}; ask about one")
        return _only(matches, focus, f"its character span, one of {[spans[index] for index in matches]}")
    if not isinstance(focus, tuple | list) or len(focus) != 2:
        raise InputError(f"in a raw sentence the focus is a word or a (start, end) character span, not {focus!r}")
    start, end = focus
    if (start, end) not in spans:
        touched = {word.text: (word.start, word.end) for word in words if word.start < end and start < word.end}
        raise InputError(f"the span {(start, end)} is not one token of the sentence; it overlaps {touched or 'none'}")
    return spans.index((start, end))


def window(n_tokens: int, focus: int, max_seq_len: int) -> slice:
    """The tokens around `focus` that fit between <S> and </S>. What one side cannot use, the other gets."""
    room = max_seq_len - 2
    start = max(0, min(focus - room // 2, n_tokens - room))
    return slice(start, min(n_tokens, start + room))


def _only(matches: list[int], word: str, remedy: str) -> int:
    if not matches:
        raise InputError(f"{word!r} is not in the sentence; give the word as it appears there")
    if len(matches) > 1:
        raise InputError(f"{word!r} is in the sentence more than once ({len(matches)} times); give {remedy}")
    return matches[0]
