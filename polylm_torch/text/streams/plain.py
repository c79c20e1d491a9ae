"""The stream of whole words in lower case."""

from collections.abc import Sequence

from polylm_torch.text.lemmatiser import known_lemmas
from polylm_torch.text.streams.base import TokenStream, Word
from polylm_torch.text.tagger import tag
from polylm_torch.text.tokeniser import TOKEN_MAP, Token, tokenise


class PlainStream(TokenStream):
    name = "plain"
    description = "not lemmatised"
    prepare_flags = "--nolemmatize"

    def split(self, text: str) -> list[Token]:
        return [word._replace(text=TOKEN_MAP[word.text]) if word.text in TOKEN_MAP else word for word in tokenise(text)]

    def analyse(self, words: Sequence[str]) -> list[Word]:
        return [Word(word.lower()) for word in words]

    def is_content_word(self, token: str) -> bool:
        if not token.isalpha() or len(token) < 3 or token == "have":
            return False
        # Out of context, the tagger takes words such as `right`, `close` and `sphere` for adverbs.
        (label,) = tag([token])
        in_wordnet = any(token in known_lemmas(pos) for pos in ("noun", "verb", "adj"))
        return label.startswith(("NN", "VB", "JJ")) or (label.startswith(("RB", "WRB")) and in_wordnet)
