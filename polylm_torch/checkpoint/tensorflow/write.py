"""Write a folder that the original program can load and go on training."""

from dataclasses import asdict, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import CONTINUING_RATE, Checkpoint, TrainingState
from polylm_torch.checkpoint.tensorflow.bundle import write_bundle
from polylm_torch.checkpoint.tensorflow.flags import format_flags
from polylm_torch.checkpoint.tensorflow.names import export_variables
from polylm_torch.errors import InputError
from polylm_torch.model.config import ModelConfig
from polylm_torch.text.vocabulary import ORIGINAL_SPELLING, Vocabulary
from polylm_torch.text.vocabulary_files import format_counts, without_spaces
from polylm_torch.writing import new_folder, write_text

FURTHER_STEPS = 10_000  # that the flags allow a model whose schedule has ended


def export_original(checkpoint: Checkpoint, folder: Path) -> TrainingOptions:
    """Returns the options that its `flags` file holds."""
    config = checkpoint.model.config
    if not config.use_disambiguation_layer:
        raise InputError("the original cannot build a model with no disambiguation layer, so none can be exported")
    if config.max_senses_per_word == 1:
        raise InputError("the original cannot build a model with --max_senses_per_word=1, so none can be exported")
    options = _options_that_train(checkpoint.training)
    write_original(replace(checkpoint, training=replace(checkpoint.training, options=options)), folder)
    return options


def write_original(checkpoint: Checkpoint, folder: Path) -> None:
    """With its flags as they are. The ablations are written too, since the reference can build them."""
    model = checkpoint.model
    state = checkpoint.training
    if model.config.contextualiser != ModelConfig.contextualiser:
        raise InputError(f"the original has no {model.config.contextualiser} contextualiser, only BERT")
    if model.config.prism:
        raise InputError("the original has no prism layer")
    if model.vocabulary.spelling != ORIGINAL_SPELLING:
        raise InputError(f"the original cannot read the vocabulary of the token stream {model.stream.name!r}")
    files, thresholds = _vocabulary_files(model.vocabulary, model.config.max_senses_per_word)
    flags = asdict(model.config) | asdict(state.options) | thresholds
    flags |= {"lemmatize": model.stream.has_lemmas, "gpus": ",".join(map(str, range(state.towers or 1)))}
    del flags["contextualiser"], flags["prism"]
    name = f"polylm.ckpt-{state.global_step}"
    files |= {
        "flags": format_flags(flags),
        "checkpoint": f'model_checkpoint_path: "{name}"\nall_model_checkpoint_paths: "{name}"\n',
    }
    with new_folder(folder) as scratch:
        write_bundle(scratch / name, export_variables(checkpoint))
        for file_name, text in files.items():
            write_text(scratch / file_name, text)


def _options_that_train(state: TrainingState) -> TrainingOptions:
    """The original cannot restart a schedule, and a used-up one gives it almost no rate whatever n_batches is."""
    options = state.options
    step = state.global_step
    steps_left = options.n_batches - step
    if not state.restart and steps_left > (options.n_batches / 10 if options.anneal_lr else 0):
        return options
    rate = min(options.learning_rate, CONTINUING_RATE) if state.restart or options.anneal_lr else options.learning_rate
    return replace(options, n_batches=step + FURTHER_STEPS, learning_rate=rate, lr_warmup_steps=0, anneal_lr=False)


def _vocabulary_files(vocabulary: Vocabulary, max_senses: int) -> tuple[dict[str, str], dict[str, Any]]:
    """The contents of the files, by name, and the flags with which the original reads our ids and senses from them."""
    vocabulary = replace(vocabulary, tokens=list(map(without_spaces, vocabulary.tokens)))
    # It sorts by count, so with counts that never rise, and no threshold, it keeps the order.
    counts = list(accumulate(vocabulary.counts, min))
    # It would find the later of two equal tokens. Where that is the wrong one, it gets a name that nothing finds.
    tokens = [
        f"{token}<REPEATED-{index}>" if vocabulary.ids[token] < index else token
        for index, token in enumerate(vocabulary.tokens)
    ]
    files = {"vocab.txt": format_counts(zip(tokens, counts, strict=True))}
    flags = {"min_occurrences_for_vocab": 0}

    senses = list(enumerate(zip(tokens, vocabulary.n_senses, strict=True)))
    unnamed = [token for index, (token, n) in senses if n > 1 and vocabulary.id(token) != index]
    if not unnamed:
        lines = (f"{token} {n}\n" for index, (token, n) in senses if vocabulary.id(token) == index)
        return files | {"n_senses.txt": "".join(lines)}, flags
    # A senses file could not name those tokens. They got their senses by their counts, so that may do again.
    least = min(count for count, n in zip(counts, vocabulary.n_senses, strict=True) if n > 1)
    if [max_senses if count >= least else 1 for count in counts] != vocabulary.n_senses:
        raise InputError(f"the original's look-up never finds {unnamed[0]!r}, so it cannot be given its senses")
    return files, flags | {"min_occurrences_for_polysemy": least}
