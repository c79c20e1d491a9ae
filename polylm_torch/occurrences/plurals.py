"""Plurals that the lemmatiser takes for verbs.

Outside English it knows one lemma for a form, so Dutch `golven` is only "to undulate", and never "waves".
"""

import re

from polylm_torch.text.forms import is_known, lemma_of

# For each language, the endings of its infinitives, and those of a plural with those of its singular.
_ENDINGS = {
    "ca": ("ar er ir re", "s: es:a os:"),
    "da": ("e", "er: r: e:"),
    "de": ("en ln rn", "n: en: e:"),
    "es": ("ar er ir", "s: es: ces:z"),
    "fr": ("er ir re", "s: x: aux:al"),
    "it": ("are ere ire", "i:o i:e i:io e:a chi:co che:ca ghi:go ghe:ga"),
    "nb": ("e", "er: r:"),
    "nl": ("en", "s: n:"),
    "nn": ("a e", "ar: ar:e er: er:e"),
    "no": ("e", "er: r:"),
    "pl": ("ć", "y: i: e: y:a i:a e:a a:o"),
    "pt": ("ar er ir", "s: es: ns:m"),
    "ru": ("ть ти", "ы: и: ы:а и:а и:я и:ь и:й а:о"),
    "sv": ("a", "ar: ar:e er: or:a r:"),
}
_DUTCH_IRREGULAR = {
    **{f"{noun}eren": noun for noun in ("blad", "ei", "gemoed", "goed", "kind", "lied", "rad", "rund", "volk")},
    **{"beenderen": "been", "kalveren": "kalf", "lammeren": "lam", "schepen": "schip", "smeden": "smid"},
}
_SHORTEST_NOUN = 3


def singulars(form: str, language: str) -> list[str]:
    """The nouns that a form would be the regular plural of, if the lemmatiser knows it as a verb or not at all."""
    if language not in _ENDINGS:
        return []
    infinitives, rules = _ENDINGS[language]
    is_verb = any(word.endswith(tuple(infinitives.split())) for word in (form, lemma_of(form, language)))
    if is_known(form, language) and not is_verb:
        return []
    endings = (rule.split(":") for rule in rules.split())
    nouns = [form.removesuffix(plural) + singular for plural, singular in endings if form.endswith(plural)]
    if language == "nl":
        nouns += _dutch_singulars(form)
    return [noun for noun in nouns if len(noun) >= _SHORTEST_NOUN]


def _dutch_singulars(form: str) -> list[str]:
    """Dutch respells the stem before -en: `vis` doubles its s, and `roof` has `roven`."""
    if form in _DUTCH_IRREGULAR:
        return [_DUTCH_IRREGULAR[form]]
    if not form.endswith("en"):
        return []
    stem = form.removesuffix("en")
    if re.search(r"(.)\1$", stem):
        return [stem[:-1]]
    stem = re.sub("v$", "f", re.sub("z$", "s", stem))
    open_syllable = re.search(r"(?<![aeiou])([aeou])([^aeiou])$", stem)
    if not open_syllable:
        return [stem]
    vowel, consonant = open_syllable.groups()
    long_stem = stem[:-1] + vowel + consonant
    # A few nouns lengthen their vowel, as `dag` does in `dagen`. But `man` has `mannen`, so `manen` is not its plural.
    return [long_stem] if is_known(f"{stem}{consonant}en", "nl") else [long_stem, stem]
