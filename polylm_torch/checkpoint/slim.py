"""A slim model holds only the senses that were added to an encoder on the Hub, and that encoder's name and hashes."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.checkpoint.pretrained import hub
from polylm_torch.checkpoint.pretrained.read import read_pretrained
from polylm_torch.checkpoint.state import Base, Checkpoint
from polylm_torch.errors import InputError
from polylm_torch.files import sha256
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.senses import sense_table, with_slots
from polylm_torch.sense_model import BY_TOKEN, SenseModel
from polylm_torch.text.vocabulary import NEVER_PREDICTED, Vocabulary

_BY_SENSE = "shifts", "scales", "biases"


class Additions(NamedTuple):
    """The words that were given senses, and their rows of the model's tables."""

    words: Vocabulary
    tensors: Mapping[str, Tensor]


def checksums(encoder: Checkpoint) -> dict[str, str]:
    return {path.name: sha256(path) for path in encoder.sources.values()}


def read_base(base: Base, may_download: bool) -> Checkpoint:
    folder = hub.fetch(base.name, may_download, needed=base.checksums)
    with ThreadPoolExecutor(1) as pool:  # hashing takes as long as reading, and needs no GIL
        hashes = {path.name: pool.submit(sha256, path) for path in folder.iterdir() if path.name in base.checksums}
        encoder = read_pretrained(folder, base.name, base.follows_settings)
    names = [path.name for path in encoder.sources.values()]
    if changed := [name for name in names if name not in hashes or hashes[name].result() != base.checksums[name]]:
        raise InputError(
            f"{folder / changed[0]} is not the file that this model's senses were made for: it fails its checksum. "
            f"Delete {folder.parents[1]} and fetch it again with `polylm download {base.name}`"
        )
    return encoder


def additions(model: SenseModel, base: Base) -> Additions:
    """An embedding is kept in 8 bits, as its small shift from the encoder's own: the mean of the word's senses."""
    vocabulary = model.vocabulary
    weights = model.weights
    network = model.network
    own_words = base.parent.own_words if base.parent else vocabulary.substitutes
    vocabulary = vocabulary.undescribed(vocabulary.substitutes.keys() - own_words)
    ids = sorted(vocabulary.encode(own_words))
    counts, n_senses = ([column[index] for index in ids] for column in (vocabulary.counts, vocabulary.n_senses))
    tokens = [vocabulary.tokens[index] for index in ids]
    words = replace(vocabulary, tokens=tokens, counts=counts, n_senses=n_senses, shadowed=[], word_biases={})
    senses = network.inventory()[torch.tensor(ids, dtype=torch.long)]
    own = senses.mix(weights["mean_qp"][ids]) * (torch.tensor(ids) < base.n_tokens)[:, None]
    shifts = (senses.embeddings - own[:, None])[senses.rows > 0].detach()
    scales = shifts.abs().amax(1, keepdim=True).clamp(min=1e-20) / 127
    tensors = {
        "shifts": (shifts / scales).round().to(torch.int8),
        "scales": scales,
        "biases": weights["biases"][senses.rows[senses.rows > 0] - 1],
        **{key: weights[key][ids] for key in BY_TOKEN},
    }
    return Additions(words, tensors)


def require_shapes(added: Additions, config: ModelConfig, where: Path) -> None:
    n_rows = sum(added.words.n_senses)
    shapes = {"shifts": (n_rows, config.embedding_size), "scales": (n_rows, 1), "biases": (n_rows,)}
    shapes |= dict.fromkeys(BY_TOKEN, (len(added.words), config.max_senses_per_word))
    if {key: x.shape for key, x in added.tensors.items()} != shapes:
        raise InputError(f"{where}: the weights do not have the names and sizes that the vocabulary implies")


def overlaid(parent: Additions, own: Additions) -> Additions:
    """A word that is in both has its own senses."""
    K = max(added.tensors["mean_qp"].shape[1] for added in (parent, own))
    is_kept = [token not in own.words.ids for token in parent.words.tokens]
    kept_tokens = torch.tensor(is_kept, dtype=torch.bool)
    kept_rows = kept_tokens.repeat_interleave(torch.tensor(parent.words.n_senses, dtype=torch.long))
    tensors = {key: torch.cat([parent.tensors[key][kept_rows], own.tensors[key]]) for key in _BY_SENSE}
    for key in BY_TOKEN:
        tensors[key] = torch.cat([with_slots(parent.tensors[key][kept_tokens], K), with_slots(own.tensors[key], K)])
    columns: dict[str, Any] = {}
    for name in "tokens", "counts", "n_senses":
        columns[name] = [*compress(getattr(parent.words, name), is_kept), *getattr(own.words, name)]
    words = parent.words.undescribed(own.words.ids).described_as(own.words)
    return Additions(replace(words, **columns), tensors)


def with_additions(encoder: SenseModel, added: Additions, keeps_inputs: bool) -> tuple[Vocabulary, dict[str, Tensor]]:
    """The vocabulary and weights of the whole model.

    With `keeps_inputs`, as from format 5 on, rounding the shifts does not move a word's mean. So what one word is
    taught changes no answer about another.
    """
    words, tensors = added
    old = encoder.vocabulary
    weights = encoder.weights
    K = tensors["mean_qp"].shape[1]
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
    shifts = tensors["shifts"] * tensors["scales"]
    if keeps_inputs:
        word_of_row, slot_of_row = (table[ids] > 0).nonzero().T
        shares = tensors["mean_qp"][word_of_row, slot_of_row, None]
        means = shifts.new_zeros(len(ids), shifts.shape[1]).index_add_(0, word_of_row, shares * shifts)
        is_encoders = torch.tensor(ids, dtype=torch.long) < len(old)
        shifts -= means.mul_(is_encoders[:, None]).index_select(0, word_of_row)

    # Each sense starts as its word's one sense in the encoder, and those of a new word as 0.
    owners = torch.repeat_interleave(torch.tensor(n_senses))
    sources = torch.where(owners < len(old), owners + 1, 0)
    weights["embeddings"] = weights["embeddings"].index_select(0, F.pad(sources, (1, 0)))
    weights["embeddings"].index_add_(0, rows, shifts)
    weights["biases"] = weights["biases"][sources - 1].index_put_((rows - 1,), tensors["biases"])
    for key in BY_TOKEN:
        weights[key] = F.pad(with_slots(weights[key], K), (0, 0, 0, len(vocabulary) - len(old)))
        weights[key][ids] = tensors[key]
    return vocabulary, weights
