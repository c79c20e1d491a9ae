"""From events to a trained model."""

import logging
from pathlib import Path

import torch

from polylm_torch.event_model.dataset import EventData
from polylm_torch.event_model.model import EventModel, EventReport
from polylm_torch.event_model.network import ResRoFa
from polylm_torch.event_model.settings import EventSettings
from polylm_torch.event_model.starts import start_from, vectors_in_file, vectors_in_model
from polylm_torch.event_model.training import EventTrainer, held_out_scores
from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)


def trained_model(
    data: EventData, settings: EventSettings, start: SenseModel | Path | None, device: torch.device, scratch: Path
) -> EventModel:
    """`start` has the words' first vectors. A run that was killed goes on from what it left in `scratch`."""
    n_events = len(data.training) + len(data.held_out)
    n_words = len(data.words) - 1
    log.info("%s", f"{n_events:,} events, and {n_words:,} words")
    network = ResRoFa(settings, len(data.words))
    network.initialise(data.shares, torch.Generator().manual_seed(settings.seed))
    if start is not None:
        vectors = vectors_in_file(start, data.words) if isinstance(start, Path) else vectors_in_model(start, data.words)
        start_from(network.words, data.words, vectors)
        log.info("%s", f"{len(vectors):,} of the words start from the given vectors")
    trainer = EventTrainer(network.to(device), data)
    trainer.train(scratch)
    scores = held_out_scores(network, data.held_out)
    report = EventReport(n_events, data.counts_by_role, n_words, trainer.n_epochs, len(data.held_out), *scores)
    return EventModel(network.cpu(), data.words, report)
