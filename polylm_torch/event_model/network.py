"""The event model's network. With * for the elementwise product:

    p = E[word] * R[role]        h = p + W2 PReLU(W1 p)        c = the mean of h over the six other slots
    P(word) = softmax(Wo ((Wc c) * R'[target role]) + b)
    P(role) = softmax(Wr ((Wd c) * E'[target word]) + b')

Shapes: B events, T targets, V words, H the heads' width. An event is a row of seven ids, with MISSING for no word.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from polylm_torch.event_model.roles import ROLES
from polylm_torch.event_model.settings import EventSettings

MISSING = -1
WORD_DEVIATION = 0.1  # at the start
BY_WORD = "words", "own_target_words", "word_outputs", "word_biases"  # the weights with a row for each


class ResRoFa(nn.Module):
    def __init__(self, settings: EventSettings, n_words: int) -> None:
        """The weights are not set. `initialise` them, or load some."""
        super().__init__()
        self.settings = settings
        H = settings.head_width
        slot_width = settings.width + settings.joined_width
        self.words = _weights(n_words, settings.width)  # E
        self.roles = _weights(len(ROLES), settings.joined_width or settings.width)  # R
        self.into_residual = _weights(slot_width, slot_width)  # W1
        self.slopes = _weights(slot_width)
        self.out_of_residual = _weights(slot_width, slot_width)  # W2
        self.into_word_head = _weights(H, slot_width)  # Wc
        self.word_outputs = _weights(n_words, H)  # Wo
        self.word_biases = _weights(n_words)  # b
        self.into_role_head = _weights(H, slot_width)  # Wd
        self.role_outputs = _weights(len(ROLES), H)  # Wr
        self.role_biases = _weights(len(ROLES))  # b'
        self.own_target_words = None if settings.shared else _weights(n_words, H)  # E'
        # A small role vector is too narrow to multiply the head's.
        self.own_target_roles = None if settings.shared and not settings.joined_width else _weights(len(ROLES), H)  # R'

        self.roles.requires_grad_(settings.role_vectors != "one_hot")
        self.words.requires_grad_(not settings.frozen)
        self.target_words.requires_grad_(not settings.frozen)

    @property
    def target_words(self) -> Tensor:
        return self.words if self.own_target_words is None else self.own_target_words

    @property
    def target_roles(self) -> Tensor:
        return self.roles if self.own_target_roles is None else self.own_target_roles

    @torch.no_grad()
    def initialise(self, shares: Tensor, generator: torch.Generator) -> None:
        """`shares` [V] are those of the words among the targets, so the biases start by knowing their frequencies."""
        dense = self.into_residual, self.out_of_residual, self.into_word_head, self.into_role_head, self.role_outputs
        for matrix in dense:
            nn.init.xavier_uniform_(matrix, generator=generator)
        for table in self.words, self.target_words:
            table.normal_(0, WORD_DEVIATION, generator=generator)
        for table in self.roles, self.target_roles:
            table.normal_(1, 0.5, generator=generator)
        if self.settings.role_vectors == "one_hot":
            self.roles.copy_(torch.eye(len(ROLES)))
        self.slopes.fill_(0.25)
        self.word_outputs.zero_()
        self.word_biases.copy_(shares.log())
        self.role_biases.zero_()

    def contexts(self, events: Tensor) -> Tensor:
        """[B, width]: c, for a target that is not among the events' words."""
        return self._slots_and_sums(events)[1] / (len(ROLES) - 1)

    def contexts_of_targets(self, events: Tensor) -> Tensor:
        """[T, width]: c for each word of the events in turn. Each slot is computed once, for all that it informs."""
        slots, sums = self._slots_and_sums(events)
        rows, _ = (events != MISSING).nonzero().T
        return (sums.index_select(0, rows) - slots) / (len(ROLES) - 1)

    def word_queries(self, contexts: Tensor, roles: Tensor) -> Tensor:
        """[T, H], whose product with a row of Wo is that word's score, less its bias."""
        return F.linear(contexts, self.into_word_head) * F.embedding(roles, self.target_roles)

    def word_scores(self, contexts: Tensor, roles: Tensor, with_biases: bool = True) -> Tensor:
        """[T, V], before the softmax."""
        biases = self.word_biases if with_biases else None
        return F.linear(self.word_queries(contexts, roles), self.word_outputs, biases)

    def role_scores(self, contexts: Tensor, words: Tensor) -> Tensor:
        """[T, 7], before the softmax."""
        queries = F.linear(contexts, self.into_role_head) * F.embedding(words, self.target_words, sparse=True)
        return F.linear(queries, self.role_outputs, self.role_biases)

    def _slots_and_sums(self, events: Tensor) -> tuple[Tensor, Tensor]:
        """h for each word, and its sum for each event. An empty slot has h = 0."""
        rows, roles = (events != MISSING).nonzero().T
        of_words = F.embedding(events[rows, roles], self.words, sparse=True)
        of_roles = F.embedding(roles, self.roles)
        p = torch.cat([of_words, of_roles], 1) if self.settings.joined_width else of_words * of_roles
        h = p + F.linear(F.prelu(F.linear(p, self.into_residual), self.slopes), self.out_of_residual)
        return h, h.new_zeros(len(events), h.shape[1]).index_add(0, rows, h)


def targets_of(events: Tensor) -> tuple[Tensor, Tensor]:
    """The words [T] and roles [T], in the order of `contexts_of_targets`."""
    rows, roles = (events != MISSING).nonzero().T
    return events[rows, roles], roles


def _weights(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape))
