"""Events as rows of ids, with their vocabulary and a held-out part."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from polylm_torch.errors import InputError
from polylm_torch.event_model.network import MISSING
from polylm_torch.event_model.roles import ROLES, Fillers

UNKNOWN = 0  # the id of every word that is too rare
LEAST_EVENTS = 20

_LEAST_COUNT = 2
_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 3000


@dataclass(frozen=True)
class EventData:
    words: list[str]  # by id, the commonest first. That of UNKNOWN is empty.
    training: Tensor  # [N, 7]
    held_out: Tensor

    @classmethod
    def of(cls, events: Iterable[Fillers], most_words: int) -> EventData:
        """The split is the same for every seed, so that runs can be compared."""
        all_words, rows = _numbered(events)
        if not len(rows):
            raise InputError(
                "the data has no event with two roles or more. "
                f"CoNLL-U needs its UPOS, HEAD and DEPREL, and a table needs some of the columns {', '.join(ROLES)}"
            )
        if len(rows) < LEAST_EVENTS:
            raise InputError(f"the data has {len(rows)} events with two roles or more, and {LEAST_EVENTS} are needed")
        rows = np.random.default_rng(0).permutation(rows)
        n_held_out = min(_MOST_HELD_OUT, round(_HELD_OUT_SHARE * len(rows)))
        training = rows[n_held_out:]
        counts = np.bincount(training[training != MISSING], minlength=len(all_words))
        kept = np.argsort(-counts, kind="stable")[:most_words]
        kept = kept[counts[kept] >= _LEAST_COUNT]
        if len(kept) < 2:
            raise InputError(f"fewer than two words occur {_LEAST_COUNT} times; give more events")
        ids = np.full(len(all_words), UNKNOWN)
        ids[kept] = np.arange(1, len(kept) + 1)
        encoded = torch.from_numpy(np.where(rows == MISSING, MISSING, ids[rows]))
        return cls(["", *(all_words[index] for index in kept)], encoded[n_held_out:], encoded[:n_held_out])

    @property
    def shares(self) -> Tensor:
        """[V]: of each word among the training targets."""
        counts = self.training[self.training != MISSING].bincount(minlength=len(self.words)).clamp(min=1)
        return counts / counts.sum()

    @property
    def counts_by_role(self) -> dict[str, int]:
        counts = (self.training != MISSING).sum(0) + (self.held_out != MISSING).sum(0)
        return dict(zip(ROLES, counts.tolist(), strict=True))


def _numbered(events: Iterable[Fillers]) -> tuple[list[str], np.ndarray]:
    numbers: dict[str, int] = {}
    cells = array("i")
    for event in events:
        for role in ROLES:
            word = event.get(role)
            cells.append(numbers.setdefault(word, len(numbers)) if word else MISSING)
    return list(numbers), np.array(cells).reshape(-1, len(ROLES))
