"""The stream of a pretrained encoder: its own tokeniser's word pieces.

Whatever the tokeniser, a piece is spelled as BERT spells it: plainly if a space comes before it, else after `##`.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from tokenizers import Tokenizer, models

from polylm_torch.text.characters import CURLY_APOSTROPHES, canonical_with_offsets
from polylm_torch.text.streams.base import Sentence, TokenStream, Word
from polylm_torch.text.tokeniser import Span, Token
from polylm_torch.text.vocabulary import Spelling
from polylm_torch.text.words import UNIT, is_inside_word

ATTACHED = "##"
SPACE = "##<space>"


@dataclass(frozen=True, kw_only=True)
class PieceStream(TokenStream):
    name = "pieces"
    description = "in word pieces"
    has_pieces = True

    tokenizer: str = field(repr=False)  # the content of a tokenizer.json
    special_tokens: tuple[str, ...]  # in the order of Spelling's fields

    @cached_property
    def spelling(self) -> Spelling:
        normalizer = self._tokenizer.normalizer
        unknown, pad, mask, start, end = self.special_tokens
        return Spelling(unknown, pad, mask, start, end, bool(normalizer) and "A" not in normalizer.normalize_str("A"))

    @cached_property
    def pieces(self) -> list[str]:
        """By the tokeniser's ids. All differ, and none holds white space."""
        tokenizer = self._tokenizer
        n_pieces = 1 + max(tokenizer.get_vocab().values())
        own = [tokenizer.id_to_token(index) or "" for index in range(n_pieces)]
        names: dict[str, None] = {}
        for index, piece in enumerate(own):
            # Look-up must find each piece, and an uncased vocabulary can hold capitals all the same.
            name = piece if piece in self.special_tokens else self.spelling.normalise(self._respelled(piece))
            is_usable = name.split() == [name] and name not in names and name != ATTACHED
            names[name if is_usable and "\ufffd" not in name else f"{ATTACHED}<{index}>"] = None
        return list(names)

    def why_unknown(self, word: str) -> str:
        return "is not one of the model's pieces, and was given no senses"

    def is_word(self, token: str) -> bool:
        """A pretrained vocabulary is full of signs, and of other scripts' letters."""
        return token.isalpha() and (len(token) > 1 or self.language != "en")

    def n_spelling_tokens(self, word: Word) -> int:
        return 1 + len(word.suffixes)

    def word_at(self, tokens: Sequence[str], index: int) -> tuple[str, Word]:
        form = tokens[index].removeprefix(ATTACHED)
        suffixes = []
        for token in tokens[index + 1 :]:
            longer = form + token.removeprefix(ATTACHED)
            if not self.is_suffix(token) or not is_inside_word(longer, len(form)):
                break
            form = longer
            suffixes.append(token)
        return form, Word(tokens[index], tuple(suffixes))

    def read(self, text: str, cuts: Sequence[int] = ()) -> Sentence:
        """The tokeniser alone decides where pieces end."""
        tokens, offsets = self._encode(text)
        spans: list[list[int]] = []
        starts = []
        for index, (start, end) in enumerate(offsets):
            start = end - len(text[start:end].lstrip())  # some tokenisers count the space before a piece
            is_joined = bool(spans) and spans[-1][0] < spans[-1][1] and start < end
            if is_joined and (start < spans[-1][1] or (start == spans[-1][1] and is_inside_word(text, start))):
                spans[-1][1] = end
            else:
                spans.append([start, end])
                starts.append(index)
        return Sentence([Token(text[start:end], start, end) for start, end in spans], tokens, starts)

    def split(self, text: str) -> list[Token]:
        return [word for word in self.read(text).words if word.text]

    def analyse(self, words: Sequence[str]) -> list[Word]:
        ends = list(accumulate(len(word) + 1 for word in words))
        grouped: list[list[str]] = [[] for _ in words]
        number = 0
        for token, (start, end) in zip(*self._encode(" ".join(words)), strict=True):
            while start < end and end >= ends[number]:
                number += 1
            if start < end or grouped[number]:
                grouped[number].append(token)
        return [Word(pieces[0], tuple(pieces[1:])) if pieces else Word(self.spelling.unknown) for pieces in grouped]

    def is_suffix(self, token: str) -> bool:
        return token.startswith(ATTACHED)

    def corpus_tokens(self, line: str) -> list[str]:
        """The corpus is raw text, since the tokeniser is fast enough to need no step before training."""
        return self._encode(line)[0]

    def _encode(self, text: str) -> tuple[list[str], list[Span]]:
        """The pieces and their character spans. A piece that is only a space is part of no word: its span is empty."""
        plain, places = canonical_with_offsets(text, self._known_apostrophes)
        tokens, spans = self._tokenised(plain)
        if self.spelling.unknown in tokens:
            tokens, spans = self._with_unknown_words_respelled(plain, tokens, spans)
        if not places:
            return tokens, spans
        own_spans = []
        for start, end in spans:
            own_start = places[start][0]
            own_end = places[end - 1][1] if start < end else own_start
            own_spans.append((own_start, own_end))
        return tokens, own_spans

    def _tokenised(self, text: str) -> tuple[list[str], list[Span]]:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        tokens = [self.pieces[index] for index in encoding.ids]
        pairs = zip(tokens, encoding.offsets, strict=True)
        spans = [(start, start if token == SPACE else end) for token, (start, end) in pairs]
        return [self.spelling.unknown if token in self.special_tokens else token for token in tokens], spans

    def _with_unknown_words_respelled(
        self, text: str, tokens: list[str], spans: list[Span]
    ) -> tuple[list[str], list[Span]]:
        """WordPiece gives up on a whole word for one character: an emoji that touches it, or a decorative letter.

        So the word is read apart from the signs beside it, and in ordinary letters.
        """
        pairs: list[tuple[str, Span]] = []
        for token, span in zip(tokens, spans, strict=True):
            parts = []
            for unit in UNIT.finditer(text, *span) if token == self.spelling.unknown else ():
                pieces, _ = self._tokenised(unicodedata.normalize("NFKC", unit[0]))
                parts += [(piece, unit.span()) for piece in pieces if piece != SPACE]
            is_better = any(piece != token for piece, _ in parts)
            pairs += parts if is_better else [(token, span)]
        return [token for token, _ in pairs], [span for _, span in pairs]

    @cached_property
    def _known_apostrophes(self) -> str:
        unknown = self._tokenizer.token_to_id(self.spelling.unknown)
        return "".join(mark for mark in CURLY_APOSTROPHES if unknown not in self._tokenizer.encode(mark).ids)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self.tokenizer)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # a `[MASK]` in a user's text is text
        return tokenizer

    def _respelled(self, piece: str) -> str:
        tokenizer = self._tokenizer
        if tokenizer.decoder is None or isinstance(tokenizer.model, models.WordPiece):
            return piece
        # After another piece, since a decoder drops the space that opens a text.
        text = tokenizer.decoder.decode(["a", piece])[1:]
        return (text[1:] or SPACE) if text.startswith(" ") else ATTACHED + text
