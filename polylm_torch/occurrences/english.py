"""Which words an English form can be, by WordNet's lists and rules; and which it is, by its part of speech."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from polylm_torch.text.characters import canonical
from polylm_torch.text.forms import PARTS_OF_SPEECH, is_in_wordnet, regular_lemmas
from polylm_torch.text.lemmatiser import apply_rules, irregular_forms, known_lemmas
from polylm_torch.text.tagger import tag
from polylm_torch.text.tokeniser import words_of

OPENING_LENGTH = 3

_POS_OF_TAG = {"NN": "noun", "VB": "verb", "JJ": "adj", "RB": "adv"}  # by a Penn tag's first two letters
_NO_PLURALS = {"as", "has", "his", "is", "its", "us", "was", "yes"}
_WORDS_BEFORE = 5  # that the tagger is shown
_WORDS_AFTER = 2
_REACH = 80  # characters, within which those words are looked for


class Inflection(NamedTuple):
    lemma: str
    pos: str


@lru_cache(maxsize=1 << 16)
def inflections(form: str) -> tuple[Inflection, ...]:
    """Of a lower-case form: `rose` can be a form of `rise`, but `rated` never of `rat`."""
    found = [Inflection(lemma, pos) for pos in PARTS_OF_SPEECH for lemma in _listed_lemmas(form, pos) if lemma != form]
    if found or is_in_wordnet(form) or form in _NO_PLURALS:
        return tuple(found)
    # A word that WordNet lacks, such as `selfie` or the verb `text`, inflects by the rules.
    undoubled = re.sub(r"(.)\1(ed|ing)$", r"\1\2", form)
    guesses = [Inflection(lemma, pos) for pos in ("noun", "verb") for lemma in apply_rules([form, undoubled], pos)]
    return tuple(guess for guess in dict.fromkeys(guesses) if len(guess.lemma) > 2 and not form.endswith("ss"))


def openings(lemma: str) -> set[str]:
    """Every form of a lower-case lemma starts with one of these. A rule changes at most its last two letters."""
    return {word[:OPENING_LENGTH] for word in (lemma[:-2], *_irregular_forms_by_lemma().get(lemma, ()))}


def is_ambiguous(form: str) -> bool:
    """Whether only its sentence can tell which word it is."""
    lemmas = {inflection.lemma for inflection in inflections(form)}
    return len(lemmas) > 1 or (bool(lemmas) and is_in_wordnet(form))


def lemmas_with_tag(form: str, penn_tag: str) -> list[str]:
    """The words that an ambiguous form is, where it has that tag. The form itself is first, if it is one of them.

    So the `writing` on a wall is no form of `write`, the `leaves` of a tree none of `leave`, and one who `saw` it
    used no `saw`.
    """
    pos = pos_of_tag(penn_tag)
    fitting = [inflection.lemma for inflection in inflections(form) if inflection.pos == pos]
    is_base_form = penn_tag in ("JJ", "RB") or (penn_tag in ("VB", "VBP") and form in known_lemmas("verb"))
    if is_base_form:
        fitting = []
    if not fitting and (form.endswith("s") or not is_in_wordnet(form)):  # so the tag is wrong
        fitting = [inflection.lemma for inflection in inflections(form)]
    is_irregular_past = penn_tag in ("VBD", "VBN") and fitting and not form.endswith(("ed", "ing"))
    return fitting if is_irregular_past and is_in_wordnet(form) else [form, *fitting]


def pos_of_tag(penn_tag: str) -> str | None:
    return _POS_OF_TAG.get(penn_tag[:2])


def tag_at(text: str, start: int, end: int) -> str:
    """The Penn tag of a word of a text, from the few words around it."""
    before = words_of(text[max(0, start - _REACH) : start])[-_WORDS_BEFORE:]
    after = words_of(text[end : end + _REACH])[:_WORDS_AFTER]
    words = [word if word.isascii() else canonical(word) for word in (*before, text[start:end], *after)]
    index = len(before)
    usual = tag(words)[index]
    if usual in ("NN", "NNS") and _can_be_verb(words[index]):
        # The tagger learned from financial news, where `share` and `market` are always nouns.
        second_opinion = tag(words, doubted=index)[index]
        if pos_of_tag(second_opinion) == "verb":
            return second_opinion
    return usual


@cache
def _irregular_forms_by_lemma() -> dict[str, list[str]]:
    forms: dict[str, list[str]] = {}
    for pos in PARTS_OF_SPEECH:
        for form, lemmas in irregular_forms(pos).items():
            for lemma in lemmas:
                forms.setdefault(lemma, []).append(form)
    return forms


def _can_be_verb(form: str) -> bool:
    return form in known_lemmas("verb") or any(inflection.pos == "verb" for inflection in inflections(form))


def _listed_lemmas(form: str, pos: str) -> list[str]:
    irregular = irregular_forms(pos).get(form, [])
    if pos != "noun":
        return irregular or regular_lemmas(form, pos)
    if form in _NO_PLURALS or form in irregular or form.endswith("ss"):
        return []
    if irregular and form.endswith("ves"):  # WordNet also lists `leaves` of absence
        return irregular[:1]
    regular = [lemma for lemma in regular_lemmas(form, pos) if lemma not in _NO_PLURALS]
    return list(dict.fromkeys([*irregular, *regular]))
