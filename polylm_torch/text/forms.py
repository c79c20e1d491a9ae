"""Which word a form belongs to. This is the correct lemmatiser; lemmatiser.py is the original's."""

from functools import lru_cache

from polylm_torch.text.characters import canonical
from polylm_torch.text.lemmatiser import apply_rules, irregular_forms, known_lemmas

_POS = {"noun": "n", "verb": "v", "adj": "j a s adjective", "adv": "r adverb"}
POS_NAMES = {spelling: pos for pos, spellings in _POS.items() for spelling in (pos, *spellings.split())}

_LONGEST_WORD = 100
_PARTS_OF_SPEECH = "verb", "noun", "adj", "adv"
_SIMPLEMMA_CODES = {"no": "nb", "hr": "hbs", "sr": "hbs", "bs": "hbs"}


def has_lemmatiser(language: str) -> bool:
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return _SIMPLEMMA_CODES.get(language, language) in SUPPORTED_LANGUAGES


def is_known(form: str, language: str) -> bool:
    import simplemma

    return has_lemmatiser(language) and simplemma.is_known(form, _SIMPLEMMA_CODES.get(language, language))


def is_in_wordnet(word: str) -> bool:
    """As a noun, verb or adjective."""
    return any(word in known_lemmas(pos) for pos in _PARTS_OF_SPEECH[:3])


@lru_cache(maxsize=1 << 16)
def lemma_of(form: str, language: str) -> str:
    """The likeliest, out of context. It is the form itself if that, or the language, is unknown."""
    import simplemma

    form = canonical(form)
    if not (0 < len(form) <= _LONGEST_WORD and has_lemmatiser(language)):
        return form
    lemma = simplemma.lemmatize(form, _SIMPLEMMA_CODES.get(language, language))
    if language == "en" and lemma != form and lemma.islower() and not is_in_wordnet(lemma):  # such as `deposite`
        return next(filter(None, (_regular_lemma(form.lower(), pos) for pos in _PARTS_OF_SPEECH)), lemma)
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
    return usual if usual != form and usual in known_lemmas(pos) else _regular_lemma(form, pos) or usual


def _regular_lemma(form: str, pos: str) -> str | None:
    """By WordNet's rules of endings, held to those of spelling: `rat` doubles its t, and `man` takes no -es."""

    def fits(lemma: str) -> bool:
        ending = form.removeprefix(lemma)
        if ending == "es":
            return lemma.endswith(("s", "x", "z", "ch", "sh", "o"))
        return ending not in ("ed", "ing") or lemma not in irregular_forms(pos).get(lemma + lemma[-1] + ending, [])

    lemmas = [lemma for lemma in apply_rules([form], pos) if lemma in known_lemmas(pos) and fits(lemma)]
    return max(lemmas, key=len, default=None)


@lru_cache(maxsize=1 << 18)
def names_of(form: str, language: str) -> tuple[str, ...]:
    """The words that a form is probably an occurrence of, the most specific first."""
    plain = canonical(form)
    plural_of = irregular_forms("noun").get(plain.lower(), [])[:1] if language == "en" else []  # `leaves`
    quieter = [lemma_of(plain.capitalize(), language)] if plain.isupper() and language != "en" else []  # `SEITE`
    return tuple(dict.fromkeys([plain, plain.lower(), lemma_of(form, language), *plural_of, *quieter]))


@lru_cache(maxsize=1 << 18)
def readings_of(form: str, language: str) -> tuple[tuple[str, str], ...]:
    """`names_of`, each with a pattern for the Penn tags with which the form is that word. For most it is empty.

    Only the sentence tells `leaves` of `leaf` from those of `leave`, or `saw` the tool from the past of `see`.
    """
    readings, lower = dict.fromkeys(names_of(form, language), ""), canonical(form).lower()
    if language != "en":
        return tuple(readings.items())
    usual, singulars = lemma_of(form, "en").lower(), irregular_forms("noun").get(lower, [])
    verb = next((verb for verb in irregular_forms("verb").get(lower, []) if verb != lower), None)
    if singulars and usual not in (lower, singulars[0]) and usual in known_lemmas("verb"):
        readings |= {usual: "VB", singulars[0]: "(?!VB)"}
    elif verb and is_in_wordnet(lower) and not lower.endswith(("ing", "ed")):
        readings |= {name: "(?!VB[DN])" for name in readings if name.lower() == lower}
        readings[verb] = "(?!NN)" if verb == usual else "VB[DN]"
    return tuple(readings.items())


def is_form_of(form: str, word: str, language: str) -> bool:
    """Whether it can be, however seldom: `rose` of `rise`, but never `rated` of `rat`."""
    lower, word = canonical(form).lower(), canonical(word).lower()
    names = {name.lower() for spelling in (form, lower) for name in names_of(spelling, language)}
    if language == "en":
        for pos in _PARTS_OF_SPEECH:
            names |= {english_lemma(lower, pos), *irregular_forms(pos).get(lower, [])}
        names.add(_regular_lemma(lower, "noun") or lower)  # `glasses` is a word of its own, and a plural too
    return word in names
