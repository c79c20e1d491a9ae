"""A new model with the paper's recipe, and the vocabulary for it."""

import logging
from collections.abc import Mapping
from pathlib import Path

from polylm_torch.checkpoint.options import TrainingOptions, with_flags
from polylm_torch.checkpoint.state import Checkpoint, new_model
from polylm_torch.errors import InputError
from polylm_torch.files import write_text
from polylm_torch.model.config import ModelConfig
from polylm_torch.text.vocabulary import (
    SPECIAL_TOKENS,
    Vocabulary,
    count_tokens,
    format_counts,
    read_counts,
    read_n_senses,
)
from polylm_torch.training.request import Request

log = logging.getLogger(__name__)


def new_checkpoint(request: Request) -> Checkpoint:
    config, options = with_flags(ModelConfig(), request.all_flags), with_flags(TrainingOptions(), request.all_flags)
    counts = corpus_counts(request)
    vocabulary = Vocabulary.from_counts(counts, options.min_occurrences_for_vocab)
    if senses_file := find_senses_file(request):
        n_senses = read_n_senses(senses_file, config.max_senses_per_word)
        if not n_senses:
            raise InputError(f"{senses_file} is empty, so no word would get several senses")
        if unknown := [token for token in n_senses if token not in vocabulary]:
            log.warning(
                "%s: %d tokens, such as %r, are not in the vocabulary; "
                "as in the original, <UNK> gets the last one's senses",
                *(senses_file, len(unknown), unknown[0]),
            )
        vocabulary = vocabulary.with_senses(n_senses)
    else:
        vocabulary = vocabulary.with_senses_by_count(options.min_occurrences_for_polysemy, config.max_senses_per_word)
    _require_usable(vocabulary, counts, options, wants_senses=config.max_senses_per_word > 1 and not senses_file)
    return Checkpoint(config, options, vocabulary, new_model(config, vocabulary).state_dict())


def corpus_counts(request: Request) -> Mapping[str, int]:
    """As in the original, the folder's own vocab.txt is the default, and a --vocab_path that is missing gets built."""
    path = request.vocab_path or request.model_dir / "vocab.txt"
    if path.exists():
        log.info("vocabulary: %s", path)
        return read_counts(path)
    counts = count_tokens(request.corpus_path)
    if request.vocab_path:
        log.warning("%s does not exist: building it from the corpus", path)
        write_text(path, format_counts(counts))
    return counts


def find_senses_file(request: Request) -> Path | None:
    default = request.model_dir / "n_senses.txt"
    return request.n_senses_file or (default if default.exists() else None)


def _require_usable(
    vocabulary: Vocabulary, counts: Mapping[str, int], options: TrainingOptions, wants_senses: bool
) -> None:
    """The paper's thresholds were made for billions of words."""
    words = [index for index, token in enumerate(vocabulary.tokens) if token not in SPECIAL_TOKENS]
    total = sum(counts.values())
    covered = sum(vocabulary.counts[index] for index in words) / max(1, total)
    papers_vocabulary = options.min_occurrences_for_vocab == TrainingOptions.min_occurrences_for_vocab
    papers_polysemy = options.min_occurrences_for_polysemy == TrainingOptions.min_occurrences_for_polysemy
    problems = []
    if not words or (papers_vocabulary and len(words) < 1000 and covered < 0.8):
        problems.append(
            f"only {len(words)} words reach --min_occurrences_for_vocab={options.min_occurrences_for_vocab}"
        )
    if wants_senses and all(vocabulary.n_senses[index] == 1 for index in words):
        threshold = options.min_occurrences_for_polysemy
        problem = f"no word reaches --min_occurrences_for_polysemy={threshold} to get several senses"
        if papers_polysemy:
            problems.append(problem)
        else:
            log.warning("%s", problem)
    if problems:
        ranked = sorted(counts.values(), reverse=True) or [1]
        for_vocabulary = max(5, total // 300_000) if total >= 5000 else 1
        for_polysemy = ranked[sum(count >= for_vocabulary for count in ranked) // 9]  # the paper's share of words
        raise InputError(
            f"in this corpus of {total:,} tokens {' and '.join(problems)}.\nTry --min_occurrences_for_vocab="
            f"{for_vocabulary} --min_occurrences_for_polysemy={for_polysemy}, or --preset quick, which chooses them."
        )
