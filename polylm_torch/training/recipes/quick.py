"""The quick recipe: train with one sense a word, induce senses from the contexts, then train as PolyLM.

At a budget of hours, the paper's recipe lets one sense of each word crowd out the others before the model understands
enough context to tell them apart.

1. One sense a word, for 97% of the steps: a plain masked language model, on rows cut from anywhere in the running
   text. Rare words are targets up to half the time and frequent ones seldom, and afterwards the biases are corrected
   for that by Bayes' rule. The encoder's matrices are trained with Muon (Jordan et al. 2024). Some attention heads
   start out attending to their neighbours, which otherwise takes thousands of steps to learn.
2. The split. Up to 500 masked occurrences of each word are clustered, as `induce` does it for a model that masks.
   Each cluster becomes a sense: a copy of the word's embedding and bias, shifted so that the senses choose as the
   clusters do. Clusters that agree are merged, but not below two.
3. PolyLM, for the last 3%. A disambiguation layer is added, as a copy of the prediction encoder's first. The whole
   model takes ordinary steps, from fresh moments and with no distinctness loss. That is too short for qd to become as
   good as qp. `--learning_rate`, `--dl_r`, `--ml_coeff` and `--mask_prob` govern this part only.

| Choice | Default | Flag |
| --- | --- | --- |
| Vocabulary | About the 12,000 commonest tokens, of 5 occurrences or more | `--min_occurrences_for_vocab` |
| Senses for | Nouns, verbs and adjectives in the top 2,600, of 50 or more | `--min_occurrences_for_polysemy` |
| Further words | None. A listed word joins however rare, with at most its number of senses. | `--n_senses_file` |
| Steps | About 30 passes over the corpus, but from 600 to 18,000 | `--steps` |
| Sizes | Width 192, 1 + 4 layers, 6 heads, 64 rows of 64 tokens, no dropout | The usual flags |
"""

import logging
from dataclasses import replace

import torch

from polylm_torch.checkpoint.options import TrainingOptions, with_flags
from polylm_torch.checkpoint.state import Checkpoint, Restart, Run
from polylm_torch.corpus.store import Corpus
from polylm_torch.errors import InputError
from polylm_torch.induction.from_corpus import induce_senses
from polylm_torch.induction.surgery import add_disambiguation_encoder
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.devices import choose_precision
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.content_words import content_words
from polylm_torch.text.languages import require_english
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.text.vocabulary_files import read_n_senses
from polylm_torch.training.recipes.base import Beginning, Ingredients, Recipe
from polylm_torch.training.recipes.one_sense import OneSense, first_network, with_true_frequencies
from polylm_torch.training.stage import Stage

log = logging.getLogger(__name__)

VOCABULARY_SIZE = 12_000
LEAST_FOR_VOCABULARY = 5
WORDS_WITH_SENSES = 2_600
LEAST_FOR_SENSES = 50
EPOCHS = 30
LEAST_STEPS = 600
MOST_STEPS = 18_000
FLAGS = {
    "embedding_size": 192,
    "bert_intermediate_size": 768,
    "n_disambiguation_layers": 1,
    "n_prediction_layers": 4,
    "n_attention_heads": 6,
    "max_seq_len": 64,
    "dropout": 0.0,
    "batch_size": 64,
    "max_gradient_norm": 1.0,
    "masking_policy": "0.9 0.05 0.05",
    "save_every": 500,
    # These five govern the steps after the split.
    "learning_rate": 3e-4,
    "dl_r": 1.0,
    "dl_warmup_steps": 0,
    "ml_warmup_steps": 0,
    "lr_warmup_steps": 0,
}


class WithSenses(Stage):
    def enter(self, checkpoint: Checkpoint, run: Run, corpus: Corpus, device: torch.device) -> Checkpoint:
        """From the first stage's model to an ordinary PolyLM model, with fresh moments and a short schedule."""
        wanted = run.settings["senses_to_come"]
        step = checkpoint.training.global_step
        log.info("splitting %d words into senses by their contexts", len(wanted))
        model = with_true_frequencies(checkpoint.model).on(device, choose_precision(run.precision))
        model = induce_senses(model, corpus, wanted, run.seed).model
        model = add_disambiguation_encoder(
            model, model.config.n_disambiguation_layers, torch.Generator().manual_seed(run.seed)
        )
        return Checkpoint(model, replace(checkpoint.training, adam=None, restart=Restart(step, run.last_step - step)))


def _begin(ingredients: Ingredients) -> Beginning:
    flags, entries, stream, senses_file, generator, is_assumed_english = ingredients
    config = with_flags(ModelConfig(), flags)
    counts = dict(entries)
    if is_assumed_english:
        require_english(counts, "the corpus")
    if not config.use_disambiguation_layer or config.max_senses_per_word == 1:
        raise InputError("--preset quick makes a whole PolyLM model, so it does not go with the two ablations")
    options = with_flags(
        TrainingOptions(), {**_chosen_flags(counts, flags["batch_size"] * config.max_seq_len), **flags}
    )
    listed = read_n_senses(senses_file, config.max_senses_per_word, stream.spelling) if senses_file else {}
    if absent := [token for token in listed if not counts.get(token)]:
        log.warning(
            "%s: %d words are not in the corpus and get no senses: %s", senses_file, len(absent), " ".join(absent[:10])
        )
    vocabulary = Vocabulary.from_counts(entries, options.min_occurrences_for_vocab, stream.spelling)
    vocabulary = vocabulary.with_tokens(
        {token: counts[token] for token in listed if counts.get(token) and token not in vocabulary}
    )
    config = replace(config, use_disambiguation_layer=False)
    model = SenseModel(first_network(config, vocabulary, generator), vocabulary, stream)

    frequent = [token for token, n in counts.items() if n >= options.min_occurrences_for_polysemy]
    wanted = dict.fromkeys(content_words(frequent, stream.language), config.max_senses_per_word) | listed
    wanted = {token: n for token, n in wanted.items() if n > 1 and token in model}
    if not wanted:
        raise InputError(
            f"no noun, verb or adjective occurs {options.min_occurrences_for_polysemy} times, so none could get "
            "senses; use more text, or a lower --min_occurrences_for_polysemy"
        )
    log.info(
        "quick recipe: --min_occurrences_for_vocab=%d --min_occurrences_for_polysemy=%d; %d words will get senses",
        *(options.min_occurrences_for_vocab, options.min_occurrences_for_polysemy, len(wanted)),
    )
    return Beginning(model, options, {"senses_to_come": wanted})


def _chosen_flags(counts: dict[str, int], tokens_a_step: int) -> dict[str, int]:
    """Those that depend on the corpus's size."""
    of_words = [n for token, n in counts.items() if token.isalpha()]
    return {
        "min_occurrences_for_vocab": _count_at_rank(list(counts.values()), VOCABULARY_SIZE, LEAST_FOR_VOCABULARY),
        "min_occurrences_for_polysemy": _count_at_rank(of_words, WORDS_WITH_SENSES, LEAST_FOR_SENSES),
        "n_batches": max(LEAST_STEPS, min(MOST_STEPS, EPOCHS * sum(counts.values()) // max(1, tokens_a_step))),
    }


def _count_at_rank(counts: list[int], rank: int, least: int) -> int:
    return max(least, sorted(counts)[-rank] if len(counts) >= rank else 0)


QUICK = Recipe("quick", _begin, (OneSense(), WithSenses()), FLAGS)
