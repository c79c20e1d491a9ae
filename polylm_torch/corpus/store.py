"""A corpus as memory-mapped token ids, made once and kept while the text and vocabulary stay the same."""

import hashlib
import json
import re
import shutil
from array import array
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from polylm_torch.corpus.counting import pieces
from polylm_torch.errors import InputError
from polylm_torch.files import read_lines, sha256
from polylm_torch.sense_model import SenseModel
from polylm_torch.writing import is_partial, new_folder

_LAYOUT = 3  # part of the cache's key: raise it when the files below change meaning
_CACHE_ENTRY = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True)
class Corpus:
    ids: np.ndarray  # tokens, end to end
    bounds: np.ndarray  # example i is ids[bounds[i] : bounds[i + 1]]
    counts: np.ndarray  # by token id, over the whole file
    split_lines: int = 0  # lines that became several examples
    digest: str = ""  # of the examples, so the same however the text was saved

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def divided(self, n_last: int) -> tuple[Corpus, Corpus]:
        """All but the last examples, and those."""
        cut = len(self) - n_last
        return (
            replace(self, ids=self.ids[: self.bounds[cut]], bounds=self.bounds[: cut + 1]),
            replace(self, ids=self.ids[self.bounds[cut] :], bounds=self.bounds[cut:] - self.bounds[cut], split_lines=0),
        )


def open_corpus(path: Path, model: SenseModel, cache: Path) -> Corpus:
    """Map the ids of a prepared file. They are kept in the folder `cache`, in place of any kept there before."""
    if not path.is_file():
        raise InputError(f"the corpus {path} is not a file")
    facts = [_LAYOUT, model.config.max_seq_len, repr(model.stream), model.vocabulary.ids, sha256(path)]
    folder = cache / hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
    if not folder.exists():
        for old in cache.glob("*"):
            if _CACHE_ENTRY.fullmatch(old.name) or is_partial(old):
                shutil.rmtree(old, ignore_errors=True)
        with new_folder(folder) as scratch:
            _encode(path, model, scratch)
    saved = json.loads((folder / "facts.json").read_text())
    return Corpus(
        np.asarray(np.memmap(folder / "ids.bin", np.int32, "r")),
        np.asarray(np.memmap(folder / "bounds.bin", np.int64, "r")),
        np.array(saved.pop("counts"), np.int64),
        **saved,
    )


def _encode(path: Path, model: SenseModel, folder: Path) -> None:
    vocabulary = model.vocabulary
    counts = np.zeros(len(vocabulary), np.int64)
    total = split_lines = 0
    digest = hashlib.sha256()
    suffixes = {index for token, index in vocabulary.ids.items() if model.stream.is_suffix(token)}
    with open(folder / "ids.bin", "wb") as ids_file, open(folder / "bounds.bin", "wb") as bounds_file:
        bounds_file.write(array("q", [0]))
        for _, line in read_lines(path):
            ids = array("i")
            for piece in pieces(line):
                ids.extend(vocabulary.encode(model.stream.corpus_tokens(piece)))
            ends = array("q", [total + end for end in _example_ends(ids, model.config.max_seq_len - 2, suffixes)])
            for file, values in (ids_file, ids), (bounds_file, ends):
                file.write(values)
                digest.update(values)
            np.add.at(counts, np.frombuffer(ids, np.int32), 1)
            total += len(ids)
            split_lines += len(ends) > 1
    if not total:
        raise InputError(f"the corpus {path} holds no text")
    if counts[vocabulary.special_ids].sum() == total:
        raise InputError(f"the corpus {path} has no usable line: none holds a word of the vocabulary")
    facts = {"split_lines": split_lines, "digest": digest.hexdigest(), "counts": counts.tolist()}
    (folder / "facts.json").write_text(json.dumps(facts))


def _example_ends(ids: array[int], limit: int, suffixes: set[int]) -> list[int]:
    """Cut a line into near-equal parts that fit, keeping a suffix with its word."""
    if len(ids) <= limit:
        return [len(ids)]
    parts = -(-len(ids) // max(1, limit - 1))  # one token of slack, for the cuts that move
    cuts = [len(ids) * part // parts for part in range(1, parts)]
    if limit > 1:
        cuts = [cut - (ids[cut] in suffixes) for cut in cuts]
    return [end for start, end in pairwise([0, *cuts, len(ids)]) if end > start]
