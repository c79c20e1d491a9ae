"""Thematic fit: how well a noun fills a role of a verb."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polylm_torch.errors import InputError
from polylm_torch.inference.fillers import Filled, log_probabilities
from polylm_torch.sense_model import SenseModel

# These, the plain verb and its weight were chosen on Padó's ratings and DTFit's. None inflects the verb.
TEMPLATES = {
    "agent": (
        "the _ will {verb} them .",
        "the _ will {verb} someone .",
        "the _ had to {verb} them .",
        "it is the job of a _ to {verb} .",
        "it is common for a _ to {verb} .",
    ),
    "patient": (
        "{agent} will {verb} the _ .",
        "{agent} was about to {verb} the _ .",
        "{agent} had to {verb} the _ .",
        "it is common for {agent} to {verb} a _ .",
    ),
    "recipient": (
        "{agent} will {verb} it to the _ .",
        "{agent} will {verb} the _ something .",
        "{agent} had to {verb} something to a _ .",
    ),
    "instrument": (
        "{agent} will {verb} it with the _ .",
        "{agent} had to use a _ to {verb} it .",
        "it is common for {agent} to {verb} with a _ .",
    ),
    "location": (
        "{agent} will {verb} in the _ .",
        "{agent} will {verb} at the _ .",
        "{agent} had to go to a _ to {verb} .",
    ),
}
PLAIN_VERB = "take"
PLAIN_WEIGHT = 0.5
MOST_CHARACTERS = 100  # of a verb or a noun

_PROPBANK = {"a0": "agent", "a1": "patient", "a2": "recipient", "am-mnr": "instrument", "am-loc": "location"}


class Event(NamedTuple):
    verb: str
    role: str
    filler: str
    agent: str | None = None  # for the other roles; by default `someone`

    def checked(self) -> Event:
        """With its role as TEMPLATES names it."""
        role = _PROPBANK.get(self.role.strip().lower(), self.role.strip().lower())
        if role not in TEMPLATES:
            known = ", ".join(f"{name} ({label.upper()})" for label, name in _PROPBANK.items())
            raise InputError(f"the role is one of {known}, not {self.role!r:.40}")
        if role == "agent" and self.agent:
            raise InputError("an agent can be given only for the other roles")
        for word in self.verb, self.filler, self.agent or "someone":
            if not 0 < len(word.strip()) <= MOST_CHARACTERS:
                raise InputError(f"a verb or noun has 1 to {MOST_CHARACTERS} characters, unlike {word!r:.40}")
        return self._replace(verb=self.verb.strip(), role=role, filler=self.filler.strip())


def fit_scores(model: SenseModel, events: Sequence[Event]) -> tuple[np.ndarray, np.ndarray]:
    """The fit of each, and its filler's log probability with a plain verb. Both are NaN where a word is unknown.

    The fit is the filler's mean log probability in the role's templates, less half of the other figure. So it
    counts for something that a noun is common, but not for everything.
    """
    if model.stream.language != "en":
        raise InputError(f"the templates are English, and this model's language is {model.stream.language!r}")
    own = _mean_over_templates(model, events)
    plain = _mean_over_templates(model, [event._replace(verb=PLAIN_VERB) for event in events])
    own[[bool(unknown_words(model, event)) for event in events]] = np.nan
    return own - PLAIN_WEIGHT * plain, plain


def unknown_words(model: SenseModel, event: Event) -> list[str]:
    def is_known(word: str) -> bool:
        ids = model.vocabulary.encode(model.stream.tokens(word))
        return bool(ids) and model.vocabulary.unknown_id not in ids

    return [word for word in (event.verb, event.filler, event.agent) if word and not is_known(word)]


def _mean_over_templates(model: SenseModel, events: Sequence[Event]) -> np.ndarray:
    sentences = [_filled(template, event) for event in events for template in TEMPLATES[event.role]]
    owners = [index for index, event in enumerate(events) for _ in TEMPLATES[event.role]]
    return np.bincount(owners, log_probabilities(model, sentences), len(events)) / np.bincount(owners)


def _filled(template: str, event: Event) -> Filled:
    agent = f"the {event.agent}" if event.agent else "someone"
    before, after = (part.format(verb=event.verb, agent=agent).strip() for part in template.split("_"))
    if before.endswith(" a") and event.filler[0].lower() in "aeiou":
        before += "n"
    return Filled(before, event.filler, after)
