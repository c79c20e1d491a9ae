"""Which words a form stands for, in any language. Lemmas keep their case, since some models tell `Bill` from `bill`."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from os.path import commonprefix

from polylm_torch.occurrences import english
from polylm_torch.occurrences.plurals import singulars
from polylm_torch.text.characters import canonical, lower_case
from polylm_torch.text.forms import LONGEST_WORD, is_known, lemma_of
from polylm_torch.text.words import opens_sentence

CAPITALISES_NOUNS = "de", "lb"

# What capitals do not show: `STRASSE` is `Straße`, and `Etat` is `état`.
_LOST_IN_CAPITALS = {
    "de": {"ss": "ß"},
    "el": dict(zip("αεηιουω", "άέήίόύώ", strict=True)),
    "fr": {"e": "éèê", "a": "àâ", "i": "î", "o": "ô", "u": "û", "c": "ç"},
}


def plain_spelling(form: str) -> str:
    """In ordinary letters, whatever the typeface."""
    return form if form.isascii() else canonical(unicodedata.normalize("NFKC", form))


@lru_cache(maxsize=1 << 17)
def possible_lemmas(form: str, language: str) -> tuple[str, ...]:
    """Every word that a form can be, however seldom. The form itself is first."""
    spellings = _spellings(form, language)
    if len(form) > LONGEST_WORD:
        return spellings
    if language == "en":
        lemmas = (inflection.lemma for inflection in english.inflections(spellings[-1]))
        return _in_each_spelling([spellings[-1], *lemmas], spellings)
    inflected = (lemma for spelling in spellings for lemma in _lemmas_of_spelling(spelling, language))
    return tuple(dict.fromkeys([*spellings, *inflected]))


def lemmas_at(text: str, start: int, end: int, language: str) -> tuple[str, ...]:
    """Those of the possible lemmas that a word is in its sentence."""
    form = text[start:end]
    spellings = _spellings(form, language)
    if language == "en" and english.is_ambiguous(spellings[-1]):
        lemmas = english.lemmas_with_tag(spellings[-1], english.tag_at(text, start, end))
        return _in_each_spelling(lemmas, spellings)
    possible = possible_lemmas(form, language)
    if language in CAPITALISES_NOUNS and form.istitle() and not opens_sentence(text, start):
        is_noun = lemma_of(spellings[0], language)[0].isupper()
        return tuple(lemma for lemma in possible if lemma[0].isupper()) if is_noun else possible
    return possible


def is_form_of(form: str, lemma: str, language: str) -> bool:
    """Whether it can be, in any case."""
    wanted = lower_case(plain_spelling(lemma), language)
    return any(lower_case(possible, language) == wanted for possible in possible_lemmas(form, language))


def likeliest_lemma(form: str, language: str) -> str:
    """Out of context. The lemmatiser also respells, as `e-mail` to `email`, and that is not followed."""
    lemma = lemma_of(form, language)
    return lemma if lemma in possible_lemmas(form, language) else form


@lru_cache(maxsize=1 << 17)
def _spellings(form: str, language: str) -> tuple[str, ...]:
    """The form, and then what it may be under capitals that are not its own. The last is all in small letters."""
    form = plain_spelling(form) or form
    lower = lower_case(form, language)
    if form == lower:
        return (form,)
    spellings = [form]
    for small in *_with_what_capitals_lose(form, lower, language), lower:
        spellings += [form[0] + small[1:], small] if form.isupper() else [small]
    return tuple(dict.fromkeys(spellings))


def _with_what_capitals_lose(form: str, lower: str, language: str) -> Iterable[str]:
    for written, meant in _LOST_IN_CAPITALS.get(language, {}).items():
        for start in range(min(len(form), LONGEST_WORD)):
            if form[start].isupper() and lower.startswith(written, start):
                respelled = (lower[:start] + letter + lower[start + len(written) :] for letter in meant)
                yield from (word for word in respelled if is_known(word, language))


def _lemmas_of_spelling(spelling: str, language: str) -> list[str]:
    lemma = lemma_of(spelling, language)
    lemmas = [lemma, *_in_each_spelling([lemma.lower()], [spelling]), *singulars(spelling, language)]
    return lemmas + _across_the_reform(lemma) if language == "de" else lemmas


def _across_the_reform(lemma: str) -> list[str]:
    """`Fluß` became `Fluss` in 1996. Texts have both, and so does the lemmatiser."""
    if "ß" in lemma:
        return [lemma.replace("ß", "ss")]
    return [lemma.removesuffix("ss") + "ß"] if lemma.endswith("ss") else []


def _in_each_spelling(lemmas: Iterable[str], spellings: Iterable[str]) -> tuple[str, ...]:
    """Lower-case lemmas with the capitals of a form: `iPhones` is a form of `iPhone`, and `Men` of `Man`."""
    cased = []
    for lemma in lemmas:
        for spelling in spellings:
            n_shared = len(commonprefix([spelling.lower(), lemma]))
            cased.append(spelling[:n_shared] + lemma[n_shared:])
    return tuple(dict.fromkeys(cased))
