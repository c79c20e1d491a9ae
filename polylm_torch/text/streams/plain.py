"""The stream of whole words in lower case."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from polylm_torch.text import general_tokeniser
from polylm_torch.text.characters import blanked, lower_case
from polylm_torch.text.streams.base import TokenStream, Word
from polylm_torch.text.tokeniser import TOKEN_MAP, Token, map_tokens, tokenise, words_of
from polylm_torch.text.vocabulary import Spelling


class PlainStream(TokenStream):
    name = "plain"
    description = "not lemmatised"

    def split(self, text: str) -> list[Token]:
        if self.language != "en":
            return general_tokeniser.tokenise(text, self.language)
        return [word._replace(text=TOKEN_MAP[word.text]) if word.text in TOKEN_MAP else word for word in tokenise(text)]

    def analyse(self, words: Sequence[str]) -> list[Word]:
        return [Word(lower_case(word, self.language)) for word in words]

    def tokens(self, text: str) -> list[str]:
        if self.language != "en":
            return super().tokens(text)
        return [token for stem, suffixes in self.analyse(map_tokens(words_of(text))) for token in (stem, *suffixes)]


@dataclass(frozen=True, kw_only=True)
class Pretokenized(TokenStream):
    """Text that is in a model's stream already, with spaces between its tokens. No model saves this."""

    name = description = "pretokenized"

    of: TokenStream

    @property
    def spelling(self) -> Spelling:
        return self.of.spelling

    def split(self, text: str) -> list[Token]:
        return [Token(match[0], *match.span()) for match in re.finditer(r"\S+", blanked(text))]

    def analyse(self, words: Sequence[str]) -> list[Word]:
        return [Word(word) for word in words]

    def is_suffix(self, token: str) -> bool:
        return self.of.is_suffix(token)


def as_pretokenized(stream: TokenStream) -> TokenStream:
    """A stream of pieces must cut the words up all the same."""
    return stream if stream.has_pieces else Pretokenized(language=stream.language, of=stream)
