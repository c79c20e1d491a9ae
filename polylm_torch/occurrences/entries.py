"""What a user means by a word, and whose senses it has in a model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from polylm_torch.errors import InputError
from polylm_torch.occurrences import english
from polylm_torch.occurrences.lemmas import CAPITALISES_NOUNS, likeliest_lemma, plain_spelling
from polylm_torch.text.characters import lower_case
from polylm_torch.text.forms import POS_SUFFIXES, lemma_of

if TYPE_CHECKING:
    from polylm_torch.sense_model import SenseModel

MOST_CHARACTERS = 200  # of a word or phrase

_SUFFIX_OF_POS = {pos: suffix for suffix, pos in POS_SUFFIXES.items()}


class Entry(NamedTuple):
    """A word or phrase, with all its inflections. One that is itself inflected, as `glasses` is, stays that word."""

    lemma: str
    pos: str | None = None  # noun, verb, adj or adv, if it is that part of speech alone
    lender: str | None = None  # the word whose senses it has if it has none of its own: `rock`, for `rocks`

    @property
    def name(self) -> str:
        return f"{self.lemma}_{_SUFFIX_OF_POS[self.pos]}" if self.pos else self.lemma

    def word_in(self, model: SenseModel) -> str:
        """The word of the model's vocabulary whose senses it has."""
        if self.lender and self.name not in model.vocabulary.substitutes:  # which it would be, once induced
            return self.lender
        return self.name if model.has_senses(self.name) else self.lemma

    @property
    def borrows_senses(self) -> bool:
        """Whether its lender is another word, and not just another spelling."""
        return self.lender is not None and self.lender.lower() != self.lemma.lower().replace("_", " ")

    def as_inventory_of(self, model: SenseModel) -> Entry:
        """A word's parts of speech share their senses, unless the model has some for this one alone."""
        return self if model.has_senses(self.name) else self._replace(pos=None)


def entry_for(word: str, model: SenseModel) -> Entry:
    """From a word as a user gives it. Every word that is named, in any command or call, comes through here."""
    written = " ".join(plain_spelling(word).split())
    if not 0 < len(written) <= MOST_CHARACTERS or not written.replace("\u200c", "").isprintable():
        raise InputError(f"a word or phrase has 1 to {MOST_CHARACTERS} printable characters, unlike {word!r:.40}")
    if written in model.vocabulary.spelling.special_tokens or model.stream.is_suffix(written):
        raise InputError(f"unknown word: {word!r} is one of the model's own marks")
    entry = entry_named(_in_the_models_case(written, model))
    if entry.pos:
        return entry
    if model.has_senses(entry.name):
        return entry._replace(lender=_lemma_that_was_trained(entry.lemma, model))
    return entry._replace(lender=_lender(entry.lemma, model))


def entries_for(words: Iterable[str], model: SenseModel) -> list[Entry]:
    """Each once, in the order given."""
    return list(dict.fromkeys(entry_for(word, model) for word in words))


def entry_named(name: str) -> Entry:
    """From a name as the vocabulary spells it."""
    lemma, _, suffix = name.rpartition("_")
    if lemma and suffix.lower() in POS_SUFFIXES:
        return Entry(lemma, POS_SUFFIXES[suffix.lower()])
    return Entry(name)


def why_absent(entries: Sequence[Entry], model: SenseModel) -> str:
    """The message for words that were not found."""
    names = " or ".join(repr(entry.name) for entry in entries[:10])
    message = f"no form of {names} is in the text"
    if lack_tagger(entries, model):
        message += ". Outside English, it must mark parts of speech in the same way"
    return message


def lack_tagger(entries: Iterable[Entry], model: SenseModel) -> bool:
    return model.stream.language != "en" and any(entry.pos for entry in entries)


def _in_the_models_case(word: str, model: SenseModel) -> str:
    language = model.stream.language
    if model.vocabulary.spelling.lower_case:
        return lower_case(word, language)
    if language in CAPITALISES_NOUNS and not model.has_senses(word) and lemma_of(word, language) == word.capitalize():
        return word.capitalize()
    return word


def _lemma_that_was_trained(word: str, model: SenseModel) -> str | None:
    """A model of lemmas read `states` as `state`. Its own `states` knows only names and the tagger's mistakes."""
    is_induced = word in model.vocabulary.substitutes
    if not model.stream.has_lemmas or model.stream.language != "en" or is_induced:
        return None
    if english.is_ambiguous(word) and not word.endswith("s"):  # it did read the nouns `building` and `rose`
        return None
    lemmas = {inflection.lemma for inflection in english.inflections(word)}
    with_senses = list(filter(model.has_senses, lemmas))
    return with_senses[0] if len(with_senses) == 1 else None


def _lender(word: str, model: SenseModel) -> str | None:
    """The word without its capital, or its lemma: one that has senses, or else that the model at least knows."""
    language = model.stream.language
    lower = lower_case(word, language)
    candidates = [word, lower, word.replace("_", " ")]
    # `leaves` is a form of two words, and can have the senses of neither.
    if language != "en" or len({inflection.lemma for inflection in english.inflections(lower)}) == 1:
        candidates += likeliest_lemma(word, language), likeliest_lemma(lower, language)
    best = max(candidates, key=lambda candidate: (model.has_senses(candidate), candidate in model))
    return None if best == word else model.vocabulary.spelling.normalise(best)
