"""The likeliest lemma of a form. This is the correct lemmatiser; lemmatiser.py is the original's."""

import re
from functools import lru_cache

from polylm_torch.text.characters import canonical
from polylm_torch.text.lemmatiser import apply_rules, irregular_forms, known_lemmas

_POS = {"noun": "n", "verb": "v", "adj": "j a s adjective", "adv": "r adverb"}
POS_NAMES = {spelling: pos for pos, spellings in _POS.items() for spelling in (pos, *spellings.split())}
POS_SUFFIXES = {"nn": "noun", "vb": "verb", "jj": "adj", "rb": "adv"}  # as in `plane_nn`

LONGEST_WORD = 100
PARTS_OF_SPEECH = "verb", "noun", "adj", "adv"
_SIMPLEMMA_CODES = {"no": "nb", "hr": "hbs", "sr": "hbs", "bs": "hbs"}


def has_lemmatiser(language: str) -> bool:
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return _SIMPLEMMA_CODES.get(language, language) in SUPPORTED_LANGUAGES


def is_known(form: str, language: str) -> bool:
    import simplemma

    if not (form and has_lemmatiser(language)):
        return False
    return simplemma.is_known(form, _SIMPLEMMA_CODES.get(language, language))


def is_in_wordnet(word: str) -> bool:
    """As a noun, verb or adjective."""
    return any(word in known_lemmas(pos) for pos in PARTS_OF_SPEECH[:3])


@lru_cache(maxsize=1 << 16)
def lemma_of(form: str, language: str) -> str:
    """The likeliest, out of context. It is the form itself if that, or the language, is unknown."""
    import simplemma

    form = canonical(form)
    if not (0 < len(form) <= LONGEST_WORD and has_lemmatiser(language)):
        return form
    lemma = simplemma.lemmatize(form, _SIMPLEMMA_CODES.get(language, language))
    if language == "en" and lemma != form and lemma.islower() and not is_in_wordnet(lemma):  # such as `deposite`
        return next(filter(None, (_regular_lemma(form.lower(), pos) for pos in PARTS_OF_SPEECH)), lemma)
    return lemma if lemma.split() == [lemma] else form


@lru_cache(maxsize=1 << 16)
def english_lemma(form: str, pos: str) -> str:
    """Of a lower-case form that is known to be an inflected noun, verb, adj or adv."""
    usual = lemma_of(form, "en").lower()
    if usual == form and pos == "noun":  # `data`, `means`
        return form
    if form in irregular_forms(pos):
        lemmas = irregular_forms(pos)[form]
        return usual if usual in lemmas and pos == "verb" else lemmas[0]
    if usual != form and usual in known_lemmas(pos):
        return usual
    return _regular_lemma(form, pos) or usual


def regular_lemmas(form: str, pos: str) -> list[str]:
    """By WordNet's rules of endings, held to those of spelling: `rat` doubles its t, and `man` takes no -es."""

    def fits(lemma: str) -> bool:
        ending = form.removeprefix(lemma)
        if ending == "es":
            return lemma.endswith(("s", "x", "z", "ch", "sh", "o"))
        # A longer word may do either: `levelled` and `leveled`.
        must_double = len(re.findall("[aeiou]+", lemma)) == 1 and ending in ("ed", "ing")
        return not must_double or lemma not in irregular_forms(pos).get(lemma + lemma[-1] + ending, [])

    return [lemma for lemma in apply_rules([form], pos) if lemma in known_lemmas(pos) and fits(lemma)]


def _regular_lemma(form: str, pos: str) -> str | None:
    return max(regular_lemmas(form, pos), key=len, default=None)
