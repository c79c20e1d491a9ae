"""Vectors for the words to start from: those of a word2vec file, or a language model's embeddings."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import torch
from torch import Tensor

from polylm_torch.errors import InputError
from polylm_torch.event_model.network import WORD_DEVIATION
from polylm_torch.event_model.roles import spelled
from polylm_torch.files import READ_ERRORS, ending_of, open_input, read_lines
from polylm_torch.inference.senses import sense_vectors
from polylm_torch.sense_model import SenseModel

VectorsByWord = Mapping[str, np.ndarray]

_MOST_DIMENSIONS = 20_000
_LONGEST_HEADER = 100


def vectors_in_model(model: SenseModel, words: Sequence[str]) -> VectorsByWord:
    """A word's is the mean of its senses, and of its tokens if it has several."""
    vectors = {}
    for word in filter(None, words):
        tokens = model.vocabulary.encode([word] if word in model else model.stream.tokens(f" {word}"))
        if tokens and model.vocabulary.unknown_id not in tokens:
            of_tokens = [shares @ senses for senses, shares in (sense_vectors(model, token) for token in tokens)]
            vectors[word] = torch.stack(of_tokens).mean(0).cpu().numpy()
    return vectors


def vectors_in_file(path: Path, words: Sequence[str]) -> VectorsByWord:
    """Of several entries for one word, such as `Bank` and `bank#2`, the first is kept."""
    wanted = set(filter(None, words))
    vectors: dict[str, np.ndarray] = {}
    for key, values in _binary_entries(path) if ending_of(path) == ".bin" else _text_entries(path):
        word = spelled(key.partition("#")[0])
        if word in wanted and word not in vectors:
            vectors[word] = _checked(values, f"{path}: the vector of {key!r:.40}")
    return vectors


@torch.no_grad()
def start_from(table: Tensor, words: Sequence[str], vectors: VectorsByWord) -> None:
    """Wider vectors are cut to their principal components. Other words and dimensions stay random."""
    rows = [index for index, word in enumerate(words) if word in vectors]
    if len(rows) < 2:
        raise InputError("the vectors to start from have almost none of the events' words; are they in one language?")
    given = torch.from_numpy(np.stack([vectors[words[row]] for row in rows])).double()
    given -= given.mean(0)
    if given.shape[1] > table.shape[1]:
        _, directions = torch.linalg.eigh(given.T @ given)  # the largest last
        given = given @ directions[:, -table.shape[1] :]
    table[rows, : given.shape[1]] = (given * WORD_DEVIATION / given.std().clamp(min=1e-12)).float()


def _text_entries(path: Path) -> Iterator[tuple[str, Sequence[str]]]:
    """With word2vec's header of two numbers, or with none, as GloVe writes."""
    width = 0
    for number, line in read_lines(path):
        cells = line.split()
        if not width and len(cells) == 2 and all(map(str.isdecimal, cells)):
            width = int(cells[1])
            continue
        width = width or len(cells) - 1
        if not 0 < width <= min(len(cells), _MOST_DIMENSIONS):
            raise InputError(f"{path}, line {number}: expected a word and {width or 'some'} numbers")
        yield " ".join(cells[:-width]), cells[-width:]


def _binary_entries(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    try:
        with open_input(path, "rb") as file:
            header = file.readline(_LONGEST_HEADER).split()
            if len(header) != 2 or not all(map(bytes.isdigit, header)) or int(header[1]) > _MOST_DIMENSIONS:
                raise InputError(f"{path} is not in word2vec's binary format; of fastText's files, give the .vec")
            n_words, width = map(int, header)
            for _ in range(n_words):
                key = _key(file)
                values = file.read(4 * width)
                if len(values) < 4 * width:
                    raise InputError(f"{path} is truncated; copy it again")
                yield key, np.frombuffer(values, "<f4")
    except READ_ERRORS as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _key(file: IO[bytes]) -> str:
    key = bytearray()
    while (byte := file.read(1)) not in (b" ", b""):
        key += byte
    return key.decode(errors="replace").strip()


def _checked(values: Sequence[str] | np.ndarray, what: str) -> np.ndarray:
    try:
        vector = np.array(values, np.float32)
    except ValueError:
        raise InputError(f"{what} holds something that is no number") from None
    if not np.isfinite(vector).all():
        raise InputError(f"{what} is not finite")
    return vector
