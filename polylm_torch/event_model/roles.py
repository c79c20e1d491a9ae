"""An event is one head word in each of up to seven roles."""

import re
from collections.abc import Mapping

from polylm_torch.errors import InputError
from polylm_torch.text.characters import canonical

ROLES = "verb", "agent", "patient", "location", "time", "manner", "other"
# Other names for them, in small letters: PropBank's, and those of the sets of ratings.
ROLE_ALIASES = {
    **dict.fromkeys(["v", "predicate"], "verb"),
    **dict.fromkeys(["a0", "arg0", "subject"], "agent"),
    **dict.fromkeys(["a1", "arg1", "object"], "patient"),
    **dict.fromkeys(["am-loc", "argm-loc"], "location"),
    **dict.fromkeys(["am-tmp", "argm-tmp"], "time"),
    **dict.fromkeys(["am-mnr", "argm-mnr", "instrument"], "manner"),
    **dict.fromkeys(["a2", "arg2", "recipient"], "other"),
}

Fillers = Mapping[str, str]  # an event's words, by their roles

_SEPARATOR = re.compile(r"[\s_]+")


def role_named(name: object) -> str:
    role = str(name).strip().lower()
    role = ROLE_ALIASES.get(role, role)
    if role not in ROLES:
        raise InputError(f"a role is one of {', '.join(ROLES)}, or PropBank's name for one, not {name!r:.40}")
    return role


def spelled(word: str) -> str:
    """As the model's vocabulary has it. `Pick_up` is `pick up`."""
    if word.isascii() and word.isalpha():
        return word.lower()
    return _SEPARATOR.sub(" ", canonical(word)).strip().lower()
