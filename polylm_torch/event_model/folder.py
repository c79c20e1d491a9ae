"""An event model's folder. Its files have the names of a language model's, so no output can overwrite them."""

from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec
import torch

from polylm_torch.checkpoint.locate import CONFIG_FILE, EVENT_FORMAT_KEY, VOCABULARY_FILE, WEIGHTS_FILE
from polylm_torch.checkpoint.tensor_files import load_tensors, save_tensors
from polylm_torch.checkpoint.validation import check_tensors
from polylm_torch.errors import InputError
from polylm_torch.event_model.model import EventModel, EventReport
from polylm_torch.event_model.network import ResRoFa
from polylm_torch.event_model.settings import EventSettings
from polylm_torch.files import read_json
from polylm_torch.writing import new_folder, write_json

_FORMAT = 1


@dataclass(frozen=True)
class _Description:
    settings: EventSettings
    report: EventReport
    words: list[str]


def write_event_model(model: EventModel, folder: Path) -> None:
    config = {EVENT_FORMAT_KEY: _FORMAT, "settings": asdict(model.network.settings), "report": asdict(model.report)}
    with new_folder(folder) as scratch:
        save_tensors(model.network.state_dict(), scratch / WEIGHTS_FILE)
        write_json(scratch / VOCABULARY_FILE, {"words": model.words})
        write_json(scratch / CONFIG_FILE, config)


def read_event_model(folder: Path) -> EventModel:
    config = read_json(folder / CONFIG_FILE)
    if config.get(EVENT_FORMAT_KEY) != _FORMAT:
        raise InputError(f"{folder} is an event model of a later format; upgrade polylm-torch")
    try:
        described = msgspec.convert(config | read_json(folder / VOCABULARY_FILE), _Description)
    except msgspec.ValidationError as error:
        raise InputError(f"{folder} is malformed: {error}") from error
    with torch.device("meta"):
        network = ResRoFa(described.settings, len(described.words))
    weights = {name: tensor.clone() for name, tensor in load_tensors(folder / WEIGHTS_FILE).items()}
    check_tensors(weights, network.state_dict(), f"{folder}: the weights")
    network.load_state_dict(weights, assign=True)
    return EventModel(network, described.words, described.report)
