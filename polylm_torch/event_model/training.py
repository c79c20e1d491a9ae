"""Training an event model, in a way that a killed run can go on exactly."""

import logging
import math
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from xxhash import xxh3_128

from polylm_torch.checkpoint.tensor_files import load_tensors, save_tensors
from polylm_torch.errors import DivergedError, InputError
from polylm_torch.event_model.dataset import UNKNOWN, EventData
from polylm_torch.event_model.network import BY_WORD, ResRoFa, targets_of
from polylm_torch.progress import Progress
from polylm_torch.writing import replacing

log = logging.getLogger(__name__)

# The authors have 0.1 throughout, from which the dense layers do not recover in a few thousand steps.
# These were chosen by the held-out loss.
WORD_RATE = 0.3  # of the tables that have a row for each word
OTHER_RATE = 0.02
EPSILON = 1e-4
BATCH_EVENTS = 1100  # which have about 3,000 targets
N_RIVALS = 256  # words that stand for the whole vocabulary in a step's softmax
SECONDS_BETWEEN_SAVES = 60

_USUAL_STEPS = 2000  # where no epochs are given
_MOST_USUAL_EPOCHS = 10
_LEAST_STEPS_AN_EPOCH = 20
_RIVAL_FLATNESS = 0.75  # as in word2vec


class HeldOutScores(NamedTuple):
    loss: float  # the sum of the two cross-entropies
    word_accuracy: float
    role_accuracy: float


class EventTrainer:
    def __init__(self, network: ResRoFa, data: EventData) -> None:
        self._network = network
        self._events = data.training
        self._seed = network.settings.seed
        self._weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self._squares = {name: torch.zeros_like(weight) for name, weight in self._weights.items()}  # Adagrad's sums
        chances = data.shares.double() ** _RIVAL_FLATNESS
        self._chances = chances / chances.sum()
        least_batches = min(_LEAST_STEPS_AN_EPOCH, len(self._events))
        self._n_batches = max(math.ceil(len(self._events) / BATCH_EVENTS), least_batches)
        usual_epochs = min(math.ceil(_USUAL_STEPS / self._n_batches), _MOST_USUAL_EPOCHS)
        self.n_epochs = network.settings.epochs or usual_epochs

    def train(self, scratch: Path) -> None:
        """The state is saved in `scratch` now and then, under a name that only the same run has."""
        state_file = scratch / f"{self._digest()}.safetensors"
        done = self._resume(state_file)
        last_saved = time.monotonic()
        with Progress("training", self.n_epochs * self._n_batches - done) as progress:
            for epoch in range(done // self._n_batches, self.n_epochs):
                order = torch.from_numpy(np.random.default_rng([self._seed, epoch]).permutation(len(self._events)))
                for rows in order.tensor_split(self._n_batches)[done % self._n_batches :]:
                    done += 1
                    self._step(self._events[rows], done)
                    progress.advance()
                    if time.monotonic() - last_saved >= SECONDS_BETWEEN_SAVES:
                        self._save(state_file, done)
                        last_saved = time.monotonic()

    def _step(self, events: Tensor, number: int) -> None:
        network = self._network
        events = events.to(network.words.device)
        words, roles = targets_of(events)
        contexts = network.contexts_of_targets(events)
        word_loss = self._word_loss(contexts, words, roles, number)
        loss = word_loss + F.cross_entropy(network.role_scores(contexts, words), roles)
        if not loss.isfinite():
            raise DivergedError(f"the loss is not finite at step {number:,}")
        gradients = torch.autograd.grad(loss, list(self._weights.values()))
        for name, gradient in zip(self._weights, gradients, strict=True):
            rate = WORD_RATE if name in BY_WORD else OTHER_RATE
            adagrad_step(self._weights[name], self._squares[name], gradient, rate)

    def _word_loss(self, contexts: Tensor, words: Tensor, roles: Tensor, step: int) -> Tensor:
        """Of a large vocabulary, a sampled softmax (Jean et al. 2015), which needs a hundredth of the products."""
        network = self._network
        if len(self._chances) <= 4 * N_RIVALS:
            return F.cross_entropy(network.word_scores(contexts, roles), words)
        drawn = np.random.default_rng([self._seed, step, 1]).choice(len(self._chances), N_RIVALS, p=self._chances)
        rivals = torch.from_numpy(drawn).to(words.device)
        queries = network.word_queries(contexts, roles)
        # Each rival stands for as many words as it is unlikely to be drawn.
        biases = network.word_biases - (N_RIVALS * self._chances).log().to(queries)
        own = (queries * F.embedding(words, network.word_outputs, sparse=True)).sum(1) + biases.index_select(0, words)
        rival_outputs = F.embedding(rivals, network.word_outputs, sparse=True)
        of_rivals = F.linear(queries, rival_outputs, biases.index_select(0, rivals))
        of_rivals = of_rivals.masked_fill(words[:, None] == rivals, -1e4)
        return F.softplus(of_rivals.logsumexp(1) - own).mean()

    def _digest(self) -> str:
        digest = xxh3_128(repr(self._network.settings).encode())
        for tensor in self._events, self._network.words:
            digest.update(tensor.detach().cpu().numpy().data)
        return digest.hexdigest()

    def _state(self) -> dict[str, Tensor]:
        squares = {f"squares.{name}": tensor for name, tensor in self._squares.items()}
        return {name: weight.detach() for name, weight in self._weights.items()} | squares

    def _save(self, path: Path, done: int) -> None:
        with replacing(path) as partial:
            save_tensors(self._state() | {"steps": torch.tensor(done)}, partial)

    def _resume(self, path: Path) -> int:
        """Returns the number of steps that are done."""
        if not path.exists():
            return 0
        try:
            saved = load_tensors(path)
        except InputError:
            log.warning("the saved state of this run is damaged, so it starts again")
            return 0
        for name, tensor in self._state().items():
            tensor.copy_(saved[name])
        log.info("%s", f"resuming at step {int(saved['steps']):,}")
        return int(saved["steps"])


@torch.no_grad()
def adagrad_step(weight: Tensor, squares: Tensor, gradient: Tensor, rate: float) -> None:
    """As `torch.optim.Adagrad`, with its state as a plain tensor. Only the rows with a gradient are touched."""
    if not gradient.is_sparse:
        squares.addcmul_(gradient, gradient)
        weight.addcdiv_(gradient, squares.sqrt().add_(EPSILON), value=-rate)
        return
    gradient = gradient.coalesce()
    (rows,) = gradient.indices()
    own_weight = weight.index_select(0, rows)
    own_squares = squares.index_select(0, rows)
    adagrad_step(own_weight, own_squares, gradient.values(), rate)
    weight.index_copy_(0, rows, own_weight)
    squares.index_copy_(0, rows, own_squares)


@torch.no_grad()
def held_out_scores(network: ResRoFa, events: Tensor) -> HeldOutScores:
    """With the whole softmax."""
    totals = torch.zeros(3)
    n_targets = 0
    for some in events.to(network.words.device).split(100):
        words, roles = targets_of(some)
        contexts = network.contexts_of_targets(some)
        of_words = network.word_scores(contexts, roles)
        of_roles = network.role_scores(contexts, words)
        losses = F.cross_entropy(of_words, words, reduction="none") + F.cross_entropy(of_roles, roles, reduction="none")
        is_right_word = (of_words.argmax(1) == words) & (words != UNKNOWN)
        totals += torch.stack([losses, is_right_word, of_roles.argmax(1) == roles]).sum(1).cpu()
        n_targets += len(words)
    return HeldOutScores(*(totals / n_targets).tolist())
