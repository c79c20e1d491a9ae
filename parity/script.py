"""The inputs of a live check, laid out as a recording that holds no results yet."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from parity.recording import Recording, inside
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.model.batch import Batch, pad_rows
from polylm_torch.text.vocabulary import BOS, EOS, MASK, PAD, Vocabulary
from polylm_torch.training.batches import Batches
from polylm_torch.training.corpus import open_corpus

ROWS = 8
N_BATCHES, N_QUERIES = 2, 8
N_STEPS = {"steps": 5, "fresh_steps": 5}


def make_script(checkpoint: Checkpoint, batches: Iterator[Batch], seed: int, towers: int = 1) -> Recording:
    options, vocabulary = checkpoint.options, checkpoint.vocabulary
    script: Recording = {"@towers": towers}
    for k in range(N_BATCHES):
        # A term with no weight would go unchecked, so these are never the neutral values.
        weights = {"@dl_r": options.dl_r if options.dl_r != 1 else 1.5, "@ml_coeff": options.ml_coeff or 0.1}
        script |= inside(f"batches/{k}", weights | inside("inputs", as_arrays(next(batches))))
    for run, n_steps in N_STEPS.items():
        for k in range(n_steps):
            for tower in range(towers):
                script |= inside(f"{run}/{k}/tower_{tower}", as_arrays(next(batches)))
        script |= {f"{run}/{k}/variables/": None for k in (0, n_steps - 1)}
        script[f"{run}/{n_steps - 1}/adam_m/"] = None

    rng = np.random.default_rng([seed, 1])
    sampler = _Sampler(vocabulary, rng)
    texts = [sampler.tokens(size) for size in rng.integers(1, 2 * checkpoint.config.max_seq_len, N_QUERIES)]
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
    vocabulary, longest = checkpoint.vocabulary, checkpoint.config.max_seq_len - 2
    rng = np.random.default_rng(seed)
    sampler = _Sampler(vocabulary, rng)
    while True:
        rows = [sampler.tokens(size) for size in (longest, 1, *rng.integers(1, longest + 1, ROWS - 2))]
        cells = []
        for number, row in enumerate(rows):
            columns = rng.permutation(len(row))[: 1 + len(row) // 5]
            row[columns[::2]] = sampler.polysemous(len(columns[::2]))
            cells += [number * (longest + 2) + 1 + column for column in sorted(columns)]
        unmasked, lengths = pad_rows(rows, *vocabulary.encode([BOS, EOS, PAD]))
        positions, masked = unmasked.new_tensor(cells), unmasked.clone()
        masked.view(-1)[[cell for cell in cells if rng.random() < 0.8]] = vocabulary.id(MASK)
        yield Batch(unmasked, masked, lengths, positions, unmasked.view(-1)[positions])


def corpus_batches(checkpoint: Checkpoint, path: Path, seed: int, cache: Path) -> Iterator[Batch]:
    corpus = open_corpus(path, checkpoint.vocabulary, checkpoint.config.max_seq_len, cache)
    batches = Batches(corpus, checkpoint.vocabulary, replace(checkpoint.options, batch_size=ROWS), seed)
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
