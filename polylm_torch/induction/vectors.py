"""The vectors of a sample. They wait on disk, so that memory stays small and a killed run can go on."""

import hashlib
import logging
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from polylm_torch.induction.examples import Passage
from polylm_torch.inference.cache import encoder_digest
from polylm_torch.inference.meaning import Vectors, space_of
from polylm_torch.inference.passes import MASKED_TOGETHER, VISIBLE
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.vectors import cached_meanings, meanings_of
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

PASSAGES_AT_ONCE = 1024  # between saves

_DENSE_FROM = 2.5  # occurrences in a passage


class StoredVectors:
    """Each row of the file holds an occurrence's r, and then its meaning."""

    def __init__(self, rows: np.ndarray, width_of_r: int) -> None:
        self._rows = rows
        self._width_of_r = width_of_r

    def __getitem__(self, rows: list[int]) -> Vectors:
        both = torch.from_numpy(np.array(self._rows[rows]))
        return Vectors(both[:, : self._width_of_r], both[:, self._width_of_r :])


def stored_vectors(model: SenseModel, passages: Sequence[Passage], folder: Path) -> StoredVectors:
    """Of all the occurrences, mapped from a file in `folder`. What the file already holds is kept."""
    path = folder / f"{_fingerprint(model, passages)}.vectors"
    for other in set(folder.glob("*.vectors")) - {path}:
        log.info("the model, text or words have changed since the run that was stopped: starting again")
        other.unlink()
    width = model.config.embedding_size + space_of(model).width
    bytes_a_vector = width * np.dtype(np.float32).itemsize
    chunks = [passages[start : start + PASSAGES_AT_ONCE] for start in range(0, len(passages), PASSAGES_AT_ONCE)]
    ends = np.cumsum([0, *(sum(map(len, chunk)) for chunk in chunks)])
    sizes = [n_characters(chunk) for chunk in chunks]
    read = _reader(model, passages)
    with open(path, "ab") as file:
        n_done = int(np.searchsorted(ends, file.tell() // bytes_a_vector, "right")) - 1
        file.truncate(ends[n_done] * bytes_a_vector)
        if n_done:
            log.info("resuming with %d%% of the passages read", 100 * sum(sizes[:n_done]) // sum(sizes))
        with Progress("reading passages", sum(sizes[n_done:])) as progress:
            for chunk, size in zip(chunks[n_done:], sizes[n_done:], strict=True):
                occurrences = [occurrence for passage in chunk for occurrence in passage]
                file.write(torch.cat(read(occurrences), 1).numpy().tobytes())
                file.flush()
                os.fsync(file.fileno())
                progress.advance(size)
    rows = np.memmap(path, np.float32, "r") if passages else np.empty(0, np.float32)
    return StoredVectors(rows.reshape(-1, width), model.config.embedding_size)


def _reader(model: SenseModel, passages: Sequence[Passage]) -> Callable[[Sequence[Occurrence]], Vectors]:
    """Clusters do not need each word to be read as it would be alone, so passages that hold many are read whole."""
    if not model.reads_visible:
        return partial(meanings_of, model, reading=MASKED_TOGETHER)
    if sum(map(len, passages)) > _DENSE_FROM * len(passages):
        return partial(meanings_of, model, reading=VISIBLE)
    return cached_meanings(model)


def n_characters(passages: Sequence[Passage]) -> int:
    return sum(len(passage[0].paragraph.text) for passage in passages)


def _fingerprint(model: SenseModel, passages: Sequence[Passage]) -> str:
    digest = hashlib.sha256(repr([model.config, model.stream, model.reads_visible]).encode() + encoder_digest(model))
    digest.update(model.weights["embeddings"].cpu().contiguous().numpy().data)
    for passage in passages:
        digest.update(ascii([passage[0].paragraph.text, *(occurrence[1:] for occurrence in passage)]).encode())
    return digest.hexdigest()[:32]
