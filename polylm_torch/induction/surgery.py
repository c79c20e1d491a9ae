"""Adding to a model: words, senses, or a disambiguation encoder. The model that is given is not changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.model.centres import Centres
from polylm_torch.model.senses import sense_table, with_slots
from polylm_torch.occurrences.entries import Entry
from polylm_torch.sense_model import BY_TOKEN, SenseModel, build_network, new_network
from polylm_torch.text.vocabulary import NEVER_PREDICTED, Vocabulary


class Split(NamedTuple):
    """How one sense of a token becomes k. The first of them takes its place, and the others are appended."""

    slot: int  # of the sense that is divided
    embedding_shifts: Tensor  # [k, D] from that sense's embedding
    bias_shifts: Tensor  # [k]
    weight_shifts: Tensor  # [k] from its entry in sense_weights; their softmax is the senses' shares


class NewSenses(NamedTuple):
    """All the senses of a word, as shifts from the mean of those that it had."""

    shares: Tensor  # [k]
    embedding_shifts: Tensor  # [k, D]
    bias_shifts: Tensor  # [k]
    centres: Centres | None  # unless the senses are to be read from r
    substitutes: list[list[str]]
    groups: list[int]  # the coarse sense of each
    coarse_substitutes: list[list[str]]
    names: list[str] | None = None  # of the coarse senses, if they were taught


@dataclass(frozen=True)
class Grown:
    """A grown model, with what is needed to grow anything else that has a value for each parameter."""

    model: SenseModel
    rows: RowMap


@dataclass(frozen=True)
class RowMap:
    sources: Tensor  # [S - 1] for each row but the dummy, the old row that it is or comes from
    is_old: Tensor  # [S - 1]
    n_new_tokens: int

    @classmethod
    def between(cls, old: Tensor, new: Tensor, parents: Mapping[int, int]) -> RowMap:
        """From two sense tables, and for each token with new rows the row that they come from."""
        known = torch.cat([old, old.new_zeros(len(new) - len(old), old.shape[1])])
        parent_rows = torch.tensor([parents.get(token, 0) for token in range(len(new))])
        is_old = known > 0
        sources = torch.where(is_old, known, parent_rows[:, None])
        is_sense = new > 0
        return cls(sources[is_sense], is_old[is_sense], len(new) - len(old))

    def resize(self, tensors: Mapping[str, Tensor], inherit: bool) -> dict[str, Tensor]:
        """A new row is a copy of the one that it comes from if `inherit`. Whatever else is new is 0."""
        result = dict(tensors)
        kept = self.is_old | inherit
        result["embeddings"] = torch.cat(
            [tensors["embeddings"][:1], tensors["embeddings"][self.sources] * kept[:, None]]
        )
        result["biases"] = tensors["biases"][self.sources - 1] * kept
        for key in tensors.keys() & BY_TOKEN:
            result[key] = torch.cat([tensors[key], tensors[key].new_zeros(self.n_new_tokens, tensors[key].shape[1])])
        return result


def add_words(model: SenseModel, counts: Mapping[str, int], generator: torch.Generator) -> Grown:
    """New words start near the unknown token, which is how the model has read them so far."""
    old = model.vocabulary
    unknown = model.vocabulary.unknown_id
    row = int(model.network.sense_rows[unknown, model.network.mean_qp[unknown].argmax()])
    grown = _resized(model, old.with_tokens(counts), dict.fromkeys(range(len(old), len(old) + len(counts)), row))
    weights = grown.model.weights
    first = old.n_sense_rows
    weights["embeddings"][first:] += jitter(weights["embeddings"][row], len(counts), generator)
    shares = torch.tensor(list(counts.values())) / max(1, sum(counts.values()))
    weights["biases"][first - 1 :] += shares.log()
    weights["mean_qp"][len(old) :, 0] = 1
    weights["mean_qd"][len(old) :, 0] = 1
    return grown


@torch.no_grad()
def add_entries(model: SenseModel, counts: Mapping[Entry, int], generator: torch.Generator) -> SenseModel:
    """A place in the vocabulary for each that has none.

    One that the stream spells in several tokens, such as a phrase, lies at their mean and is never predicted.
    """
    new = [entry for entry in counts if entry.name not in model]
    grown = add_words(model, {entry.name: counts[entry] for entry in new}, generator).model
    weights = grown.weights
    inventory = model.network.inventory()
    for row, entry in enumerate(new, model.vocabulary.n_sense_rows):
        if model.stream.has_pieces or len(model.stream.split(entry.name)) > 1:
            tokens = model.vocabulary.encode(model.stream.tokens(f" {entry.lemma}") or [entry.lemma])
            weights["embeddings"][row] = model.network.embed(inventory, torch.tensor([tokens]))[0].mean(0)
            weights["biases"][row - 1] = NEVER_PREDICTED
    by_id = list(grown.vocabulary.counts)
    for entry, count in counts.items():
        token = grown.vocabulary.id(entry.name)
        by_id[token] = by_id[token] or count  # a pretrained vocabulary comes with no counts
    return replace(grown, vocabulary=replace(grown.vocabulary, counts=by_id))


@torch.no_grad()
def replace_senses(model: SenseModel, senses: Mapping[str, NewSenses], slots: Tensor) -> SenseModel:
    """As an input, each word stays exactly as it was. In the masked slots r [N, D] it stays as likely, on average."""
    vocabulary = model.vocabulary.with_senses({word: len(new.shares) for word, new in senses.items()})
    vocabulary = _with_descriptions(vocabulary, senses)
    inventory = model.network.inventory()
    first_rows = model.network.sense_rows[:, 0]
    if model.is_untrained_encoder:  # a word that has had senses before keeps its first entry
        biases = {word: float(inventory.biases[first_rows[vocabulary.id(word)]]) for word in senses}
        vocabulary = replace(vocabulary, word_biases=biases | vocabulary.word_biases)
    centres = {word: old for word, old in model.centres.items() if word not in senses}
    centres |= {word: new.centres for word, new in senses.items() if new.centres is not None}
    result = _resized(replace(model, centres=centres), vocabulary, {}).model
    weights = result.weights
    for word, new in senses.items():
        token = vocabulary.id(word)
        k = len(new.shares)
        old_rows = model.network.sense_rows[token, : model.vocabulary.n_senses[token]]
        embeddings = model.network.embed(inventory, torch.tensor([[token]]))[0] + new.embedding_shifts
        before = (slots @ inventory.embeddings[old_rows].T + inventory.biases[old_rows]).logsumexp(1)
        after = (slots @ embeddings.T + new.bias_shifts).logsumexp(1)
        rows = result.network.sense_rows[token, :k]
        weights["embeddings"][rows] = embeddings
        weights["biases"][rows - 1] = new.bias_shifts + (before - after).mean()
        for key, values in ("sense_weights", new.shares.log()), ("mean_qp", new.shares), ("mean_qd", new.shares):
            weights[key][token] = F.pad(values, (0, model.config.max_senses_per_word - k))
    return result


def _with_descriptions(vocabulary: Vocabulary, senses: Mapping[str, NewSenses]) -> Vocabulary:
    grouped = {word: new for word, new in senses.items() if len(new.coarse_substitutes) < len(new.substitutes)}
    described = replace(
        vocabulary,
        substitutes={word: new.substitutes for word, new in senses.items()},
        groups={word: new.groups for word, new in grouped.items()},
        coarse_substitutes={word: new.coarse_substitutes for word, new in grouped.items()},
        names={word: new.names for word, new in senses.items() if new.names},
    )
    return vocabulary.undescribed(senses).described_as(described)


def with_room_for(model: SenseModel, n_senses: int) -> SenseModel:
    """One in which a word can have so many."""
    if n_senses <= model.config.max_senses_per_word:
        return model
    weights = model.weights | {key: with_slots(model.weights[key], n_senses) for key in BY_TOKEN}
    config = replace(model.config, max_senses_per_word=n_senses)
    return replace(model, network=build_network(config, model.vocabulary, weights))


def split_senses(model: SenseModel, splits: Mapping[int, Split]) -> Grown:
    """`splits` is by token id."""
    old = model.vocabulary
    totals = {old.tokens[token]: old.n_senses[token] + len(split.bias_shifts) - 1 for token, split in splits.items()}
    parents = {token: int(model.network.sense_rows[token, split.slot]) for token, split in splits.items()}
    grown = _resized(model, old.with_senses(totals), parents)
    weights = grown.model.weights
    for token, split in splits.items():
        slots = [split.slot, *range(old.n_senses[token], grown.model.vocabulary.n_senses[token])]
        rows = grown.model.network.sense_rows[token, slots]
        weights["embeddings"][rows] += split.embedding_shifts
        weights["biases"][rows - 1] += split.bias_shifts
        weights["sense_weights"][token, slots] = weights["sense_weights"][token, split.slot] + split.weight_shifts
        for means in weights["mean_qp"][token], weights["mean_qd"][token]:
            means[slots] = means[split.slot] * split.weight_shifts.softmax(0)
    return grown


def add_disambiguation_encoder(model: SenseModel, n_layers: int, generator: torch.Generator) -> SenseModel:
    """It is a copy of the prediction encoder's first layers, turned down at its output.

    Until it has learned, it then passes on about the mean of each word's senses, which the prediction
    encoder knows, and not a sense at random.
    """
    config = replace(model.config, use_disambiguation_layer=True, n_disambiguation_layers=n_layers)
    network = new_network(config, model.vocabulary, generator)
    network.load_state_dict(model.weights, strict=False)
    network.encoder("disambiguation").start_from(network.encoder("prediction"), gain=0.2)
    return replace(model, network=network)


def jitter(embedding: Tensor, n: int, generator: torch.Generator) -> Tensor:
    """Small offsets [n, D], without which copies of an embedding would get the same gradients for ever."""
    return 0.1 * embedding.std() * torch.randn(n, len(embedding), generator=generator)


def _resized(model: SenseModel, vocabulary: Vocabulary, parents: Mapping[int, int]) -> Grown:
    table = sense_table(vocabulary.n_senses, model.config.max_senses_per_word)
    rows = RowMap.between(model.network.sense_rows, table, parents)
    network = build_network(model.config, vocabulary, rows.resize(model.weights, inherit=True))
    return Grown(replace(model, network=network, vocabulary=vocabulary), rows)
