"""Read a model folder of the original program, making sure that its parts belong together."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from polylm_torch.checkpoint.locate import find_companion, step_of
from polylm_torch.checkpoint.options import TrainingOptions, with_flags
from polylm_torch.checkpoint.state import Checkpoint, TrainingState
from polylm_torch.checkpoint.tensorflow.bundle import Bundle
from polylm_torch.checkpoint.tensorflow.flags import read_flags
from polylm_torch.checkpoint.tensorflow.names import import_variables
from polylm_torch.checkpoint.tensorflow.overrides import Overrides
from polylm_torch.checkpoint.validation import check_moments, checked_model
from polylm_torch.errors import DescriptionError, InputError
from polylm_torch.model.config import ModelConfig
from polylm_torch.text.streams import recognise
from polylm_torch.text.vocabulary import ORIGINAL_SPELLING, Vocabulary
from polylm_torch.text.vocabulary_files import read_counts, read_n_senses

log = logging.getLogger(__name__)


def read_original(prefix: Path, overrides: Overrides) -> Checkpoint:
    bundle = Bundle(prefix)
    folder = prefix.parent
    sources = {"checkpoint": prefix}
    flags = {}
    if (folder / "flags").is_file():
        sources["flags"] = folder / "flags"
        flags = read_flags(folder / "flags")
    else:
        log.warning("%s has no `flags`: sizes come from the tensors, and training options are the defaults", folder)
    config = _config(bundle, flags, overrides.n_attention_heads)
    sources |= _vocabulary_files(folder, flags, overrides)
    flags |= overrides.given()
    vocabulary = _vocabulary(bundle, sources, flags)

    weights, adam, step = import_variables(config, ((name, bundle.read(name)) for name in bundle.shapes))
    if step is None:
        step = max(0, step_of(prefix))
        log.warning("%s has no global_step: taking step %d, by its name", prefix, step)
    stream = recognise(vocabulary.counts_by_token)
    model = checked_model(config, vocabulary, stream, weights, prefix)
    if adam:
        check_moments(adam, model, prefix)
    _require_senses_in_place(bundle, vocabulary, sources)
    towers = len(flags.get("gpus", "").replace(",", " ").split()) or None
    return Checkpoint(
        model, TrainingState(with_flags(TrainingOptions(), flags), step, adam, None, towers), None, sources
    )


def _shape(bundle: Bundle, name: str) -> tuple[int, ...]:
    if len(bundle.shapes.get(name, ())) != 2:
        raise InputError(f"{bundle.index} is not a PolyLM checkpoint: it lacks the matrix {name!r}")
    return bundle.shapes[name]


def _config(bundle: Bundle, flags: Mapping[str, Any], heads: int | None) -> ModelConfig:
    bert = "polylm/prediction/bert"
    sizes = {
        "embedding_size": _shape(bundle, "polylm/embeddings")[1],
        "max_senses_per_word": _shape(bundle, "polylm/sense_weights")[1],
        "max_seq_len": _shape(bundle, f"{bert}/embeddings/position_embeddings")[0],
        "bert_intermediate_size": _shape(bundle, f"{bert}/encoder/layer_0/intermediate/dense/kernel")[1],
    }
    for encoder in "disambiguation", "prediction":
        kernel = re.compile(rf"polylm/{encoder}/bert/encoder/layer_\d+/intermediate/dense/kernel")
        if n_layers := sum(1 for name in bundle.shapes if kernel.fullmatch(name)):
            sizes[f"n_{encoder}_layers"] = n_layers
    sizes["use_disambiguation_layer"] = "n_disambiguation_layers" in sizes

    # The original rewrites `flags` at each launch, even one that then fails to restore.
    wrong = [f"--{name}={flags[name]}, not {size}" for name, size in sizes.items() if flags.get(name, size) != size]
    if wrong:
        doubt = f"{bundle.index.with_name('flags')} does not describe the tensors ({'; '.join(wrong)})"
        if heads is None:
            raise DescriptionError(f"{doubt}, so its number of heads may be wrong too; give --n_attention_heads")
        log.warning("%s: sizes come from the tensors", doubt)
    heads = flags.get("n_attention_heads") if heads is None else heads
    if heads is None:
        raise DescriptionError(
            f"{bundle.index.parent}: neither `flags` nor any tensor shows the number of attention heads; "
            "give --n_attention_heads (the original's default is 8)"
        )
    return with_flags(ModelConfig(), {**flags, **sizes, "n_attention_heads": heads})


def _vocabulary_files(folder: Path, flags: Mapping[str, Any], overrides: Overrides) -> dict[str, Path]:
    files = {}
    for role, flag, name in (("vocabulary", "vocab_path", "vocab.txt"), ("senses", "n_senses_file", "n_senses.txt")):
        path = getattr(overrides, flag) or find_companion(folder, name, flags.get(flag), flags.get("model_dir"))
        if path:
            files[role] = Path(path)
        elif role == "vocabulary" or flag in flags:
            raise DescriptionError(
                f"the {role} file {flags.get(flag, name)} is not in or beside {folder}; give --{flag}"
            )
    return files


def _vocabulary(bundle: Bundle, sources: Mapping[str, Path], flags: dict[str, Any]) -> Vocabulary:
    """The vocabulary that fits the tensors. Thresholds missing from `flags` are inferred and added to it."""
    (V, K) = bundle.shapes["polylm/sense_weights"]
    S = bundle.shapes["polylm/embeddings"][0]
    special = ORIGINAL_SPELLING.special_tokens
    counts = read_counts(sources["vocabulary"])
    ordinary = [count for token, count in counts if token not in special]
    fitting = _threshold_that_keeps(V - len(special), ordinary)
    threshold = _choose(flags, "min_occurrences_for_vocab", fitting)
    vocabulary = Vocabulary.from_counts(counts, threshold)
    if len(vocabulary) != V:
        raise DescriptionError(
            f"{sources['vocabulary']} gives {len(vocabulary)} tokens at --min_occurrences_for_vocab={threshold}, "
            f"but the tensors have {V}; {_remedy('min_occurrences_for_vocab', fitting)}check --vocab_path"
        )

    if "senses" in sources:
        vocabulary = _with_listed_senses(vocabulary, sources["senses"], bundle)
        origin = str(sources["senses"])
        remedy = "check --n_senses_file"
    else:
        polysemous, left_over = divmod(S - 1 - V, max(1, K - 1))
        fitting = None if left_over else _threshold_that_keeps(polysemous, vocabulary.counts)
        threshold = _choose(flags, "min_occurrences_for_polysemy", fitting)
        vocabulary = vocabulary.with_senses_by_count(threshold, K)
        origin = f"{sources['vocabulary']} at --min_occurrences_for_polysemy={threshold}"
        remedy = _remedy("min_occurrences_for_polysemy", fitting) + "give the --n_senses_file it was trained with"
    if vocabulary.n_sense_rows != S:
        raise DescriptionError(
            f"{origin} gives {vocabulary.n_sense_rows - 1} senses ({vocabulary.n_sense_rows} embedding rows), "
            f"but the tensors have {S - 1} ({S} rows); {remedy}"
        )
    return vocabulary


def _with_listed_senses(vocabulary: Vocabulary, path: Path, bundle: Bundle) -> Vocabulary:
    """To the original, a byte order mark is part of the first word. The tensors show if it was so in training."""
    K = bundle.shapes["polylm/sense_weights"][1]
    S = bundle.shapes["polylm/embeddings"][0]

    def fits(reading: Vocabulary) -> bool:
        return reading.n_sense_rows == S and not _moved_tokens(bundle, reading)

    as_meant = vocabulary.with_senses(read_n_senses(path, K))
    if fits(as_meant):
        return as_meant
    with suppress(InputError):
        if fits(as_it_reads := vocabulary.with_senses(read_n_senses(path, K, keep_mark=True))):
            return as_it_reads
    return as_meant


def _threshold_that_keeps(n: int, counts: list[int]) -> int | None:
    ranked = sorted(counts, reverse=True)
    if not 0 <= n <= len(ranked):
        return None
    threshold = ranked[n - 1] if n else max(ranked, default=0) + 1
    return threshold if sum(count >= threshold for count in ranked) == n else None


def _choose(flags: dict[str, Any], name: str, fitting: int | None) -> int:
    if name not in flags and fitting is not None:
        log.warning("taking --%s=%d, which fits the tensors", name, fitting)
        flags[name] = fitting
    return flags.get(name, getattr(TrainingOptions, name))


def _remedy(name: str, fitting: int | None) -> str:
    return "" if fitting is None else f"try --{name}={fitting}, or "


def _moved_tokens(bundle: Bundle, vocabulary: Vocabulary) -> list[int]:
    """A vocabulary can fit in size and still be the wrong one. mean_qp is 0 in each slot that training left unused."""
    shape = bundle.shapes["polylm/sense_weights"]
    if bundle.shapes.get("polylm/mean_qp") != shape:
        return []  # which is an error of its own
    unused = np.arange(shape[1]) >= np.array(vocabulary.n_senses)[:, None]
    return np.flatnonzero((unused & (bundle.read("polylm/mean_qp") != 0)).any(1)).tolist()


def _require_senses_in_place(bundle: Bundle, vocabulary: Vocabulary, sources: Mapping[str, Path]) -> None:
    if moved := _moved_tokens(bundle, vocabulary):
        files = " and ".join(str(sources[role]) for role in ("vocabulary", "senses") if role in sources)
        raise DescriptionError(
            f"{files}: the sense counts have moved since training. {vocabulary.tokens[moved[0]]!r} has "
            f"{vocabulary.n_senses[moved[0]]}, but mean_qp shows that id {moved[0]} had more; "
            "check --vocab_path and --n_senses_file"
        )
