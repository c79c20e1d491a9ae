"""Thematic fit from a language model, from an event model, and from the two together."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polylm_torch.event_model.model import EventModel, FitQuestion
from polylm_torch.event_model.roles import role_named
from polylm_torch.inference.fillers import Filled, log_probabilities
from polylm_torch.inference.fit import Event, fit_scores
from polylm_torch.sense_model import SenseModel

EVENT_WEIGHT = 0.75  # against the language model's 1. It was chosen on Padó's ratings and DTFit's.


class Fits(NamedTuple):
    """Scores of some rows. They are NaN where a word is unknown."""

    by_model: dict[str, np.ndarray]  # the last is the one that was asked for
    alone: np.ndarray  # of the filler, whatever the verb


class Fitters(NamedTuple):
    """One of them, or both."""

    language: SenseModel | None
    events: EventModel | None = None

    def of_events(self, events: Sequence[Event]) -> Fits:
        of_language = fit_scores(self.language, events) if self.language else None
        return self._joined(of_language, list(map(_question, events)))

    def of_sentences(self, sentences: Sequence[Filled], questions: Sequence[FitQuestion]) -> Fits:
        """The event model is asked the `questions`, which say the same."""
        if not self.language:
            return self._joined(None, questions)
        opening = "it is the" if self.language.stream.language == "en" else ""
        alone = log_probabilities(self.language, [Filled(opening, sentence.filler, ".") for sentence in sentences])
        return self._joined((log_probabilities(self.language, sentences), alone), questions)

    def _joined(self, of_language: tuple[np.ndarray, np.ndarray] | None, questions: Sequence[FitQuestion]) -> Fits:
        if not self.events:
            assert of_language
            return Fits({"model": of_language[0]}, of_language[1])
        of_events = self.events.fit_scores(questions)
        if not of_language:
            return Fits({"model": of_events}, self.events.biases(question.filler for question in questions))
        fit, alone = of_language
        # Against a word at random, so that one which the event model lacks can count as 0.
        evidence = np.nan_to_num(of_events + math.log(len(self.events.words)))
        return Fits({"model": fit, "events": of_events, "combined": fit + EVENT_WEIGHT * evidence}, alone)


def _question(event: Event) -> FitQuestion:
    others = {"verb": event.verb, "agent": event.agent} if event.agent else {"verb": event.verb}
    return FitQuestion(role_named(event.role), event.filler, others)
