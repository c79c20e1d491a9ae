"""The content of meaning.safetensors: a model's meaning space, and the centres of its senses there."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from polylm_torch.errors import InputError
from polylm_torch.model.centres import Centres
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.meaning import MeaningSpace
from polylm_torch.text.vocabulary import Vocabulary

_CENTRES = "centres."  # before each of their fields, which has the rows of all the words in turn


def to_tensors(space: MeaningSpace, centres: Mapping[str, Centres], vocabulary: Vocabulary) -> dict[str, Tensor]:
    """For the words of a vocabulary, which may be a slim folder's few."""
    tensors = {name: tensor for name, tensor in vars(space).items() if tensor is not None}
    words = {token: centres[word] for word, token in vocabulary.ids.items() if word in centres}
    if not words:
        return tensors
    tensors["tokens"] = torch.tensor(list(words))
    tensors["n_examples"] = torch.tensor([len(of_word.examples) for of_word in words.values()])
    for name, parts in zip(Centres._fields, zip(*words.values(), strict=True), strict=True):
        tensors[_CENTRES + name] = torch.cat(parts)
    return tensors


def from_tensors(
    tensors: Mapping[str, Tensor], config: ModelConfig, vocabulary: Vocabulary, path: Path
) -> tuple[MeaningSpace, dict[str, Centres]]:
    D = config.embedding_size
    M = tensors["map"].numel() // D if "map" in tensors else D
    shapes = {"word_scales": (1 + config.n_prediction_layers, D), "window_scales": (D,), "offset": (D,)}
    if "map" in tensors:
        shapes["map"] = D, M
    names_of_space = list(shapes)
    tokens, n_examples = (_whole_numbers(tensors, name, path) for name in ("tokens", "n_examples"))
    n_senses = [vocabulary.n_senses[token] for token in tokens if token < len(vocabulary)]
    if tokens:
        k = sum(n_senses)
        n = sum(n_examples)
        shapes |= dict.fromkeys(["tokens", "n_examples"], (len(n_senses),))
        of_centres = (k, M), (k,), (n, M), (n,)
        shapes |= {_CENTRES + name: shape for name, shape in zip(Centres._fields, of_centres, strict=True)}
    if {name: tensor.shape for name, tensor in tensors.items()} != shapes:
        raise InputError(f"{path}: its tensors do not have the names and sizes that the model implies")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path} has non-finite values (NaN or infinity)")
    space = MeaningSpace(**{name: tensors[name].float().clone() for name in names_of_space})
    if not tokens:
        return space, {}
    example_senses = torch.tensor(_whole_numbers(tensors, _CENTRES + "example_senses", path), dtype=torch.long)
    if (example_senses > torch.tensor(n_senses).repeat_interleave(torch.tensor(n_examples))).any():
        raise InputError(f"{path}: an example has a sense that its word lacks")
    sizes = n_senses, n_senses, n_examples, n_examples
    parts = (tensors[_CENTRES + name].clone().split(size) for name, size in zip(Centres._fields, sizes, strict=True))
    words = (vocabulary.tokens[token] for token in tokens)
    return space, dict(zip(words, map(Centres, *parts, strict=True), strict=True))


def _whole_numbers(tensors: Mapping[str, Tensor], name: str, path: Path) -> list[int]:
    if name not in tensors:
        return []
    if tensors[name].dtype != torch.long or (tensors[name] < 0).any():
        raise InputError(f"{path}: {name} must hold whole numbers from 0")
    return tensors[name].flatten().tolist()
