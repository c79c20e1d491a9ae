"""A corpus as memory-mapped token ids, made once and kept while the text and vocabulary stay the same."""

import hashlib
import json
import shutil
from array import array
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from polylm_torch.errors import InputError
from polylm_torch.files import new_folder, read_lines
from polylm_torch.text.stream import INFLECTION_TOKENS
from polylm_torch.text.vocabulary import UNK, Vocabulary, pieces

_LAYOUT = 1  # part of the cache's key: raise it when the files below change meaning


@dataclass(frozen=True)
class Corpus:
    ids: np.ndarray  # all tokens, end to end
    bounds: np.ndarray  # example i is ids[bounds[i] : bounds[i + 1]]
    counts: np.ndarray  # by token id
    split_lines: int  # lines that became several examples
    lemmatised: bool
    digest: str  # of the examples, so the same however the text was saved

    def __len__(self) -> int:
        return len(self.bounds) - 1


def open_corpus(path: Path, vocabulary: Vocabulary, max_seq_len: int, cache: Path) -> Corpus:
    """Map the ids of a pre-tokenised file. They live in the folder `cache`, which holds nothing else."""
    if not path.is_file():
        raise InputError(f"the corpus {path} is not a file")
    key = hashlib.sha256(json.dumps([_LAYOUT, max_seq_len, vocabulary.tokens]).encode())
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            key.update(block)
    folder = cache / key.hexdigest()[:32]
    if not folder.exists():
        shutil.rmtree(cache, ignore_errors=True)
        with new_folder(folder) as scratch:
            _encode(path, vocabulary, max_seq_len - 2, scratch)
    facts = json.loads((folder / "facts.json").read_text())
    return Corpus(
        np.asarray(np.memmap(folder / "ids.bin", np.int32, "r")),
        np.asarray(np.memmap(folder / "bounds.bin", np.int64, "r")),
        np.array(facts.pop("counts")),
        **facts,
    )


def _encode(path: Path, vocabulary: Vocabulary, limit: int, folder: Path) -> None:
    counts = np.zeros(len(vocabulary), np.int64)
    total = split_lines = inflections = 0
    digest = hashlib.sha256()
    suffixes = {vocabulary.id(token) for token in INFLECTION_TOKENS if token in vocabulary}
    with open(folder / "ids.bin", "wb") as ids_file, open(folder / "bounds.bin", "wb") as bounds_file:
        bounds_file.write(array("q", [0]))
        for _, line in read_lines(path):
            ids = array("i")
            for piece in pieces(line):
                ids.extend(vocabulary.encode(piece.split()))
                inflections = inflections or len(INFLECTION_TOKENS.intersection(piece.lower().split()))
            ends = array("q", [total + end for end in _example_ends(ids, limit, suffixes)])
            for file, values in (ids_file, ids), (bounds_file, ends):
                file.write(values)
                digest.update(values)
            np.add.at(counts, np.frombuffer(ids, np.int32), 1)
            total += len(ids)
            split_lines += len(ends) > 1
    if not total:
        raise InputError(f"the corpus {path} holds no text")
    if counts[[vocabulary.id(UNK), *vocabulary.unpredictable_ids]].sum() == total:
        raise InputError(f"the corpus {path} has no usable line: none holds a word of the vocabulary")
    facts = {"split_lines": split_lines, "lemmatised": bool(inflections), "digest": digest.hexdigest()}
    (folder / "facts.json").write_text(json.dumps({**facts, "counts": counts.tolist()}))


def _example_ends(ids: "array[int]", limit: int, suffixes: set[int]) -> list[int]:
    """Cut a line into near-equal parts that fit, keeping a suffix with its lemma."""
    if len(ids) <= limit:
        return [len(ids)]
    parts = -(-len(ids) // max(1, limit - 1))  # one token of slack, for the cuts that move
    cuts = [len(ids) * part // parts for part in range(1, parts)]
    if limit > 1:
        cuts = [cut - (ids[cut] in suffixes) for cut in cuts]
    return [end for start, end in pairwise([0, *cuts, len(ids)]) if end > start]
