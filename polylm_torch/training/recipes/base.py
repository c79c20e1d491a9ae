"""What a recipe is, and what every recipe's new model is made from."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.corpus.counting import count_tokens
from polylm_torch.corpus.prepare import stream_of
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.languages import checked_language
from polylm_torch.text.streams import STREAMS, recognise
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.vocabulary import ORIGINAL_SPELLING, TokenCount
from polylm_torch.text.vocabulary_files import format_counts, read_counts
from polylm_torch.training.job import Job
from polylm_torch.training.stage import Stage
from polylm_torch.writing import write_text

log = logging.getLogger(__name__)


class Ingredients(NamedTuple):
    flags: Mapping[str, Any]  # the recipe's, and over them the user's
    counts: list[TokenCount]  # of the corpus's tokens
    stream: TokenStream
    senses_file: Path | None
    generator: torch.Generator  # for the first weights
    is_assumed_english: bool  # as no flag says so


class Beginning(NamedTuple):
    model: SenseModel
    options: TrainingOptions
    settings: dict[str, Any]  # saved with the run, for the recipe's stages to read


@dataclass(frozen=True)
class Recipe:
    name: str  # under which a run that follows it is resumed
    begin: Callable[[Ingredients], Beginning]
    stages: tuple[Stage, ...]
    flags: Mapping[str, Any] = field(default_factory=dict)

    def stage(self, stages_left: int) -> Stage:
        return self.stages[-1 - stages_left]


def gather_ingredients(job: Job, flags: Mapping[str, Any]) -> Ingredients:
    """As in the original, the folder's own files are the defaults, and a --vocab_path that is missing gets built."""
    stream = stream_of(job.corpus_path)
    if job.token_stream and not (stream and stream.name == job.token_stream):
        stream = STREAMS[job.token_stream]()
    spelling = stream.spelling if stream else ORIGINAL_SPELLING
    path = job.vocab_path or job.model_dir / "vocab.txt"
    if path.exists():
        log.info("vocabulary: %s", path)
        counts = read_counts(path, for_new_model=True)
    else:
        counts = list(count_tokens(job.corpus_path, spelling).items())
        if job.vocab_path:
            log.info("%s does not exist: building it from the corpus", path)
            write_text(path, format_counts(counts, spelling))
    own_senses = job.model_dir / "n_senses.txt"
    senses_file = job.n_senses_file or (own_senses if own_senses.exists() else None)
    generator = torch.Generator().manual_seed(job.seed or 0)
    stream = stream or recognise(dict(counts))
    if job.language:
        stream = replace(stream, language=checked_language(job.language))
    is_assumed_english = stream.language == "en" and not job.language
    return Ingredients(flags, counts, stream, senses_file, generator, is_assumed_english)
