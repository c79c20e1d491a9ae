"""What a token stream is: the way in which a model reads text."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, NamedTuple

from polylm_torch.text.forms import names_of
from polylm_torch.text.tokeniser import Token
from polylm_torch.text.vocabulary import ORIGINAL_SPELLING, Spelling


class Word(NamedTuple):
    stem: str  # the token whose senses are the word's
    suffixes: tuple[str, ...] = ()


class Sentence(NamedTuple):
    words: list[Token]  # as they stand in the text
    tokens: list[str]
    starts: list[int]  # each word's place among the tokens

    def analysed(self) -> list[Word]:
        bounds = pairwise([*self.starts, len(self.tokens)])
        return [Word(self.tokens[start], tuple(self.tokens[start + 1 : end])) for start, end in bounds]


@dataclass(frozen=True)
class TokenStream(ABC):
    """A model saves its stream's name and fields, so the fields must be ones that JSON can hold."""

    name: ClassVar[str]
    description: ClassVar[str]  # completes "this text is ..."
    has_pieces: ClassVar[bool] = False  # a word's suffixes are the rest of its spelling, so any word can be read

    language: str = "en"  # an ISO 639 code

    @property
    def spelling(self) -> Spelling:
        return ORIGINAL_SPELLING

    @abstractmethod
    def split(self, text: str) -> list[Token]:
        """The words of raw text, with their character spans."""

    @abstractmethod
    def analyse(self, words: Sequence[str]) -> list[Word]:
        """The tokens that each of a sentence's words becomes."""

    def corpus_tokens(self, line: str) -> list[str]:
        """The tokens of a line of a training corpus."""
        return line.split()

    def is_suffix(self, token: str) -> bool:
        """Whether a token belongs to the word before it, so that a text is never cut there."""
        return False

    def with_lemma(self, word: Word, lemma: str, pos: str, as_published: bool = False) -> Word:
        """A word's tokens, given that its lemma and part of speech are known."""
        return word

    def shows_in(self, counts: Mapping[str, int]) -> bool:
        """Whether tokens with these counts bear marks that only this stream makes."""
        return False

    def names(self, form: str, word: Word) -> Sequence[str]:
        """The words whose senses a form can have, the likeliest first. `word` is what the stream made of it."""
        return word.stem, *names_of(form, self.language)

    def tokens(self, text: str) -> list[str]:
        """Those of `read`, for a caller that needs no offsets."""
        return self.read(text).tokens

    def read(self, text: str, cuts: Sequence[int] = ()) -> Sentence:
        """No word runs across any of the character offsets `cuts`."""
        words = [part for word in self.split(text) for part in _cut(word, text, cuts)] if cuts else self.split(text)
        return Sentence(words, *flatten(self.analyse([word.text for word in words])))


def _cut(word: Token, text: str, cuts: Sequence[int]) -> list[Token]:
    inside = sorted({cut for cut in cuts if word.start < cut < word.end})
    return [Token(text[a:b], a, b) for a, b in pairwise([word.start, *inside, word.end])] if inside else [word]


def flatten(words: Sequence[Word]) -> tuple[list[str], list[int]]:
    """The tokens of the words, and where each word starts among them."""
    tokens: list[str] = []
    starts = []
    for word in words:
        starts.append(len(tokens))
        tokens += (word.stem, *word.suffixes)
    return tokens, starts
