"""Read a model folder of the original program, making sure that its parts belong together."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from polylm_torch.checkpoint.bundle import Bundle
from polylm_torch.checkpoint.flags import read_flags
from polylm_torch.checkpoint.locate import find_companion
from polylm_torch.checkpoint.names import import_variables
from polylm_torch.checkpoint.options import TrainingOptions, with_flags
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.errors import InputError
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.senses import sense_table
from polylm_torch.text.vocabulary import SPECIAL_TOKENS, Vocabulary, read_counts, read_n_senses

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Overrides:
    """What a user can say about an original folder that does not say it itself."""

    vocab_path: Path | str | None = None
    n_senses_file: Path | str | None = None
    n_attention_heads: int | None = None
    min_occurrences_for_vocab: int | None = None
    min_occurrences_for_polysemy: int | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def read_original(prefix: Path, overrides: Overrides) -> Checkpoint:
    bundle, folder = Bundle(prefix), prefix.parent
    sources, flags = {"checkpoint": prefix}, {}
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
    options = with_flags(TrainingOptions(), flags)
    checkpoint = Checkpoint(config, options, vocabulary, weights, adam, step, sources=sources)
    checkpoint.validate(prefix)
    _require_senses_in_place(weights["mean_qp"], vocabulary, sources)
    return checkpoint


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
            raise InputError(f"{doubt}, so its number of heads may be wrong too; give --n_attention_heads")
        log.warning("%s: sizes come from the tensors", doubt)
    heads = flags.get("n_attention_heads") if heads is None else heads
    if heads is None:
        raise InputError(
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
            raise InputError(f"the {role} file {flags.get(flag, name)} is not in or beside {folder}; give --{flag}")
    return files


def _vocabulary(bundle: Bundle, sources: Mapping[str, Path], flags: dict[str, Any]) -> Vocabulary:
    """The vocabulary that fits the tensors. Thresholds missing from `flags` are inferred and added to it."""
    (V, K), S = bundle.shapes["polylm/sense_weights"], bundle.shapes["polylm/embeddings"][0]
    counts = read_counts(sources["vocabulary"])
    ordinary = [count for token, count in counts.items() if token not in SPECIAL_TOKENS]
    fitting = _threshold_that_keeps(V - len(SPECIAL_TOKENS), ordinary)
    threshold = _choose(flags, "min_occurrences_for_vocab", fitting)
    vocabulary = Vocabulary.from_counts(counts, threshold)
    if len(vocabulary) != V:
        raise InputError(
            f"{sources['vocabulary']} gives {len(vocabulary)} tokens at --min_occurrences_for_vocab={threshold}, "
            f"but the tensors have {V}; {_remedy('min_occurrences_for_vocab', fitting)}check --vocab_path"
        )

    if "senses" in sources:
        vocabulary = vocabulary.with_senses(read_n_senses(sources["senses"], K))
        origin, remedy = str(sources["senses"]), "check --n_senses_file"
    else:
        polysemous, left_over = divmod(S - 1 - V, max(1, K - 1))
        fitting = None if left_over else _threshold_that_keeps(polysemous, vocabulary.counts)
        threshold = _choose(flags, "min_occurrences_for_polysemy", fitting)
        vocabulary = vocabulary.with_senses_by_count(threshold, K)
        origin = f"{sources['vocabulary']} at --min_occurrences_for_polysemy={threshold}"
        remedy = _remedy("min_occurrences_for_polysemy", fitting) + "give the --n_senses_file it was trained with"
    if vocabulary.n_sense_rows != S:
        raise InputError(
            f"{origin} gives {vocabulary.n_sense_rows - 1} senses ({vocabulary.n_sense_rows} embedding rows), "
            f"but the tensors have {S - 1} ({S} rows); {remedy}"
        )
    return vocabulary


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


def _require_senses_in_place(mean_qp: Tensor, vocabulary: Vocabulary, sources: Mapping[str, Path]) -> None:
    """A vocabulary can fit in size and still be the wrong one. mean_qp is 0 in each slot that training left unused."""
    unused = sense_table(vocabulary.n_senses, mean_qp.shape[1]) == 0
    moved = (unused & (mean_qp != 0)).any(1).nonzero().flatten().tolist()
    if moved:
        files = " and ".join(str(sources[role]) for role in ("vocabulary", "senses") if role in sources)
        raise InputError(
            f"{files}: the sense counts have moved since training. {vocabulary.tokens[moved[0]]!r} has "
            f"{vocabulary.n_senses[moved[0]]}, but mean_qp shows that id {moved[0]} had more; "
            "check --vocab_path and --n_senses_file"
        )
