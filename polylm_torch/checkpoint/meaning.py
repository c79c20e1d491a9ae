"""The content of meaning.safetensors: a model's meaning space, and the centres of its senses there."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from polylm_torch.errors import InputError
from polylm_torch.model.meaning import MeaningSpace
from polylm_torch.sense_model import SenseModel

_CENTRES = "centres."  # before a word


def to_tensors(space: MeaningSpace, centres: Mapping[str, Tensor]) -> dict[str, Tensor]:
    tensors = {name: tensor for name, tensor in vars(space).items() if tensor is not None}
    return tensors | {_CENTRES + word: tensor for word, tensor in centres.items()}


def with_tensors(model: SenseModel, tensors: Mapping[str, Tensor], path: Path) -> SenseModel:
    vocabulary = model.vocabulary
    D = model.config.embedding_size
    M = tensors["map"].numel() // D if "map" in tensors else D
    shapes = {"word_scales": (1 + model.config.n_prediction_layers, D), "window_scales": (D,), "offset": (D,)}
    if "map" in tensors:
        shapes["map"] = D, M
    names_of_space = list(shapes)
    words = [word for word in vocabulary.substitutes if _CENTRES + word in tensors and word in vocabulary]
    shapes |= {_CENTRES + word: (vocabulary.n_senses[vocabulary.id(word)], M) for word in words}
    if {name: tensor.shape for name, tensor in tensors.items()} != shapes:
        raise InputError(f"{path}: its tensors do not have the names and sizes that the model implies")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path} has non-finite values (NaN or infinity)")
    space = MeaningSpace(**{name: tensors[name].float().clone() for name in names_of_space})
    return replace(model, space=space, centres={word: tensors[_CENTRES + word].clone() for word in words})
