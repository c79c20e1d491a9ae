"""Write a model folder that the original program can load and resume."""

import logging
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path

from polylm_torch.checkpoint.bundle import write_bundle
from polylm_torch.checkpoint.flags import format_flags
from polylm_torch.checkpoint.names import export_variables
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.errors import InputError
from polylm_torch.files import new_folder, write_text
from polylm_torch.text.vocabulary import format_counts

log = logging.getLogger(__name__)


def export_original(checkpoint: Checkpoint, folder: Path) -> None:
    if not checkpoint.config.use_disambiguation_layer:
        raise InputError("the original cannot build a model with no disambiguation layer, so none can be exported")
    if checkpoint.config.max_senses_per_word == 1:
        raise InputError("the original cannot build a model with --max_senses_per_word=1, so none can be exported")
    write_original(checkpoint, folder)
    if checkpoint.global_step >= checkpoint.options.n_batches:
        log.warning("the step has reached n_batches: give the original a larger --n_batches to train further")
    elif checkpoint.restart:
        log.warning("the original has no restarted schedule: it will follow learning_rate and n_batches")


def write_original(checkpoint: Checkpoint, folder: Path) -> None:
    """The same for any model, the ablations included, which the reference can build."""
    vocabulary = checkpoint.vocabulary
    # The original sorts by count, so with counts that never rise, and no threshold, it keeps our ids.
    counts = dict(zip(vocabulary.tokens, accumulate(vocabulary.counts, min), strict=True))
    senses = []
    for index, (token, n) in enumerate(zip(vocabulary.tokens, vocabulary.n_senses, strict=True)):
        if vocabulary.id(token) == index:
            senses.append(f"{token} {n}\n")
        elif n > 1:
            raise InputError(f"an n_senses file cannot give senses to {token!r}, which is not lower case")
    flags = {
        **asdict(checkpoint.config),
        **asdict(checkpoint.options),
        "min_occurrences_for_vocab": 0,
        "lemmatize": vocabulary.lemmatised,
    }
    name = f"polylm.ckpt-{checkpoint.global_step}"
    with new_folder(folder) as scratch:
        write_bundle(scratch / name, export_variables(checkpoint))
        write_text(scratch / "checkpoint", f'model_checkpoint_path: "{name}"\nall_model_checkpoint_paths: "{name}"\n')
        write_text(scratch / "flags", format_flags(flags))
        write_text(scratch / "vocab.txt", format_counts(counts))
        write_text(scratch / "n_senses.txt", "".join(senses))
