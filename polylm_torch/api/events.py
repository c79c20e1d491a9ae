"""`polylm events`: train ResRoFa-MT, a model of who does what to whom. docs/events.md describes it."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from polylm_torch.api.checks import PathName, as_path
from polylm_torch.api.opening import ModelLike, opened_for_its_tables
from polylm_torch.api.outputs import deliver, guarding
from polylm_torch.checkpoint.locate import is_event_model
from polylm_torch.corpus.documents import Reader, Texts
from polylm_torch.errors import InputError
from polylm_torch.event_model.reading import read_events
from polylm_torch.event_model.settings import EventSettings
from polylm_torch.locks import scratch_for
from polylm_torch.writing import require_empty

if TYPE_CHECKING:
    from polylm_torch.event_model.model import EventModel

log = logging.getLogger(__name__)


def events(
    data: Texts,
    out: PathName | None = None,
    *,
    shared: bool = False,
    frozen: bool = False,
    role_vectors: int | str = "product",
    start_vectors: PathName | None = None,
    start_model: ModelLike | None = None,
    width: int = EventSettings.width,
    most_words: int = EventSettings.most_words,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> EventModel:
    """`polylm events`: train a model of which words fill which roles of an event.

    Args:
        data: CoNLL-U files, or tables with the column `verb` and some of `agent`, `patient`, `location`, `time`,
            `manner` and `other`. Give a file, a folder, a list of those, a data frame or a list of dicts.
        out: A new folder to save it in. With one, the same call resumes a run that was killed.
        shared: Whether the input and the target have the same embeddings, which halves the heads' width.
        frozen: Whether the words' embeddings stay as they start.
        role_vectors: `product` multiplies a word's vector by its role's. `one_hot`, or a width such as 3 or 30,
            joins a small one to it.
        start_vectors: A word2vec, GloVe or fastText `.vec` file, from which the words start. A `.bin` is word2vec's
            binary format.
        start_model: A language model, such as `wiki-bert`, from whose embeddings they start.
        width: Of the embeddings.
        most_words: The size of the vocabulary. A word must also occur twice.
        epochs: Passes over the events. By default, as many as make 2,000 steps, and 10 at most.
        seed: Chooses the first weights and the batches.
        device: `cpu`, `cuda`, `cuda:1` and so on, or `auto`.

    Returns:
        The model, on the CPU. Its `report` has the counts and the held-out scores.

    Raises:
        InputError: If an option is wrong, a file cannot be read, or there are under 20 events.
    """
    settings = EventSettings(width, most_words, bool(shared), bool(frozen), role_vectors, epochs, seed)
    reader = Reader([]).reading(data)
    files = reader.files()
    vectors = as_path(start_vectors, "start_vectors")
    if vectors and start_model is not None:
        raise InputError("give either start_vectors or start_model")
    if vectors and not vectors.is_file():
        raise InputError(f"{vectors} is not a file")
    folder = as_path(out, "out")
    if folder:
        require_empty(folder)

    with guarding(folders=[folder], inputs=files), scratch_for(folder) as scratch:
        start = vectors if start_model is None else opened_for_its_tables(start_model)

        from polylm_torch.event_model.dataset import EventData
        from polylm_torch.event_model.folder import write_event_model
        from polylm_torch.event_model.making import trained_model
        from polylm_torch.model.devices import choose_device

        chosen_device = choose_device(device)
        log.info("reading the events")
        numbered = EventData.of(read_events(reader), most_words)
        model = trained_model(numbered, settings, start, chosen_device, scratch)
        deliver(folder, lambda path: write_event_model(model, path))
    return model


def load_events(path: PathName) -> EventModel:
    """Open an event model.

    Args:
        path: A folder that `events` wrote.

    Returns:
        The model, on the CPU.

    Raises:
        InputError: If the folder holds no event model, or is damaged.
    """
    folder = as_path(path, "path")
    if not is_event_model(folder):
        raise InputError(f"{folder} holds no event model; `polylm events` makes one")

    from polylm_torch.event_model.folder import read_event_model

    return read_event_model(folder)
