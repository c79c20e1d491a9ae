"""The token stream that PolyLM reads: lower case, and an inflected word as its lemma and a suffix token."""

from collections.abc import Sequence
from typing import NamedTuple

from polylm_torch.text.lemmatiser import lemmatise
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
# As a vocabulary spells them.
INFLECTION_TOKENS = frozenset(suffix.lower() for _, suffix in _INFLECTIONS.values())


class Word(NamedTuple):
    stem: str
    suffixes: tuple[str, ...] = ()


def analyse(words: Sequence[str], lemmatize: bool) -> list[Word]:
    """Lower-case tokenised words and, if asked, split off their inflections."""
    if not lemmatize:
        return [Word(word.lower()) for word in words]
    return [_inflected(word.lower(), label) for word, label in zip(words, tag(words), strict=True)]


def _inflected(word: str, label: str) -> Word:
    if label not in _INFLECTIONS or not word.isalpha():
        return Word(word)
    pos, suffix = _INFLECTIONS[label]
    return Word(lemmatise(word, pos), (suffix,))


def flatten(words: Sequence[Word]) -> tuple[list[str], list[int]]:
    """The tokens of the words, and where each word starts among them."""
    tokens: list[str] = []
    starts = []
    for word in words:
        starts.append(len(tokens))
        tokens += (word.stem, *word.suffixes)
    return tokens, starts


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


def window(n_tokens: int, focus: int, max_seq_len: int) -> slice:
    """The tokens around `focus` that fit between <S> and </S>. What one side cannot use, the other gets."""
    room = max_seq_len - 2
    start = max(0, min(focus - room // 2, n_tokens - room))
    return slice(start, min(n_tokens, start + room))
