"""The quick recipe's first stage: a plain masked language model, trained as fast as we know how.

Nothing here follows the paper. Only the weights outlive the stage.
"""

from dataclasses import replace

import numpy as np
import torch

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import Checkpoint, Run, TrainingState
from polylm_torch.corpus.store import Corpus
from polylm_torch.errors import InputError
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.polylm import PolyLM
from polylm_torch.sense_model import SenseModel, build_network, new_network
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.training.batches import POOL_EXAMPLES, Batches
from polylm_torch.training.curriculum import Portion
from polylm_torch.training.recipes.muon import MuonAndAdam
from polylm_torch.training.schedule import Rates
from polylm_torch.training.stage import Stage

FINAL_SHARE = 0.03  # of the run's steps, which come after this stage
PEAK_RATE = 2.5e-3
WARMUP_SHARE = 0.02
DECAY_SHARE = 0.7
MOST_MASKED = 0.5  # the chance that a rare word becomes a target
COMMON_FREQUENCY = 2e-4  # above this frequency, the chance falls


class OneSense(Stage):
    def batches(self, checkpoint: Checkpoint, portion: Portion, seed: int) -> Batches:
        model = checkpoint.model
        return PackedBatches(portion, model.vocabulary, checkpoint.training.options, seed, model.config.max_seq_len)

    def optimiser(self, network: PolyLM, state: TrainingState) -> MuonAndAdam:
        return MuonAndAdam(network, state.adam)

    def rates(self, state: TrainingState, global_step: int) -> Rates:
        done = (global_step + 0.5) / _n_steps(state.options)
        return Rates(PEAK_RATE * min(done / WARMUP_SHARE, 1, (1 - done) / DECAY_SHARE), 1.0, 0.0)

    def last_step(self, state: TrainingState, run: Run) -> int:
        return _n_steps(state.options)

    def final_config(self, config: ModelConfig) -> ModelConfig:
        return replace(config, use_disambiguation_layer=True)

    def check_corpus(self, checkpoint: Checkpoint, run: Run, corpus: Corpus) -> None:
        if not corpus.counts[checkpoint.model.vocabulary.encode(run.settings["senses_to_come"])].any():
            raise InputError("none of the words that are to get senses is in the corpus; check --vocab_path")

    def scheduled(self, state: TrainingState, run: Run, steps: int | None, gently: bool) -> tuple[TrainingState, int]:
        last_step = steps or state.options.n_batches
        least = max(state.global_step, 1)
        if last_step <= least:
            raise InputError(f"--preset quick needs more than {least} steps to reach its senses")
        return replace(state, options=replace(state.options, n_batches=last_step)), last_step


def _n_steps(options: TrainingOptions) -> int:
    return options.n_batches - max(1, round(options.n_batches * FINAL_SHARE))


def target_probabilities(vocabulary: Vocabulary) -> np.ndarray:
    """Spend the targets on content words, whose senses matter, rather than on `the` and commas."""
    frequencies = (np.array(vocabulary.counts, float) + 1) / sum(vocabulary.counts)
    return MOST_MASKED * np.minimum(1, np.sqrt(COMMON_FREQUENCY / frequencies))


class PackedBatches(Batches):
    """Rows cut from anywhere in the running text, so that no step is spent on a batch of headings."""

    def __init__(
        self, portion: Portion, vocabulary: Vocabulary, options: TrainingOptions, seed: int, max_seq_len: int
    ) -> None:
        super().__init__(portion, vocabulary, options, seed)
        self.masker.target_probability = np.where(
            self.masker.target_probability > 0, target_probabilities(vocabulary), 0
        )
        lengths = np.array([2, 3, 4, 4], np.int64) * max_seq_len // 4
        self._sizes = np.clip(lengths - 2, 1, portion.bounds[-1])

    def spans(self, pool: int) -> tuple[np.ndarray, np.ndarray]:
        sizes = np.resize(self._sizes, POOL_EXAMPLES)
        n_tokens = self.portion.bounds[-1]
        if not self.portion.in_order:
            return np.random.default_rng([self.seed, 2, pool]).integers(n_tokens - sizes + 1), sizes
        starts = (pool * sizes.sum() + sizes.cumsum() - sizes) % n_tokens
        return np.minimum(starts, n_tokens - sizes), sizes


@torch.no_grad()
def first_network(config: ModelConfig, vocabulary: Vocabulary, generator: torch.Generator) -> PolyLM:
    """It starts with what a model otherwise spends its first thousands of steps on, the targets' frequencies too."""
    network = new_network(config, vocabulary, generator)
    shares = (np.array(vocabulary.counts, float) + 1) * target_probabilities(vocabulary)
    network.biases.copy_(torch.from_numpy(np.log(shares / shares.mean())))
    network.embeddings[:, : network.encoder("prediction").give_head_start()] = 0
    return network


def with_true_frequencies(model: SenseModel) -> SenseModel:
    """Undo, by Bayes' rule, the tilt towards rare words that the choice of targets gave the predictions."""
    tilt = torch.from_numpy(np.log(target_probabilities(model.vocabulary) / MOST_MASKED))
    weights = model.weights
    weights["biases"] = weights["biases"] - tilt.to(weights["biases"])
    return replace(model, network=build_network(model.config, model.vocabulary, weights))
