"""Senses' names, as users write them."""

import re

from polylm_torch.errors import InputError
from polylm_torch.model.centres import NO_SENSE_NAME
from polylm_torch.text.characters import blanked, canonical

MOST_CHARACTERS = 200
MOST_SENSES = 64  # of a word that is taught


def clean_name(written: str) -> str:
    name = " ".join(canonical(blanked(written)).split())
    if len(name) > MOST_CHARACTERS:
        raise InputError(f"a sense's name has at most {MOST_CHARACTERS} characters, unlike {name[:40]!r}...")
    return name


def name_key(name: str) -> str:
    """What tells names apart. Capitals do not, since spreadsheets add their own."""
    return name.casefold()


def is_no_sense(name: str) -> bool:
    return name_key(name) == NO_SENSE_NAME


def number_in(name: str, word: str) -> int | None:
    """That of a name such as `bank#2`, which stands for a sense that has no name of its own."""
    match = re.fullmatch(rf"{re.escape(name_key(word))}#([0-9]{{1,4}})", name_key(name))
    return int(match[1]) if match else None
