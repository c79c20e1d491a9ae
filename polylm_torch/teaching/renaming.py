"""Naming and merging the senses that a model has, with no examples. No weight changes."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, zip_longest

from polylm_torch.errors import InputError
from polylm_torch.inference.senses import N_TYPICAL, senses_of
from polylm_torch.occurrences.entries import entry_for
from polylm_torch.sense_model import SenseModel, numbered
from polylm_torch.teaching import examples
from polylm_torch.teaching.names import clean_name, is_no_sense, name_key, number_in

Namings = Mapping[str, Mapping[int, str]]  # by word, and then by the number of a sense at the model's granularity


def checked_namings(model: SenseModel, names: Mapping[str, str]) -> Namings:
    """From a user's, such as {"bank#2": "river"}."""
    namings: dict[str, dict[int, str]] = defaultdict(dict)
    for sense, written in names.items():
        match = re.fullmatch(r"(.+)#([0-9]{1,4})", sense.strip()) if isinstance(sense, str) else None
        if not match or not isinstance(written, str):
            raise InputError(f"a sense is named as in bank#2=river, not {sense!r:.40}={written!r:.40}")
        word = entry_for(match[1], model).word_in(model)
        if not model.has_senses(word):
            raise InputError(f"{word!r} has no senses to name in this model; teach it some from a table")
        number = int(match[2])
        name = clean_name(written)
        for asked in number, number_in(name, word):
            if asked is not None and not 1 <= asked <= model.n_senses(word):
                raise InputError(f"{word!r} has {model.granularity} senses 1 to {model.n_senses(word)}, not {asked}")
        if not name or is_no_sense(name):
            raise InputError(f"{sense} cannot be named {name!r}")
        if namings[word].setdefault(number, name) != name:
            raise InputError(f"{sense} is given two names")
    return namings


def rename(model: SenseModel, namings: Namings) -> SenseModel:
    """Senses that have one name become one coarse sense, which keeps them as its fine ones."""
    old = model.vocabulary
    fine_model = model.at_granularity("fine")
    coarse_model = model.at_granularity("coarse")
    described = replace(old, substitutes={}, groups={}, coarse_substitutes={}, names={})
    renamed = {}
    for word, naming in namings.items():
        token = old.id(word)
        old_groups = old.groups_of(token)
        names = _names_of_fine_senses(model, word, naming)
        keys = list(dict.fromkeys(map(name_key, names)))
        groups = [keys.index(name_key(name)) for name in names]
        spellings = {name_key(name): name for name in (*names, *naming.values())}
        own_names = [spellings[key] if number_in(key, word) is None else "" for key in keys]
        described.names[word] = own_names
        if word in old.substitutes:
            described.substitutes[word] = old.substitutes[word]
        if len(keys) < len(names):
            described.groups[word] = groups
            fine = [sense.substitutes for sense in senses_of(fine_model, [token], 0)[0]]
            coarse = [sense.substitutes for sense in senses_of(coarse_model, [token], 0)[0]]
            described.coarse_substitutes[word] = _merged_substitutes(old_groups, groups, fine, coarse)
        for old_group, group in zip(old_groups, groups, strict=True):
            old_name = coarse_model.sense_name(word, old_group + 1) or numbered(word, old_group + 1)
            renamed[word, name_key(old_name)] = own_names[group] or numbered(word, group + 1)
    vocabulary = old.undescribed(namings).described_as(described)
    return replace(model, vocabulary=vocabulary, examples=examples.with_names(model, renamed))


def _names_of_fine_senses(model: SenseModel, word: str, naming: Mapping[int, str]) -> list[str]:
    """One that has none is called after its coarse sense, as in `bank#2`."""
    token = model.vocabulary.id(word)
    numbers = [1 + number for number in model.sense_numbers(token)]
    groups = model.vocabulary.groups_of(token)
    as_they_are = {n: model.sense_name(word, n) or numbered(word, 1 + x) for n, x in zip(numbers, groups, strict=True)}

    def name_of(number: int) -> str:
        # `bank#6=bank#2` gives it whatever that one is called.
        other = number_in(naming.get(number, ""), word)
        if other is None:
            return naming.get(number, as_they_are[number])
        return naming[other] if other in naming and number_in(naming[other], word) is None else as_they_are[other]

    return list(map(name_of, numbers))


def _merged_substitutes(
    old_groups: list[int], groups: list[int], fine: list[list[str]], coarse: list[list[str]]
) -> list[list[str]]:
    """Each new coarse sense takes them from its parts in turn. A part is an old coarse sense, where that is whole."""
    merged = []
    for group in range(1 + max(groups)):
        parts = []
        for slot in (slot for slot, other in enumerate(groups) if other == group):
            old_group = old_groups[slot]
            is_whole = {new for old, new in zip(old_groups, groups, strict=True) if old == old_group} == {group}
            parts.append(coarse[old_group] if is_whole else fine[slot])
        in_turn = filter(None, chain.from_iterable(zip_longest(*parts)))
        merged.append(list(dict.fromkeys(in_turn))[:N_TYPICAL])
    return merged
