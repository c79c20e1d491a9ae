"""The contextual vectors of a sample. They wait on disk, so that memory stays small and a killed run can go on."""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from polylm_torch.corpus.sampling import Passage
from polylm_torch.inference.queries import Query, make_query, predict, usual_reading
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.focus import place_of, words_at

log = logging.getLogger(__name__)

PASSAGES_AT_ONCE = 1024  # between saves


def queries_of(model: SenseModel, passage: Passage) -> Iterator[Query | None]:
    """For each mention. It is None where the model's stream does not see a word there, as in `e-mail` for `mail`."""
    sentence = model.stream.read(passage.text)
    for _, start, end in passage.mentions:
        words = words_at(sentence.words, start, end, model.stream)
        if not words:
            yield None
            continue
        yield make_query(model, place_of(passage.text, sentence, words, model.stream), shared=True)


def read_vectors(model: SenseModel, queries: Sequence[Query | None]) -> Tensor:
    """[N, D] r, in float16. A row is NaN where it would say nothing about the word."""
    vectors = torch.full((len(queries), model.config.embedding_size), torch.nan)
    rows = [index for index, query in enumerate(queries) if query]
    asked = [query for query in queries if query]
    r = torch.from_numpy(predict(model, asked, usual_reading(model, together=True))[0])
    if model.reads_visible and asked and "." in model:
        r[_is_resting_place(model, asked, r)] = torch.nan
    vectors[rows] = r
    return vectors.half()


@torch.no_grad()
def _is_resting_place(model: SenseModel, queries: Sequence[Query], r: Tensor) -> Tensor:
    """BERT rests its attention on about one position in a hundred, and predicts `.` there whatever the word is.

    An encoder that does so often is of another kind, and nothing is known about it.
    """
    inventory = model.network.inventory()
    tokens = torch.tensor([[query.ids[query.focus], model.word_id(".")] for query in queries], device=model.device)
    of_word, of_stop = inventory[tokens].scores(r[:, None].to(model.device), inventory.biases)[..., 0].T.cpu()
    # The first of several pieces can score low anywhere, as `con` does in `contemplation`.
    is_resting = (of_word < of_stop) & torch.tensor([query.n_pieces == 1 for query in queries])
    return is_resting & (is_resting.float().mean() < 0.2)


def stored_vectors(model: SenseModel, passages: Sequence[Passage], folder: Path) -> np.ndarray:
    """`read_vectors` of all the mentions, mapped from a file in `folder`. What the file already holds is kept."""
    D, path = model.config.embedding_size, folder / f"{_fingerprint(model, passages)}.vectors"
    for other in set(folder.glob("*.vectors")) - {path}:
        log.info("the model, text or words have changed since the run that was stopped: starting again")
        other.unlink()
    chunks = [passages[start : start + PASSAGES_AT_ONCE] for start in range(0, len(passages), PASSAGES_AT_ONCE)]
    ends = np.cumsum([0, *(sum(len(passage.mentions) for passage in chunk) for chunk in chunks)])
    sizes = [sum(len(passage.text) for passage in chunk) for chunk in chunks]
    with open(path, "ab") as file:
        n_done = int(np.searchsorted(ends, file.tell() // (2 * D), "right")) - 1
        file.truncate(ends[n_done] * 2 * D)
        if n_done:
            log.info("resuming with %d%% of the passages read", 100 * sum(sizes[:n_done]) // sum(sizes))
        with Progress("reading passages", sum(sizes[n_done:])) as progress:
            for chunk, size in zip(chunks[n_done:], sizes[n_done:], strict=True):
                file.write(
                    read_vectors(model, [x for passage in chunk for x in queries_of(model, passage)]).numpy().data
                )
                file.flush()
                os.fsync(file.fileno())
                progress.advance(size)
    return np.memmap(path, np.float16, "r").reshape(-1, D) if ends[-1] else np.empty((0, D), np.float16)


def _fingerprint(model: SenseModel, passages: Sequence[Passage]) -> str:
    digest = hashlib.sha256(repr([model.config, model.stream, model.reads_visible, model.network.precision]).encode())
    for tensor in model.weights.values():
        digest.update(tensor.cpu().contiguous().numpy().data)
    for passage in passages:
        digest.update(ascii(passage).encode())
    return digest.hexdigest()[:32]
