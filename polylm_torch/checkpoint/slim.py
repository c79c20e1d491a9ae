"""A slim model holds only the senses that were added to an encoder on the Hub, and that encoder's name and hashes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.checkpoint.pretrained import hub
from polylm_torch.checkpoint.pretrained.read import read_pretrained
from polylm_torch.checkpoint.state import Base, Checkpoint
from polylm_torch.errors import InputError
from polylm_torch.files import sha256
from polylm_torch.model.senses import sense_table
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.vocabulary import NEVER_PREDICTED, Vocabulary

_BY_TOKEN = "sense_weights", "mean_qp", "mean_qd"


def checksums(encoder: Checkpoint) -> dict[str, str]:
    return {path.name: sha256(path) for path in encoder.sources.values()}


def read_base(base: Base, may_download: bool) -> Checkpoint:
    folder = hub.fetch(base.name, may_download, needed=base.checksums)
    encoder = read_pretrained(folder, base.name, base.follows_settings)
    found = checksums(encoder)
    if changed := [name for name in found if found[name] != base.checksums.get(name)]:
        raise InputError(
            f"{folder / changed[0]} is not the file that this model's senses were made for: it fails its checksum. "
            f"Delete {folder.parents[1]} and fetch it again with `polylm download {base.name}`"
        )
    return encoder


def additions(model: SenseModel, base: Base) -> tuple[Vocabulary, dict[str, Tensor]]:
    """The words that were given senses, and their rows of the model's tables.

    An embedding is kept in 8 bits, as its small shift from the encoder's own, which is the mean of the word's senses.
    """
    vocabulary = model.vocabulary
    weights = model.weights
    network = model.network
    ids = sorted(vocabulary.encode(vocabulary.substitutes))
    counts, n_senses = ([column[index] for index in ids] for column in (vocabulary.counts, vocabulary.n_senses))
    tokens = [vocabulary.tokens[index] for index in ids]
    words = replace(vocabulary, tokens=tokens, counts=counts, n_senses=n_senses, shadowed=[], word_biases={})
    senses = network.inventory()[torch.tensor(ids, dtype=torch.long)]
    own = senses.mix(weights["mean_qp"][ids]) * (torch.tensor(ids) < base.n_tokens)[:, None]
    shifts = (senses.embeddings - own[:, None])[senses.rows > 0].detach()
    scales = shifts.abs().amax(1, keepdim=True).clamp(min=1e-20) / 127
    return words, {
        "shifts": (shifts / scales).round().to(torch.int8),
        "scales": scales,
        "biases": weights["biases"][senses.rows[senses.rows > 0] - 1],
        **{key: weights[key][ids] for key in _BY_TOKEN},
    }


def with_additions(
    encoder: SenseModel, words: Vocabulary, tensors: Mapping[str, Tensor], where: Path
) -> tuple[Vocabulary, dict[str, Tensor]]:
    """The vocabulary and weights of the whole model."""
    old = encoder.vocabulary
    weights = encoder.weights
    K = encoder.config.max_senses_per_word
    vocabulary = old.with_tokens({token: 0 for token in words.tokens if token not in old.ids})
    ids = [vocabulary.ids[token] for token in words.tokens]
    counts = list(vocabulary.counts)
    n_senses = list(vocabulary.n_senses)
    for index, count, n in zip(ids, words.counts, words.n_senses, strict=True):
        counts[index] = count
        n_senses[index] = n
    biases = {token: float(weights["biases"][old.ids[token]]) for token in words.tokens if token in old.ids}
    biases |= {token: NEVER_PREDICTED for token in words.tokens if token not in old.ids}
    vocabulary = replace(
        words, tokens=vocabulary.tokens, counts=counts, n_senses=n_senses, shadowed=old.shadowed, word_biases=biases
    )

    table = sense_table(n_senses, K)
    rows = table[ids][table[ids] > 0]
    shapes = {"shifts": (len(rows), encoder.config.embedding_size), "scales": (len(rows), 1), "biases": (len(rows),)}
    if {key: x.shape for key, x in tensors.items()} != shapes | dict.fromkeys(_BY_TOKEN, (len(ids), K)):
        raise InputError(f"{where}: the weights do not have the names and sizes that the vocabulary implies")

    # Each sense starts as its word's one sense in the encoder, and those of a new word as 0.
    owners = torch.repeat_interleave(torch.tensor(n_senses))
    sources = torch.where(owners < len(old), owners + 1, 0)
    weights["embeddings"] = weights["embeddings"][F.pad(sources, (1, 0))]
    weights["embeddings"][rows] += tensors["shifts"] * tensors["scales"]
    weights["biases"] = weights["biases"][sources - 1].index_put_((rows - 1,), tensors["biases"])
    for key in _BY_TOKEN:
        weights[key] = F.pad(weights[key], (0, 0, 0, len(vocabulary) - len(old)))
        weights[key][ids] = tensors[key]
    return vocabulary, weights
