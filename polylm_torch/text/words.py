"""Words in any language: where they stand in raw text, and their lemmas."""

import unicodedata
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

import regex

from polylm_torch.text.lemmatiser import known_lemmas, lemmatise

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\u00ad]--[{_UNSPACED}]]"
_JOINED = regex.compile(rf"(?<={_LETTER}){_LETTER}|\p{{M}}", regex.V1)
_LONGEST_WORD = 100
_INFLECTING = "verb", "noun", "adj"

WORD = regex.compile(rf"{_LETTER}+", regex.V1)  # of a script that has spaces between its words
ALPHABETIC = regex.compile(r"\p{L}[\p{L}\p{M}]*")


def is_inside_word(text: str, offset: int) -> bool:
    """Whether the character at `offset` continues the word before it."""
    return bool(_JOINED.match(text, offset))


def has_lemmatiser(language: str) -> bool:
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return language in SUPPORTED_LANGUAGES


def lemma_of(form: str, language: str) -> str:
    """The form itself if it is unknown, or if the lemmatiser lacks the language."""
    from simplemma import lemmatize

    form = unicodedata.normalize("NFC", form.replace("\u00ad", ""))
    if not (0 < len(form) <= _LONGEST_WORD and has_lemmatiser(language)):
        return form
    lemma = lemmatize(form, language)
    if language == "en" and lemma != form and lemma.islower() and not is_in_wordnet(lemma):  # such as `deposite`
        return next(filter(is_in_wordnet, (lemmatise(form.lower(), pos) for pos in _INFLECTING)), lemma)
    return lemma


def is_in_wordnet(word: str) -> bool:
    return any(word in known_lemmas(pos) for pos in _INFLECTING)


@lru_cache(maxsize=1 << 18)
def names_of(form: str, language: str) -> tuple[str, ...]:
    """The words that a form can be an occurrence of, the most specific first."""
    composed = unicodedata.normalize("NFC", form)
    return tuple(dict.fromkeys([composed, composed.lower(), lemma_of(form, language)]))


class Mention(NamedTuple):
    word: str
    start: int
    end: int


class Finder:
    """Finds some words in raw text, in any inflection."""

    def __init__(self, words: Collection[str], language: str, ignore_case: bool = False) -> None:
        self._fold = str.lower if ignore_case else str
        self._words, self._language = {self._fold(word): word for word in words}, language
        # A word with a hyphen, or in a script without spaces, can only be searched for as it is spelled.
        spelled = sorted((word for word in words if not WORD.fullmatch(word)), key=len, reverse=True)
        self._pattern = regex.compile("|".join([*map(_as_spelled, spelled), WORD.pattern]), regex.V1)
        self._words_of = lru_cache(maxsize=1 << 18)(self._look_up)

    def is_any_in(self, text: str) -> bool:
        return any(map(self._words_of, self._pattern.findall(text)))

    def find(self, text: str) -> Iterator[Mention]:
        """One place can be two words' mention, as `meeting` is of `meeting` and `meet`. The form itself comes first."""
        for match in self._pattern.finditer(text):
            for word in self._words_of(match[0]):
                yield Mention(word, *match.span())

    def _look_up(self, form: str) -> tuple[str, ...]:
        names = dict.fromkeys(map(self._fold, names_of(form, self._language)))
        return tuple(self._words[name] for name in names if name in self._words)


def _as_spelled(word: str) -> str:
    before, after = (bool(WORD.match(edge)) for edge in (word[0], word[-1]))
    return f"(?<!{_LETTER})" * before + f"(?i:{regex.escape(word)})" + f"(?!{_LETTER})" * after
