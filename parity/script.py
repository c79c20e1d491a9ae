"""The inputs of a live check, laid out as a recording that holds no results yet."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from parity.masks import draw_masks
from parity.recording import Arrays, Recording, inside, without_marks
from parity.schedules import steps_around_bends
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.corpus.store import Corpus
from polylm_torch.model.batch import Batch, pad_rows
from polylm_torch.model.config import ModelConfig
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.training.batches import Batches
from polylm_torch.training.curriculum import Portion

ROWS = 8
N_CONSECUTIVE_STEPS = 5
N_QUERIES = 8
CANDIDATES = 3


def make_script(
    checkpoint: Checkpoint, corpus: Corpus | None, seed: int, towers: int, sensitivity: Callable[[Arrays], float]
) -> Recording:
    """Each batch is the least sensitive of a few, as the reference judges before the port has seen any.

    A trained model magnifies rounding so much on about one batch in a hundred that no float32 program can
    meet the bounds there.
    """
    options = checkpoint.training.options
    rng = np.random.default_rng([seed, 1])
    made_up = random_batches(checkpoint, seed)
    real = corpus_batches(checkpoint, corpus, seed) if corpus else made_up
    # A term with no weight would go unchecked, so these are never the neutral values.
    loss_weights = {"@dl_r": options.dl_r if options.dl_r != 1 else 1.5, "@ml_coeff": options.ml_coeff or 0.1}

    def draw(batches: Iterator[Batch], dropout: bool) -> tuple[Recording, Recording]:
        """Inputs, and their dropout if they are to have any."""
        rate = dropout_rate(checkpoint)
        candidates = []
        for inputs in map(as_arrays, islice(batches, CANDIDATES)):
            masks = {"@dropout": rate, **draw_masks(checkpoint.model.config, inputs, rate, rng)} if dropout else {}
            candidates.append((inputs, masks))
        return min(candidates, key=lambda candidate: sensitivity(without_marks(candidate[0] | candidate[1])))

    def batch(batches: Iterator[Batch], dropout: bool = False) -> Recording:
        inputs, masks = draw(batches, dropout)
        return loss_weights | inside("inputs", inputs) | masks

    def step(batches: Iterator[Batch], n_towers: int, dropout: bool = False, keeps_state: bool = True) -> Recording:
        entries: Recording = dict.fromkeys(["variables/", "adam_m/"] if keeps_state else [])
        for tower in range(n_towers):
            inputs, masks = draw(batches, dropout)
            entries |= inside(f"tower_{tower}", inputs | masks)
        return entries

    groups = {
        "batches/0": batch(real),
        "batches/1": batch(real, dropout=True),
        "rescaled_batches/0": batch(made_up),
        # Each of these is one step from the same state on both sides, so no rounding is carried into it.
        "steps/0": step(real, towers),
        "unclipped_steps/0": step(made_up, towers, dropout=True),
        "fresh_steps/0": step(made_up, 1),
    }
    for k in range(N_CONSECUTIVE_STEPS):
        groups[f"slow_steps/{k}"] = step(made_up, 1, keeps_state=k + 1 == N_CONSECUTIVE_STEPS)
    script = {path: value for name, group in groups.items() for path, value in inside(name, group).items()}
    return script | steps_around_bends(options) | _queries(checkpoint, rng)


def dropout_rate(checkpoint: Checkpoint) -> float:
    return checkpoint.model.config.dropout or ModelConfig.dropout


def _queries(checkpoint: Checkpoint, rng: np.random.Generator) -> Recording:
    """Texts on both sides of the window's length, each about a token with several senses."""
    vocabulary = checkpoint.model.vocabulary
    max_seq_len = checkpoint.model.config.max_seq_len
    script: Recording = {}
    sampler = _Sampler(vocabulary, rng)
    texts = [sampler.tokens(size) for size in (2 * max_seq_len, *rng.integers(1, 2 * max_seq_len, N_QUERIES - 1))]
    script["queries/index"] = np.array([rng.integers(len(text)) for text in texts])
    script["neighbours/query"] = sampler.polysemous(N_QUERIES)
    for text, index, token in zip(texts, script["queries/index"], script["neighbours/query"], strict=True):
        text[index] = token
    script["queries/text"] = np.array([" ".join(vocabulary.tokens[token] for token in text) for text in texts], object)
    return script


def as_arrays(batch: Batch) -> dict[str, np.ndarray]:
    return {name: tensor.numpy().astype(np.int32) for name, tensor in batch._asdict().items()}


def random_batches(checkpoint: Checkpoint, seed: int) -> Iterator[Batch]:
    """Tokens drawn by frequency. Each batch has a full row, padding, and targets with several senses."""
    vocabulary = checkpoint.model.vocabulary
    longest = checkpoint.model.config.max_seq_len - 2
    rng = np.random.default_rng(seed)
    sampler = _Sampler(vocabulary, rng)
    while True:
        rows = [sampler.tokens(size) for size in (longest, 1, *rng.integers(1, longest + 1, ROWS - 2))]
        cells = []
        for number, row in enumerate(rows):
            columns = rng.permutation(len(row))[: 1 + len(row) // 5]
            row[columns[::2]] = sampler.polysemous(len(columns[::2]))
            cells += [number * (longest + 2) + 1 + column for column in sorted(columns)]
        unmasked, lengths = pad_rows(rows, *vocabulary.frame_ids)
        positions = unmasked.new_tensor(cells)
        masked = unmasked.clone()
        masked.view(-1)[[cell for cell in cells if rng.random() < 0.8]] = vocabulary.mask_id
        yield Batch(unmasked, masked, lengths, positions, unmasked.view(-1)[positions])


def corpus_batches(checkpoint: Checkpoint, corpus: Corpus, seed: int) -> Iterator[Batch]:
    batches = Batches(
        Portion(corpus), checkpoint.model.vocabulary, replace(checkpoint.training.options, batch_size=ROWS), seed
    )
    return (batch for batch, _ in batches.stream())


class _Sampler:
    def __init__(self, vocabulary: Vocabulary, rng: np.random.Generator) -> None:
        self.rng = rng
        self.weights = np.array(vocabulary.counts) + 1.0
        self.weights[vocabulary.unpredictable_ids] = 0
        several = self.weights * (np.array(vocabulary.n_senses) > 1)
        self.polysemous_weights = several if several.any() else self.weights

    def tokens(self, size: int) -> np.ndarray:
        return self._draw(self.weights, size)

    def polysemous(self, size: int) -> np.ndarray:
        return self._draw(self.polysemous_weights, size)

    def _draw(self, weights: np.ndarray, size: int) -> np.ndarray:
        return self.rng.choice(len(weights), size, p=weights / weights.sum())
