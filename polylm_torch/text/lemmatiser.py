"""The WordNet lemmatiser as NLTK 3.6 has it, oddities included: the published models saw its output."""

import gzip
from functools import cache, lru_cache
from importlib.resources import files

# Ending and replacement, in the order in which they are tried.
_RULES = {
    "noun": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
_LONGEST_WORD = 100  # WordNet's longest lemma has 71 characters


@lru_cache(maxsize=1 << 16)
def lemmatise(word: str, pos: str) -> str:
    """The lemma of a lower-case word. `pos` is noun, verb, adj or adv."""
    if len(word) > _LONGEST_WORD:
        return word
    lemmas = known_lemmas(pos)
    exceptions = irregular_forms(pos)
    forms = exceptions.get(word) or apply_rules([word], pos)
    found = [form for form in [word, *forms] if form in lemmas]
    while forms and not found and word not in exceptions:
        forms = apply_rules(forms, pos)
        found = [form for form in forms if form in lemmas]
    return min(found, key=len, default=word)


@cache
def known_lemmas(pos: str) -> frozenset[str]:
    return frozenset(_read(f"{pos}.lemmas.gz"))


@cache
def irregular_forms(pos: str) -> dict[str, list[str]]:
    return {form: lemmas for form, *lemmas in map(str.split, _read(f"{pos}.exc.gz"))}


def apply_rules(forms: list[str], pos: str) -> list[str]:
    rules = [rule.split(":") for rule in _RULES[pos].split()]
    return [form.removesuffix(old) + new for form in forms for old, new in rules if form.endswith(old)]


def _read(name: str) -> list[str]:
    return gzip.decompress((files("polylm_torch.text.wordnet") / name).read_bytes()).decode().splitlines()
