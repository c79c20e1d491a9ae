"""The paper's recipe: one stage, from random weights, with senses for the frequent or the listed words."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from polylm_torch.checkpoint.options import TrainingOptions, with_flags
from polylm_torch.errors import InputError
from polylm_torch.model.config import ModelConfig
from polylm_torch.sense_model import SenseModel, new_network
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.text.vocabulary_files import read_n_senses
from polylm_torch.training.recipes.base import Beginning, Ingredients, Recipe
from polylm_torch.training.stage import Stage

log = logging.getLogger(__name__)


def _begin(ingredients: Ingredients) -> Beginning:
    flags, counts, stream, senses_file, generator, _ = ingredients
    config = with_flags(ModelConfig(), flags)
    options = with_flags(TrainingOptions(), flags)
    vocabulary = Vocabulary.from_counts(counts, options.min_occurrences_for_vocab, stream.spelling)
    if senses_file:
        n_senses = read_n_senses(senses_file, config.max_senses_per_word, stream.spelling)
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
    _require_usable(vocabulary, dict(counts), options, wants_senses=config.max_senses_per_word > 1 and not senses_file)
    return Beginning(SenseModel(new_network(config, vocabulary, generator), vocabulary, stream), options, {})


def _require_usable(
    vocabulary: Vocabulary, counts: Mapping[str, int], options: TrainingOptions, wants_senses: bool
) -> None:
    """The paper's thresholds were made for billions of words."""
    words = [index for index, token in enumerate(vocabulary.tokens) if token not in vocabulary.spelling.special_tokens]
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


def _sizes(width: int, n_prediction_layers: int) -> dict[str, int]:
    return {
        "embedding_size": width,
        "bert_intermediate_size": 4 * width,
        "n_disambiguation_layers": 4,
        "n_prediction_layers": n_prediction_layers,
        "batch_size": 32,
    }


PAPER = Recipe("paper", _begin, (Stage(),))
SMALL = replace(PAPER, flags=_sizes(128, 8))
BASE = replace(PAPER, flags=_sizes(256, 12))
