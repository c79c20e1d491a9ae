"""The original's stream: lower case, and an inflected word as its lemma and a suffix token."""

from collections.abc import Mapping, Sequence

from polylm_torch.text.lemmatiser import lemmatise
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


class LemmaStream(PlainStream):
    name = "lemmas"
    description = "lemmatised"
    prepare_flags = "--lemmatize"

    def analyse(self, words: Sequence[str]) -> list[Word]:
        return [_inflected(word.lower(), label) for word, label in zip(words, tag(words), strict=True)]

    def is_suffix(self, token: str) -> bool:
        return token.lower() in _SUFFIXES

    def with_lemma(self, word: Word, lemma: str, pos: str, as_published: bool = False) -> Word:
        return repair_focus(word, lemma, pos, as_published)

    def shows_in(self, counts: Mapping[str, int]) -> bool:
        return sum(counts.get(suffix, 0) for suffix in _SUFFIXES) > _LEAST_SHARE * sum(counts.values())


def _inflected(word: str, label: str) -> Word:
    if label not in _INFLECTIONS or not word.isalpha():
        return Word(word)
    pos, suffix = _INFLECTIONS[label]
    return Word(lemmatise(word, pos), (suffix,))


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
