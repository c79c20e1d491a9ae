"""A slim model holds only the senses that were added to an encoder on the Hub, and that encoder's name and hashes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from polylm_torch.checkpoint.pretrained import hub
from polylm_torch.checkpoint.pretrained.read import read_pretrained
from polylm_torch.checkpoint.state import Base, Checkpoint
from polylm_torch.errors import InputError
from polylm_torch.files import sha256
from polylm_torch.model.senses import sense_table
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.vocabulary import Vocabulary

_BY_TOKEN = "sense_weights", "mean_qp", "mean_qd"


def checksums(encoder: Checkpoint) -> dict[str, str]:
    return {path.name: sha256(path) for path in encoder.sources.values()}


def read_base(base: Base, may_download: bool) -> Checkpoint:
    folder = hub.fetch(base.name, may_download)
    encoder = read_pretrained(folder, base.name)
    found = checksums(encoder)
    if changed := [name for name in found if found[name] != base.checksums.get(name)]:
        raise InputError(
            f"{folder / changed[0]} is not the file that this model's senses were made for: it fails its checksum. "
            f"Delete {folder.parents[1]} and fetch it again with `polylm download {base.name}`"
        )
    return encoder


def additions(model: SenseModel, base: Base) -> tuple[Vocabulary, dict[str, Tensor]]:
    """The words that are new or have several senses, and their rows of the model's tables."""
    vocabulary, weights = model.vocabulary, model.weights
    ids = [index for index, n in enumerate(vocabulary.n_senses) if n > 1 or index >= base.n_tokens]
    tokens = [vocabulary.tokens[index] for index in ids]
    words = Vocabulary(
        tokens, [vocabulary.counts[index] for index in ids], [vocabulary.n_senses[index] for index in ids]
    )
    rows = model.network.sense_rows[ids]
    rows = rows[rows > 0]
    tensors = {"embeddings": weights["embeddings"][rows].half(), "biases": weights["biases"][rows - 1]}
    return words, tensors | {key: weights[key][ids] for key in _BY_TOKEN}


def with_additions(
    encoder: SenseModel, words: Vocabulary, tensors: Mapping[str, Tensor], where: Path
) -> tuple[Vocabulary, dict[str, Tensor]]:
    """The vocabulary and weights of the whole model."""
    old, weights, K = encoder.vocabulary, encoder.weights, encoder.config.max_senses_per_word
    vocabulary = old.with_tokens({token: 0 for token in words.tokens if token not in old.ids})
    ids = [vocabulary.ids[token] for token in words.tokens]
    counts, n_senses = list(vocabulary.counts), list(vocabulary.n_senses)
    for index, count, n in zip(ids, words.counts, words.n_senses, strict=True):
        counts[index], n_senses[index] = count, n
    vocabulary = replace(vocabulary, counts=counts, n_senses=n_senses)

    table = sense_table(n_senses, K)
    old_rows, rows = table[: len(old), 0], table[ids][table[ids] > 0]
    # Each table's length, and the places in it of the encoder's rows and of the added ones.
    layouts = {
        "embeddings": (vocabulary.n_sense_rows, torch.cat([old_rows.new_zeros(1), old_rows]), rows),
        "biases": (vocabulary.n_sense_rows - 1, old_rows - 1, rows - 1),
        **dict.fromkeys(_BY_TOKEN, (len(vocabulary), torch.arange(len(old)), torch.tensor(ids, dtype=torch.long))),
    }
    for key, (length, kept, added) in layouts.items():
        if key not in tensors or tensors[key].shape != (len(added), *weights[key].shape[1:]):
            raise InputError(f"{where}: {key} is missing, or does not have the size that the vocabulary implies")
        whole = weights[key].new_zeros(length, *weights[key].shape[1:])
        whole[kept] = weights[key]
        whole[added] = tensors[key]
        weights[key] = whole
    return vocabulary, weights
