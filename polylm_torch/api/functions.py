"""`load`, and the commands that make a corpus or a model, as functions. Their options are named as the flags are."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from polylm_torch.api.model import LoadedModel
from polylm_torch.api.rows import as_words
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.checkpoint.tensorflow.read import Overrides
from polylm_torch.corpus import prepare as preparing
from polylm_torch.corpus.documents import Reader
from polylm_torch.errors import InputError
from polylm_torch.induction.choice import PER_FREQUENT_WORD, PER_WORD, Choice, describe_too_rare
from polylm_torch.model.devices import choose_device, choose_precision
from polylm_torch.training.job import Job

__all__ = ["LoadedModel", "induce", "load", "prepare", "train"]

log = logging.getLogger(__name__)

Source = Path | str
Texts = Source | Iterable[Source]  # a file or folder, a list of them, or a list of the texts themselves


def load(
    path: Source,
    device: str | torch.device = "cpu",
    precision: str = "float32",
    checkpoint_version: int | None = None,
    **overrides: Any,
) -> LoadedModel:
    """Open a folder of ours, the original's or Hugging Face's; `hf://org/name`; or a model by its name.

    The names are `wiki-bert`, `wiki-mini`, `base` and `large`.

    `overrides` supply what an original folder lacks: `vocab_path`, `n_senses_file`, `n_attention_heads`,
    `min_occurrences_for_vocab` and `min_occurrences_for_polysemy`.
    """
    target = choose_device(device)
    dtype = choose_precision(precision, target)
    checkpoint = read_checkpoint(path, checkpoint_version, Overrides(**overrides), with_optimizer=False)
    model = checkpoint.model.on(target, None if dtype == torch.float32 else dtype)
    return LoadedModel.of(model, Path(path).name or "model", checkpoint.training)


def induce(
    model: LoadedModel | Source,
    text: Texts,
    words: Iterable[str] | None = None,
    *,
    frequent: int | None = None,
    per_word: int = PER_WORD,
    per_frequent_word: int = PER_FREQUENT_WORD,
    language: str | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    seed: int = 0,
) -> LoadedModel:
    """A new model in which the words have the senses that the text shows. Its `save` keeps it."""
    choice = Choice(as_words(words), frequent, per_word, per_frequent_word)
    reader = Reader.of(text, layout=text_format, text_field=text_field, language=language)
    reader.files()  # fail now, not after a download
    old = model if isinstance(model, LoadedModel) else load(model, "auto", "auto")
    with TemporaryDirectory(prefix="polylm-", ignore_cleanup_errors=True) as scratch:
        induced = choice.induce(old.in_language(language), reader, Path(scratch), seed)
    if induced.too_rare:
        log.warning("%s", describe_too_rare(induced))
    return LoadedModel.of(induced.model.on(old.device, old.network.precision, copy=True), old.name, old.training)


def prepare(
    text: Texts,
    out: Source,
    *,
    like: LoadedModel | Source | None = None,
    language: str | None = None,
    token_stream: str | None = None,
    pretokenized: bool = False,
    max_seq_len: int | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    workers: int = 1,
) -> Path:
    """Write a new folder, and return the path of its corpus.

    More `workers` are new processes, so a script that asks for them needs `if __name__ == "__main__"`.
    """
    reader = Reader.of(text, layout=text_format, text_field=text_field, pretokenized=pretokenized, language=language)
    model = like if like is None or isinstance(like, LoadedModel) else load(like)
    preparer = preparing.choose_preparer(model, token_stream, language, pretokenized, max_seq_len)
    preparing.prepare(reader, Path(out).expanduser(), preparer, workers)
    return Path(out).expanduser() / preparing.CORPUS_FILE


def train(model_dir: Source, **flags: Any) -> LoadedModel:
    """Train or resume the run in `model_dir`, on one device, and load the result."""
    from polylm_torch.training import loop

    if (flags.get("text") is None) == (flags.get("corpus_path") is None):
        raise InputError("give either `text`, which is raw, or `corpus_path`, which is prepared")
    if isinstance(flags.get("init_from"), LoadedModel):
        raise InputError("`init_from` is a model's path or name; `save` the model first")
    if flags.get("text") is not None:
        if (reader := Reader.of(flags["text"])).texts:
            raise InputError("a run must be able to read its text again; `prepare` the texts, and give `corpus_path`")
        flags["text"] = reader.sources
    job = replace(Job.checked({"model_dir": model_dir, **flags}), workers=1)
    loop.train(job)
    return load(job.model_dir)
