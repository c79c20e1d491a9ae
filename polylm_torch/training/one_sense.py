"""The quick recipe's first phase: a plain masked language model, trained as fast as we know how.

Nothing here follows the paper. Only the weights outlive the phase.
"""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import Checkpoint, new_model
from polylm_torch.model.config import ModelConfig
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.training.adam import TensorFlowAdam, gradient
from polylm_torch.training.batches import POOL_EXAMPLES, Batches
from polylm_torch.training.corpus import Corpus
from polylm_torch.training.schedule import Rates
from polylm_torch.training.step import Trainer

FINAL_SHARE = 0.03
PEAK_RATE = 2.5e-3
BETA2 = 0.98
MOMENTUM = 0.95
WEIGHT_DECAY = 0.05
WARMUP_SHARE, DECAY_SHARE = 0.02, 0.7
MOST_MASKED = 0.5  # the chance that a rare word becomes a target
COMMON_FREQUENCY = 2e-4  # above this frequency, the chance falls
NEIGHBOUR_OFFSETS = (-1, 1, -2, 2)


def last_step(options: TrainingOptions) -> int:
    """The step after which senses are split. The rest of n_batches trains the whole model."""
    return options.n_batches - max(1, round(options.n_batches * FINAL_SHARE))


def target_probabilities(vocabulary: Vocabulary) -> np.ndarray:
    """Spend the targets on content words, whose senses matter, rather than on `the` and commas."""
    frequencies = (np.array(vocabulary.counts) + 1) / sum(vocabulary.counts)
    return MOST_MASKED * np.minimum(1, np.sqrt(COMMON_FREQUENCY / frequencies))


class PackedBatches(Batches):
    """Rows cut from anywhere in the running text, so that no step is spent on a batch of headings."""

    def __init__(
        self, corpus: Corpus, vocabulary: Vocabulary, options: TrainingOptions, seed: int, max_seq_len: int
    ) -> None:
        super().__init__(corpus, vocabulary, options, seed)
        self.target_probability = np.where(self.target_probability > 0, target_probabilities(vocabulary), 0)
        lengths = np.array([2, 3, 4, 4]) * max_seq_len // 4
        self._sizes = np.clip(lengths - 2, 1, len(corpus.ids))

    def spans(self, pool: int) -> tuple[np.ndarray, np.ndarray]:
        sizes = np.resize(self._sizes, POOL_EXAMPLES)
        return np.random.default_rng([self.seed, 2, pool]).integers(len(self.corpus.ids) - sizes + 1), sizes


class OneSenseTrainer(Trainer):
    """Muon (Jordan et al. 2024) for the encoder's matrices, with its momentum in Adam's m; Adam for the rest."""

    def _make_adam(self, checkpoint: Checkpoint) -> TensorFlowAdam:
        adam = TensorFlowAdam(dict(self.model.named_parameters()), checkpoint.adam, BETA2)
        self._matrices: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for name, parameter in list(adam.parameters.items()):
            if ".encoder." in name and parameter.dim() == 2:
                self._matrices[parameter.shape].append((adam.parameters.pop(name), adam.state.m[name]))
        return adam

    def _rates(self) -> Rates:
        done = (self.global_step + 0.5) / last_step(self._start.options)
        return Rates(PEAK_RATE * min(done / WARMUP_SHARE, 1, (1 - done) / DECAY_SHARE), 1.0, 0.0)

    @torch.no_grad()
    def _apply(self, rate: float, divisor: Tensor, skip: Tensor) -> None:
        if skip:
            return
        super()._apply(rate, divisor, skip)
        self.model.embeddings.mul_(1 - rate * WEIGHT_DECAY)
        for shape, group in self._matrices.items():
            directions = []
            for weight, momentum in group:
                clipped = gradient(weight) / divisor
                directions.append(clipped.lerp_(momentum.lerp_(clipped, 1 - MOMENTUM), MOMENTUM))
            updates = orthogonalise(torch.stack(directions).to(self.model.precision))
            for (weight, _), update in zip(group, updates.float(), strict=True):
                # Scaled to the size of a typical Adam update, so that one rate serves both.
                weight.mul_(1 - rate * WEIGHT_DECAY).sub_(update, alpha=rate * 0.2 * math.sqrt(max(shape)))


def orthogonalise(x: Tensor) -> Tensor:
    """Bring the singular values of a stack of matrices near 1, by Newton-Schulz iteration."""
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.mT.contiguous()).mT
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


@torch.no_grad()
def initial_weights(config: ModelConfig, vocabulary: Vocabulary) -> dict[str, Tensor]:
    """Start with what a model otherwise spends its first thousands of steps on.

    Biases give the frequencies of the targets, positions are sinusoids in the first few dimensions,
    and in the first two layers some heads attend to a neighbour.
    """
    model = new_model(config, vocabulary)
    shares = (np.array(vocabulary.counts) + 1) * target_probabilities(vocabulary)
    model.biases.copy_(torch.from_numpy(np.log(shares / shares.mean())))

    weights = model.state_dict()
    D, head = config.embedding_size, config.embedding_size // config.n_attention_heads
    waves = min(head // 2, D // 12)
    speeds = 2.0 * 0.03 ** torch.linspace(0, 1, waves)
    angles = torch.arange(config.max_seq_len)[:, None] * speeds
    weights["embeddings"][:, : 2 * waves] = 0
    weights["prediction.bert.embeddings.position_embeddings"].zero_()[:, : 2 * waves] = torch.cat(
        [angles.cos(), angles.sin()], 1
    ) * math.sqrt(2 / D)
    for layer in range(min(2, config.n_prediction_layers) if waves else 0):
        scope = f"prediction.bert.encoder.layer_{layer}.attention.self"
        gain = math.sqrt(12 * math.sqrt(head) / (2 * waves))
        for index, offset in enumerate(NEIGHBOUR_OFFSETS[: config.n_attention_heads - 1]):
            cos, sin = (offset * speeds).cos().diag(), (offset * speeds).sin().diag()
            block = slice(index * head, index * head + 2 * waves), slice(2 * waves)
            weights[f"{scope}.query.weight"][block] = gain * torch.cat(
                [torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)]
            )
            weights[f"{scope}.key.weight"][block] = gain * torch.eye(2 * waves)
    return weights


def with_true_frequencies(checkpoint: Checkpoint) -> Checkpoint:
    """Undo, by Bayes' rule, the tilt towards rare words that the choice of targets gave the predictions."""
    tilt = torch.from_numpy(np.log(target_probabilities(checkpoint.vocabulary) / MOST_MASKED))
    biases = checkpoint.weights["biases"]
    return replace(checkpoint, weights={**checkpoint.weights, "biases": biases - tilt.to(biases)})
