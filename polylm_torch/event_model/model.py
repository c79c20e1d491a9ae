"""An event model that answers questions in plain strings."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from polylm_torch.errors import InputError, require_whole
from polylm_torch.event_model.dataset import UNKNOWN
from polylm_torch.event_model.network import MISSING, ResRoFa
from polylm_torch.event_model.roles import ROLES, Fillers, role_named, spelled

_AT_ONCE = 256


class FitQuestion(NamedTuple):
    """How well does a word fill a role, beside an event's other words?"""

    role: str
    filler: str
    others: Fillers


@dataclass(frozen=True)
class EventReport:
    """What an event model was trained on, and how it does on the events that were held out."""

    events: int
    by_role: dict[str, int]  # the events that have each
    words: int  # in its vocabulary
    epochs: int
    held_out_events: int
    loss: float  # the sum of the word's and the role's cross-entropies
    word_accuracy: float  # a word that is not in the vocabulary counts as missed
    role_accuracy: float


@dataclass(frozen=True, eq=False, repr=False)
class EventModel:
    """What `events` and `load_events` return. `word in model` says whether it knows a word. Give words as lemmas."""

    network: ResRoFa
    words: list[str]
    report: EventReport

    def __repr__(self) -> str:
        return f"<event model: {self.report.words:,} words, from {self.report.events:,} events>"

    def __contains__(self, word: str) -> bool:
        return spelled(word) in self._ids

    @torch.no_grad()
    def fillers(self, role: str, top: int = 10, **event: str) -> dict[str, float]:
        """A role's likeliest fillers, as in `fillers("patient", verb="eat", agent="child")`.

        Args:
            role: `verb`, `agent`, `patient`, `location`, `time`, `manner` or `other`, or PropBank's name for one.
            top: How many to give.
            **event: The words in the other roles.

        Returns:
            Words with their probabilities, the likeliest first.

        Raises:
            InputError: If a word or a role is unknown, or the event has that role already.
        """
        require_whole("top", top, least=1)
        role = self._trained_role(role)
        contexts = self._contexts([self._checked(event, without=role)])
        p = self.network.word_scores(contexts, self._tensor([ROLES.index(role)]))[0].softmax(0)
        p[UNKNOWN] = -1
        best = p.topk(min(top, len(self._ids)))
        return {self.words[index]: chance for chance, index in zip(best[0].tolist(), best[1].tolist(), strict=True)}

    @torch.no_grad()
    def roles(self, word: str, **event: str) -> dict[str, float]:
        """A word's likeliest roles, as in `roles("knife", verb="cut")`.

        Args:
            word: One that takes part in the event.
            **event: The words whose roles are known.

        Returns:
            The roles that are still free, with their probabilities, the likeliest first.

        Raises:
            InputError: If a word or a role is unknown.
        """
        others = self._checked(event)
        scores = self.network.role_scores(self._contexts([others]), self._tensor([self._id(word)]))[0]
        free = [index for index, role in enumerate(ROLES) if role not in others and self.report.by_role[role]]
        chances = zip((ROLES[index] for index in free), scores[free].softmax(0).tolist(), strict=True)
        return dict(sorted(chances, key=lambda pair: -pair[1]))

    def fit(self, verb: str, role: str, fillers: Iterable[str], agent: str | None = None) -> np.ndarray:
        """How well nouns fill a role of a verb: their log probabilities, without the bias that favours common words.

        Args:
            verb: With any particle, as in `pick up`.
            role: As for `fillers`.
            fillers: The nouns.
            agent: Who acts, for the other roles.

        Returns:
            A score for each noun. Higher is better.

        Raises:
            InputError: If a word or the role is unknown.
        """
        if isinstance(fillers, str):
            raise InputError(f"expected a list of words, not the single string {fillers!r:.40}")
        role = self._trained_role(role)
        others = self._checked({"verb": verb, "agent": agent} if agent else {"verb": verb}, without=role)
        nouns = [self.words[self._id(filler)] for filler in fillers]
        return self.fit_scores([FitQuestion(role, noun, others) for noun in nouns])

    @torch.no_grad()
    def fit_scores(self, questions: Sequence[FitQuestion]) -> np.ndarray:
        """NaN where a word is unknown, or a role was never seen."""
        scores = np.full(len(questions), math.nan)
        known = [number for number, question in enumerate(questions) if self._can_answer(question)]
        for start in range(0, len(known), _AT_ONCE):
            numbers = known[start : start + _AT_ONCE]
            some = [questions[number] for number in numbers]
            contexts = self._contexts([question.others for question in some])
            roles = self._tensor([ROLES.index(question.role) for question in some])
            fillers = self._tensor([[self._id(question.filler)] for question in some])
            of_all_words = self.network.word_scores(contexts, roles, with_biases=False).log_softmax(1)
            scores[numbers] = of_all_words.gather(1, fillers)[:, 0].cpu().numpy()
        return scores

    def biases(self, words: Iterable[str]) -> np.ndarray:
        """How likely each is whatever the event, as a logarithm. NaN for one that is unknown."""
        biases = self.network.word_biases.tolist()
        return np.array([biases[self._id(word)] if word in self else math.nan for word in words])

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words) if index != UNKNOWN}

    def _id(self, word: object) -> int:
        if not isinstance(word, str) or word not in self:
            raise InputError(f"unknown word: {word!r:.40} is not in the event model's vocabulary of lemmas")
        return self._ids[spelled(word)]

    def _trained_role(self, name: str) -> str:
        role = role_named(name)
        if not self.report.by_role[role]:
            raise InputError(f"none of this model's events had the role {role}")
        return role

    def _can_answer(self, question: FitQuestion) -> bool:
        event = {question.role: question.filler, **question.others}
        return all(self.report.by_role[role] and word in self for role, word in event.items())

    def _checked(self, event: Fillers, without: str | None = None) -> Fillers:
        named = {self._trained_role(role): word for role, word in event.items()}
        if not named:
            raise InputError("give at least one word of the event, as in verb='eat'")
        if len(named) < len(event) or without in named:
            raise InputError("a role is given twice; each holds one word, and that which is asked about holds none")
        return named

    def _contexts(self, events: Sequence[Fillers]) -> Tensor:
        rows = [[self._id(event[role]) if role in event else MISSING for role in ROLES] for event in events]
        return self.network.contexts(self._tensor(rows))

    def _tensor(self, ids: list[int] | list[list[int]]) -> Tensor:
        return torch.tensor(ids, device=self.network.words.device)
