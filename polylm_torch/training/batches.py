"""An endless, seeded stream of masked batches that can be entered at any point.

Each epoch visits every example once, shuffled anew unless the curriculum gives an order. The stream is cut into
pools; a pool is masked, sorted by length so that rows need little padding, and cut into batches. A pool
depends only on the seed and its number, so a position is two integers and memory is constant.
"""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import torch

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.errors import InputError
from polylm_torch.model.batch import Batch
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.training.curriculum import Portion
from polylm_torch.training.masking import Masker

POOL_EXAMPLES = 8192

Position = tuple[int, int]  # the pool, and the next batch in it


class Batches:
    def __init__(self, portion: Portion, vocabulary: Vocabulary, options: TrainingOptions, seed: int) -> None:
        self.portion = portion
        self.options = options
        self.seed = seed
        self.start, self.end, self.pad = vocabulary.frame_ids
        self.masker = Masker(vocabulary, options)

    def stream(self, position: Position = (0, 0)) -> Generator[tuple[Batch, Position]]:
        """Batches from `position` on, each with the position that follows it."""
        first_pool, skipped = position
        with ThreadPoolExecutor(1) as worker:  # one pool ahead, so that a GPU never waits for it
            coming = worker.submit(self.pool, first_pool)
            for pool in count(first_pool):
                batches = coming.result()
                coming = worker.submit(self.pool, pool + 1)
                for index in range(skipped, len(batches)):
                    yield batches[index], (pool, index + 1)
                skipped = 0

    def pool(self, number: int) -> list[Batch]:
        return self._batches(*self.spans(number), np.random.default_rng([self.seed, 1, number]))

    def spans(self, pool: int) -> tuple[np.ndarray, np.ndarray]:
        """Where a pool's rows start in the portion, and their numbers of tokens."""
        epochs, places = np.divmod(np.arange(POOL_EXAMPLES, dtype=np.int64) + pool * POOL_EXAMPLES, len(self.portion))
        examples = places if self.portion.in_order else shuffled(places, len(self.portion), self.seed, epochs)
        starts = self.portion.bounds[examples]
        return starts, self.portion.bounds[examples + 1] - starts

    def _batches(self, starts: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> list[Batch]:
        unmasked = self._rows(starts, sizes)
        if len(self.portion) <= POOL_EXAMPLES and not self.masker.target_probability[unmasked].any():
            raise InputError("no token of the examples could be a target; with --stages, give fewer")
        is_target = self.masker.choose(unmasked, rng)
        masked = self.masker.masked(unmasked, is_target, rng)

        rows = np.flatnonzero(is_target.any(1))  # as in the original, a row with no target sits this epoch out
        batches = []
        for group in self._groups(rows, starts, sizes, rng):
            cells = group, slice(sizes[group].max() + 2)
            positions = np.flatnonzero(is_target[cells])
            text = unmasked[cells]
            arrays = text, masked[cells], sizes[group] + 2, positions, text.ravel()[positions]
            batches.append(Batch(*map(torch.from_numpy, arrays)))
        return batches

    def _groups(self, rows: np.ndarray, starts: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """[batches, batch_size]: each batch's rows, in the order of training."""
        if not self.portion.in_order:
            return rng.permutation(self._by_length(rows, sizes))
        epochs = np.split(rows, 1 + np.flatnonzero(np.diff(starts[rows]) <= 0))
        groups = np.concatenate([self._by_length(epoch, sizes) for epoch in epochs])
        # As with the original's buckets, a batch is due when the last of its rows has been read.
        return groups[np.argsort(groups.max(1), kind="stable")]

    def _by_length(self, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Some rows are repeated, to make whole batches."""
        rows = np.resize(rows, len(rows) + -len(rows) % self.options.batch_size)
        return rows[np.argsort(sizes[rows], kind="stable")].reshape(-1, self.options.batch_size)

    def _rows(self, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        columns = np.arange(sizes.max() + 2) - 1
        inside = (columns >= 0) & (columns < sizes[:, None])
        rows = np.full(inside.shape, self.pad, np.int64)
        rows[inside] = self.portion.tokens((starts[:, None] + columns)[inside])
        rows[:, 0] = self.start
        rows[np.arange(len(rows)), sizes + 1] = self.end
        return rows


def shuffled(places: np.ndarray, size: int, seed: int, epochs: np.ndarray) -> np.ndarray:
    """The values at `places` of each epoch's permutation of range(size), without building it.

    A Feistel network permutes a power of four; a value that falls outside goes round again.
    """
    half = np.uint64(max(1, ((size - 1).bit_length() + 1) // 2))
    low = (np.uint64(1) << half) - np.uint64(1)
    round_keys = np.random.SeedSequence(seed).generate_state(6, np.uint64)
    values = places.astype(np.uint64)
    tweaks = _scramble(epochs.astype(np.uint64))
    pending = np.arange(len(values))
    while len(pending):
        left = values[pending] >> half
        right = values[pending] & low
        for key in round_keys:
            left, right = right, left ^ (_scramble(right ^ key ^ tweaks[pending]) & low)
        values[pending] = (left << half) | right
        pending = pending[values[pending] >= size]
    return values.astype(np.int64)


def _scramble(x: np.ndarray) -> np.ndarray:
    """SplitMix64's output function."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
