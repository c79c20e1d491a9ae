"""Write a model for other programs: a folder that the original can load and resume, or word2vec vectors."""

import logging
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path

from polylm_torch.checkpoint.bundle import write_bundle
from polylm_torch.checkpoint.flags import format_flags
from polylm_torch.checkpoint.names import export_variables
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.errors import InputError
from polylm_torch.files import new_folder, replacing, write_text
from polylm_torch.text.vocabulary import SPECIAL_TOKENS, format_counts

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


def export_word2vec(checkpoint: Checkpoint, path: Path) -> None:
    """Every sense of every word under the key word#k, with k from 1, in word2vec's text format."""
    vocabulary, embeddings = checkpoint.vocabulary, checkpoint.weights["embeddings"].numpy()
    rows = [
        (row, token, k) for row, (token, k) in enumerate(vocabulary.sense_names) if row and token not in SPECIAL_TOKENS
    ]
    numbers = " %.9g" * embeddings.shape[1]  # nine digits give a float32 back exactly
    with replacing(path) as scratch, open(scratch, "w", encoding="utf-8", newline="\n") as file:
        file.write(f"{len(rows)} {embeddings.shape[1]}\n")
        file.writelines(f"{token}#{k}{numbers % tuple(embeddings[row].tolist())}\n" for row, token, k in rows)
