"""Lower case, and an inflected word as its lemma and a suffix token: the original's stream, or a corrected one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat

from polylm_torch.text.characters import canonical, lower_case
from polylm_torch.text.forms import PARTS_OF_SPEECH, english_lemma, lemma_of
from polylm_torch.text.lemmatiser import known_lemmas, lemmatise
from polylm_torch.text.streams.base import Word
from polylm_torch.text.streams.plain import PlainStream
from polylm_torch.text.tagger import tag

_INFLECTIONS = {
    "NNS": ("noun", "<PL>"),
    "JJR": ("adj", "<COMP>"),
    "JJS": ("adj", "<SUP>"),
    "RBR": ("adv", "<COMP>"),
    "RBS": ("adv", "<SUP>"),
    "VBD": ("verb", "<PAST>"),
    "VBG": ("verb", "<GER>"),
    "VBN": ("verb", "<PART>"),
    "VBP": ("verb", "<N3RD>"),
    "VBZ": ("verb", "<3RD>"),
}
_SUFFIXES = frozenset(suffix.lower() for _, suffix in _INFLECTIONS.values())  # as a vocabulary spells them
_LEAST_SHARE = 0.001  # English has one suffix in eight tokens, and other text a stray <sup> from HTML at most


@dataclass(frozen=True)
class LemmaStream(PlainStream):
    """Only English has a tagger. In another language a word becomes its likeliest lemma, with no suffix."""

    name = "lemmas"
    description = "lemmatised"
    has_lemmas = True

    correct: bool = False  # or with the original's lemmatiser, which reads `hoped` as `hop`

    def analyse(self, words: Sequence[str]) -> list[Word]:
        if self.language != "en":
            return [Word(lower_case(lemma_of(word, self.language), self.language)) for word in words]
        labels = tag([word if word.isascii() else canonical(word) for word in words])
        return list(map(_inflected, words, labels, repeat(self.correct)))

    def is_suffix(self, token: str) -> bool:
        return token.lower() in _SUFFIXES

    def with_lemma(self, word: Word, lemma: str, pos: str | None, as_published: bool = False) -> Word:
        if self.language != "en" or word.stem == lemma:
            return word
        possible = (pos for pos in ("noun", *PARTS_OF_SPEECH) if lemmatise(word.stem, pos) == lemma)
        return repair_focus(word, lemma, pos or next(possible, "verb"), as_published)

    def shows_in(self, counts: Mapping[str, int]) -> bool:
        return sum(counts.get(suffix, 0) for suffix in _SUFFIXES) > _LEAST_SHARE * sum(counts.values())


@lru_cache(maxsize=1 << 18)
def _inflected(word: str, label: str, correct: bool) -> Word:
    word = word.lower()
    if label not in _INFLECTIONS or not canonical(word).isalpha():
        return Word(word)
    pos, suffix = _INFLECTIONS[label]
    word = canonical(word)
    return Word(_correct_lemma(word, suffix) if correct else lemmatise(word, pos), (suffix,))


def _correct_lemma(form: str, suffix: str) -> str:
    if suffix == "<N3RD>" and form in known_lemmas("verb"):  # `they lay`, `they saw`
        return form
    return english_lemma(form, next(pos for pos, other in _INFLECTIONS.values() if other == suffix))


def repair_focus(word: Word, lemma: str, pos: str, as_published: bool = False) -> Word:
    """Lemmatise a focus word that the tagger got wrong, now that its lemma and part of speech are known.

    `as_published` keeps two faults of the original: the tagger's suffix stays beside the new one, and
    irregular plurals and comparatives are marked as participles.
    """
    if (word.stem, lemma) == ("lay", "lie"):
        suffix = "<PAST>"
    elif word.stem == lemma or lemmatise(word.stem, pos) != lemma:
        return word
    elif pos == "verb" or as_published:
        endings = {"ing": "<GER>", "s": "<3RD>" if pos == "verb" else "<PL>", "ed": "<PAST>"}
        suffix = next((suffix for end, suffix in endings.items() if word.stem.endswith(end)), "<PART>")
    elif pos == "noun":
        suffix = "<PL>"
    else:
        suffix = "<SUP>" if word.stem.endswith("st") else "<COMP>"
    return Word(lemma, (suffix, *word.suffixes) if as_published else (suffix,))
