"""The stream of whole words in lower case."""

from collections.abc import Sequence

from polylm_torch.text.streams.base import TokenStream, Word
from polylm_torch.text.tokeniser import TOKEN_MAP, Token, tokenise


class PlainStream(TokenStream):
    name = "plain"
    description = "not lemmatised"
    prepare_flags = "--nolemmatize"

    def split(self, text: str) -> list[Token]:
        return [word._replace(text=TOKEN_MAP[word.text]) if word.text in TOKEN_MAP else word for word in tokenise(text)]

    def analyse(self, words: Sequence[str]) -> list[Word]:
        return [Word(word.lower()) for word in words]
