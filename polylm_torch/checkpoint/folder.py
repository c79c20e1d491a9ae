"""Our model folder.

- `config.json`: `format_version`; `global_step`; the sizes, as `model`; the token `stream` and its language;
  `reads_visible`; `has_meaning_space`; the options, as `training`; `towers`; any `restart` of the schedule; the two
  powers of `adam`; where a `run` stood; a slim folder's `base`; and the SHA-256 of the other files, as `checksums`.
- `vocab.json`: `tokens`, `counts` and `n_senses`, each a list by id; `shadowed`, the ids of tokens that were listed
  again; the `substitutes` and `coarse_substitutes` of induced senses; `groups`, the coarse sense of each fine one;
  the `names` that coarse senses were taught; and `word_biases`, those that the words had in a pretrained encoder.
- `model.safetensors`: the state dict, in float32. A compact folder has float16, except for the running means and any
  tensor that is too large for it. A slim one has each sense as its shift from the encoder's embedding, in 8 bits with
  a scale.
- `optimizer.safetensors`: Adam's moments, as `m.<key>` and `v.<key>`. Without it they start fresh.
- `meaning.safetensors`, with a map or with senses that are read from meaning vectors: `word_scales`, `window_scales`,
  `offset` and any `map`; and for the `tokens` that have such senses, `centres.*`: each sense's `weights` and `reach`,
  and the vectors of the taught `examples` with their `example_senses`.
- `examples.csv`: what the model was taught. Only `teach` reads it, and it has no checksum.
- `tokenizer.json`: a pretrained encoder's tokeniser.

Tensors of another type are refused. So are sizes past these limits: width 16,384, 256 layers, 65,536 positions and
1,024 senses a word.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from polylm_torch.checkpoint import meaning, slim
from polylm_torch.checkpoint.folder_files import (
    ConfigFile,
    Powers,
    VocabularyFile,
    read_descriptions,
    read_senses,
    read_token_stream,
    read_weights,
)
from polylm_torch.checkpoint.locate import (
    CONFIG_FILE,
    EXAMPLES_FILE,
    MEANING_FILE,
    OPTIMIZER_FILE,
    TOKENIZER_FILE,
    VOCABULARY_FILE,
    WEIGHTS_FILE,
)
from polylm_torch.checkpoint.migrations import FORMAT_VERSION
from polylm_torch.checkpoint.parents import as_parent, on_top_of
from polylm_torch.checkpoint.state import (
    AdamState,
    Checkpoint,
    TrainingState,
)
from polylm_torch.checkpoint.tensor_files import save_tensors
from polylm_torch.checkpoint.validation import check_moments, checked_model, is_finite
from polylm_torch.errors import InputError
from polylm_torch.files import read_json, sha256
from polylm_torch.sense_model import BY_TOKEN
from polylm_torch.writing import new_folder


def write_folder(checkpoint: Checkpoint, folder: Path, compact: bool = False, is_slim: bool = False) -> None:
    """Write a new folder, whole or not at all. A compact one has float16 weights and no optimiser state."""
    model = checkpoint.model
    state = checkpoint.training
    base = checkpoint.base if is_slim else None
    adam, run = (None, None) if compact else (state.adam, checkpoint.run)
    vocabulary, weights = slim.additions(model, base) if base else (model.vocabulary, model.weights)
    columns = VocabularyFile(**{field.name: getattr(vocabulary, field.name) for field in fields(VocabularyFile)})
    text_files = {VOCABULARY_FILE: columns.json()}
    stream = {"name": model.stream.name, **asdict(model.stream)}
    if (tokenizer := stream.pop("tokenizer", None)) and not base:
        text_files[TOKENIZER_FILE] = tokenizer
    tensor_files = {WEIGHTS_FILE: _halved(weights) if compact else weights}
    if model.space:
        tensor_files[MEANING_FILE] = meaning.to_tensors(model.space, model.centres, vocabulary)
    if adam:
        tensor_files[OPTIMIZER_FILE] = {f"m.{k}": m for k, m in adam.m.items()} | {
            f"v.{k}": v for k, v in adam.v.items()
        }
    with new_folder(folder) as scratch:
        for name, text in text_files.items():
            (scratch / name).write_bytes(text.encode())
        for name, tensors in tensor_files.items():
            save_tensors(tensors, scratch / name)
        if model.examples:  # with no checksum, since people open it in spreadsheets
            (scratch / EXAMPLES_FILE).write_bytes(model.examples)
        config = ConfigFile(
            FORMAT_VERSION,
            state.global_step,
            model.config,
            stream,
            state.options,
            state.restart,
            Powers(adam.beta1_power, adam.beta2_power) if adam else None,
            run,
            state.towers,
            model.reads_visible,
            model.space is not None,
            base,
            {name: sha256(scratch / name) for name in (*text_files, *tensor_files)},
        )
        (scratch / CONFIG_FILE).write_text(json.dumps(asdict(config), indent=2) + "\n")


def read_folder(folder: Path, with_optimizer: bool = True, may_download: bool = False) -> Checkpoint:
    """`may_download` lets a slim folder fetch its encoder."""
    config, columns = read_descriptions(folder)
    encoder = slim.read_base(config.base, may_download).model if config.base else None
    stream = read_token_stream(config, folder, encoder.stream if encoder else None)
    senses = read_senses(folder, config, columns, stream)
    vocabulary, weights = senses.added
    base = config.base
    if encoder and base:
        if base.parent:
            senses = on_top_of(base.parent, senses, base, stream, folder)
        elif parent := as_parent(folder, config):
            base = replace(base, parent=parent)
        vocabulary, weights = slim.with_additions(encoder, senses.added, keeps_inputs=config.format_version >= 5)
    sizes = replace(config.model, max_senses_per_word=weights["mean_qp"].shape[1]) if encoder else config.model
    model = checked_model(sizes, vocabulary, stream, weights, folder, config.reads_visible)
    examples = (folder / EXAMPLES_FILE).read_bytes() if (folder / EXAMPLES_FILE).is_file() else b""
    model = replace(model, space=senses.space, centres=senses.centres, examples=examples)

    sources = {"config": CONFIG_FILE, "vocabulary": VOCABULARY_FILE, "weights": WEIGHTS_FILE}
    if config.has_meaning_space:
        sources["meaning"] = MEANING_FILE
    adam = None
    # The optimiser's file may have been deleted to share the model.
    if with_optimizer and config.adam and (folder / OPTIMIZER_FILE).exists():
        sources["optimizer"] = OPTIMIZER_FILE
        moments = read_weights(folder / OPTIMIZER_FILE, config)
        m, v = ({key[2:]: x for key, x in moments.items() if key.startswith(kind)} for kind in ("m.", "v."))
        adam = AdamState(m, v, config.adam.beta1_power, config.adam.beta2_power)
        check_moments(adam, model, folder)
    state = TrainingState(config.training, config.global_step, adam, config.restart, config.towers)
    return Checkpoint(model, state, config.run, {role: folder / name for role, name in sources.items()}, base)


def fits_its_base(checkpoint: Checkpoint) -> bool:
    """Whether a slim folder would hold all of a model, whose weights a program may have changed."""
    model = checkpoint.model
    if not (checkpoint.base and model.is_untrained_encoder):
        return False
    with TemporaryDirectory(prefix="polylm-") as scratch:
        write_folder(checkpoint, Path(scratch, "slim"), is_slim=True)
        again = read_folder(Path(scratch, "slim")).model
    if again.vocabulary.ids.keys() != model.vocabulary.ids.keys():
        return False
    tokens = torch.tensor([again.vocabulary.ids[token] for token in model.vocabulary.tokens])
    rows = again.network.sense_rows[tokens]
    if not torch.equal(rows > 0, model.network.sense_rows > 0):
        return False
    rows = rows[rows > 0]
    weights = again.weights
    weights |= {key: weights[key][tokens] for key in BY_TOKEN} | {"biases": weights["biases"][rows - 1]}
    errors = weights.pop("embeddings")[rows] - model.weights["embeddings"][1:]
    is_rounded = torch.tensor([word in model.vocabulary.substitutes for word, _ in model.vocabulary.sense_keys[1:]])
    allowed = is_rounded * model.weights["embeddings"][1:].abs().amax(1) / 32  # a few of eight bits' steps
    are_close = bool((errors.abs().amax(1) <= allowed).all())
    return are_close and all(torch.equal(tensor, model.weights[key]) for key, tensor in weights.items())


def is_our_config(path: Path) -> bool:
    try:
        return {"format_version", "global_step", "model", "training"} <= read_json(path).keys()
    except InputError:
        return False


def _halved(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """All but a tensor that float16 cannot hold, and the running means, in which small changes count."""
    halves = {key: tensor.half() for key, tensor in weights.items() if not key.startswith("mean_q")}
    return {**weights, **{key: tensor for key, tensor in halves.items() if is_finite(tensor)}}
