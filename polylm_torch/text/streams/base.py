"""What a token stream is: the way in which a model reads text."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, NamedTuple

from polylm_torch.pickling import WithoutCaches
from polylm_torch.text.tokeniser import Token
from polylm_torch.text.vocabulary import ORIGINAL_SPELLING, Spelling
from polylm_torch.text.words import SEGMENT_FIRST, UNSPACED


class Word(NamedTuple):
    stem: str  # the token whose senses are the word's
    suffixes: tuple[str, ...] = ()


class Sentence(NamedTuple):
    words: list[Token]  # as they stand in the text
    tokens: list[str]
    starts: list[int]  # each word's place among the tokens

    def word(self, number: int) -> Word:
        start = self.starts[number]
        end = self.starts[number + 1] if number + 1 < len(self.starts) else len(self.tokens)
        return Word(self.tokens[start], tuple(self.tokens[start + 1 : end]))

    def analysed(self) -> list[Word]:
        return [self.word(number) for number in range(len(self.starts))]

    def words_touching(self, start: int, end: int) -> range:
        """The numbers of the words that overlap a character span."""
        first = bisect_right(self.words, start, key=lambda word: word.end)
        return range(first, bisect_left(self.words, end, key=lambda word: word.start))


@dataclass(frozen=True)
class TokenStream(WithoutCaches, ABC):
    """A model saves its stream's name and fields, so the fields must be ones that JSON can hold."""

    name: ClassVar[str]
    description: ClassVar[str]  # completes "this text is ..."
    has_pieces: ClassVar[bool] = False  # a word's suffixes are the rest of its spelling, so any word can be read
    has_lemmas: ClassVar[bool] = False  # an inflected word is read as its lemma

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

    def with_lemma(self, word: Word, lemma: str, pos: str | None, as_published: bool = False) -> Word:
        """A word's tokens, given that its lemma is known, and perhaps its part of speech."""
        return word

    def shows_in(self, counts: Mapping[str, int]) -> bool:
        """Whether tokens with these counts bear marks that only this stream makes."""
        return False

    def why_unknown(self, word: str) -> str:
        """Completes "the word ...", for one that the vocabulary lacks."""
        advice = f". It reads whole words, so {SEGMENT_FIRST}" if UNSPACED.search(word) else ""
        return f"is not in the model's vocabulary, which is {self.description}{advice}"

    def is_word(self, token: str) -> bool:
        """Whether a token that is no suffix is worth showing as a word."""
        return True

    def n_spelling_tokens(self, word: Word) -> int:
        """Those of a word's tokens that one mask stands for. An inflection's suffix stays visible."""
        return 1

    def word_at(self, tokens: Sequence[str], index: int) -> tuple[str, Word]:
        """Among tokens that are prepared already, the word that starts at one: its spelling, and its tokens."""
        return tokens[index], Word(tokens[index])

    def tokens(self, text: str) -> list[str]:
        """Those of `read`, for a caller that needs no offsets."""
        return self.read(text).tokens

    def read(self, text: str, cuts: Sequence[int] = ()) -> Sentence:
        """No word runs across any of the character offsets `cuts`."""
        words = self.split(text)
        if cuts:
            words = [part for word in words for part in _cut(word, text, cuts)]
        return Sentence(words, *flatten(self.analyse([word.text for word in words])))


def _cut(word: Token, text: str, cuts: Sequence[int]) -> list[Token]:
    inside = sorted({cut for cut in cuts if word.start < cut < word.end})
    if not inside:
        return [word]
    return [Token(text[start:end], start, end) for start, end in pairwise([word.start, *inside, word.end])]


def flatten(words: Sequence[Word]) -> tuple[list[str], list[int]]:
    """The tokens of the words, and where each word starts among them."""
    tokens: list[str] = []
    starts = []
    for word in words:
        starts.append(len(tokens))
        tokens += (word.stem, *word.suffixes)
    return tokens, starts
