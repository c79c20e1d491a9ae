"""Run a probe by its name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from polylm_torch.analysis.probes import OPTIONS, Findings, Options
from polylm_torch.analysis.probes.labels import probe_bands, probe_tags
from polylm_torch.analysis.probes.nearest import probe_senses
from polylm_torch.analysis.probes.paraphrase import probe_paraphrases
from polylm_torch.analysis.probes.ratings import probe_fit
from polylm_torch.errors import EncodingError, InputError
from polylm_torch.evaluation.wsd_data import find_corpora
from polylm_torch.sense_model import SenseModel


def _probe_layers(model: SenseModel, data: Path, options: Options) -> Findings:
    return (probe_senses if data.is_dir() and find_corpora(data) else probe_tags)(model, data, options)


PROBES: dict[str, Callable[[SenseModel, Path, Options], Findings]] = {
    "layers": _probe_layers,
    "bands": probe_bands,
    "fit": probe_fit,
    "paraphrase": probe_paraphrases,
}


def run_probe(name: str, model: SenseModel, data: Path, **given: Any) -> Findings:
    if name not in PROBES:
        raise InputError(f"the probe is one of {', '.join(PROBES)}, not {name!r}")
    if wrong := given.keys() - set(OPTIONS[name]):
        raise InputError(f"the options of `{name}` are {', '.join(OPTIONS[name])}, and not {min(wrong)!r}")
    options = Options(**given)
    if options.sample < 1 or options.seed < 0:
        raise InputError(f"the sample is 1 or more and the seed 0 or more, not {options.sample} and {options.seed}")
    try:
        "a".encode(options.encoding or "utf-8")
    except LookupError as error:
        raise InputError(f"there is no text encoding {options.encoding!r}") from error
    try:
        return PROBES[name](model, data, options)
    except EncodingError as error:
        raise InputError(f"{error}, or name its encoding, as in --encoding latin-1") from error
