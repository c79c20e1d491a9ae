"""`polylm probe`. docs/evaluation.md describes each probe and its data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from polylm_torch.analysis.probes import OPTIONS, ProbeOptions, ProbeResult
from polylm_torch.api.checks import PathName, as_path
from polylm_torch.api.events import load_events
from polylm_torch.api.opening import ModelLike, opened, source_of
from polylm_torch.api.outputs import guarding, require_picture, save_picture
from polylm_torch.checkpoint.locate import is_event_model
from polylm_torch.corpus.treebanks import TAG_COLUMNS
from polylm_torch.errors import EncodingError, InputError, require_choice, require_whole
from polylm_torch.evaluation.wsd_data import find_corpora

if TYPE_CHECKING:
    from polylm_torch.event_model.model import EventModel
    from polylm_torch.sense_model import SenseModel


def probe(
    model: ModelLike | EventModel,
    name: str,
    data: PathName,
    *,
    events: EventModel | PathName | None = None,
    **options: int | str | PathName | None,
) -> ProbeResult:
    """`polylm probe`: measure what a model's layers know.

    Args:
        model: One that is loaded, or its name or path. For `fit` it can be an event model.
        name: `layers`, `bands`, `fit` or `paraphrase`.
        data: The probe's file or folder.
        events: For `fit`, an event model or its folder. The result is then that of the two models together.
        **options: Every probe takes `plot`, a .png, .svg or .pdf to draw the figures in, and `encoding`, for files that
            are not UTF-8. `layers` and `bands` take `sample`, the most words to read of each of train, dev and test;
            `tags`, CoNLL-U's column `xpos` or `upos`; and `seed`. `layers` takes `wordnet`, the folder of WordNet 3.0,
            and `bands` the `layer` to filter. `granularity` chooses the senses that `paraphrase` compares.

    Returns:
        A table of scores, beside its baselines.

    Raises:
        InputError: If an option or the data does not suit the probe.
    """
    require_choice("the probe", name, OPTIONS)
    path = as_path(data, "data")
    plot = options.pop("plot", None)
    picture = as_path(str(plot), "plot") if plot else None
    require_picture("plot", picture)
    granularity = options.pop("granularity", None)
    checked = _checked_options(name, options)
    if name != "fit" and events is not None:
        raise InputError("an event model is for the probe `fit`")
    if picture:
        from polylm_torch.analysis.probes.chart import draw  # now, in case matplotlib is missing

    with guarding([picture]):
        try:
            if name == "fit":
                result = _fit(model, events, path, checked)
            else:
                loaded = opened(cast(ModelLike, model)).at_granularity(str(granularity) if granularity else None)
                result = _run(name, loaded, path, checked)
        except EncodingError as error:
            raise InputError(f"{error}, or name its encoding, as in --encoding latin-1") from error
        if picture:
            save_picture(draw(result), picture)
    return result


def _fit(
    model: ModelLike | EventModel, events: EventModel | PathName | None, data: Path, options: ProbeOptions
) -> ProbeResult:
    from polylm_torch.analysis.probes.fitters import Fitters
    from polylm_torch.analysis.probes.ratings import probe_fit
    from polylm_torch.event_model.model import EventModel

    if not isinstance(model, EventModel):
        source = source_of(model)
        if source and is_event_model(as_path(source.path, "model")):
            model = load_events(source.path)
    if isinstance(model, EventModel):
        if events is not None:
            raise InputError("to combine two models, give the language model first, and the event model as --events")
        return probe_fit(Fitters(None, model), data, options)
    second = events if events is None or isinstance(events, EventModel) else load_events(events)
    return probe_fit(Fitters(opened(model), second), data, options)


def _run(name: str, model: SenseModel, data: Path, options: ProbeOptions) -> ProbeResult:
    from polylm_torch.analysis.probes.labels import probe_bands, probe_tags
    from polylm_torch.analysis.probes.nearest import probe_senses
    from polylm_torch.analysis.probes.paraphrase import probe_paraphrases

    has_senses = name == "layers" and data.is_dir() and find_corpora(data)
    probes = {
        "layers": probe_senses if has_senses else probe_tags,
        "bands": probe_bands,
        "paraphrase": probe_paraphrases,
    }
    return probes[name](model, data, options)


def _checked_options(name: str, given: Mapping[str, object]) -> ProbeOptions:
    if wrong := given.keys() - set(OPTIONS[name]):
        raise InputError(f"the options of `{name}` are {', '.join(OPTIONS[name])} and plot, and not {min(wrong)!r}")
    options = replace(ProbeOptions(), **given)  # type: ignore[arg-type]  # their types are checked next
    require_whole("sample", options.sample, least=1)
    require_whole("seed", options.seed)
    require_choice("tags", options.tags, (*TAG_COLUMNS, None))
    try:
        "a".encode(options.encoding or "utf-8")
    except (LookupError, TypeError) as error:
        raise InputError(f"there is no text encoding {options.encoding!r}") from error
    return replace(options, wordnet=str(as_path(options.wordnet, "wordnet")))
