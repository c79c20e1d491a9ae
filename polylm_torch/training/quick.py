"""The quick recipe: train with one sense a word, split words by their contexts, then train as PolyLM.

At a budget of hours, the paper's recipe lets one sense of each word crowd out the others before the
model understands enough context to tell them apart.
"""

import logging
from dataclasses import replace

import torch
from torch import Tensor

from polylm_torch.checkpoint.options import TrainingOptions, with_flags
from polylm_torch.checkpoint.state import Checkpoint, Restart, Run, new_model
from polylm_torch.errors import InputError
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.runtime import choose_precision
from polylm_torch.model.senses import sense_table
from polylm_torch.text.lemmatiser import known_lemmas
from polylm_torch.text.tagger import tag
from polylm_torch.text.vocabulary import SPECIAL_TOKENS, Vocabulary, read_n_senses
from polylm_torch.training import one_sense
from polylm_torch.training.contexts import sample_contexts
from polylm_torch.training.corpus import Corpus
from polylm_torch.training.growth import resized
from polylm_torch.training.request import Request
from polylm_torch.training.scratch import corpus_counts, find_senses_file
from polylm_torch.training.split import CONTEXTS_A_WORD, Splitter

log = logging.getLogger(__name__)

VOCABULARY_SIZE, LEAST_FOR_VOCABULARY = 12_000, 5
WORDS_WITH_SENSES, LEAST_FOR_SENSES = 2_600, 50
EPOCHS, LEAST_STEPS, MOST_STEPS = 30, 600, 18_000


def is_unsplit(checkpoint: Checkpoint) -> bool:
    return checkpoint.run is not None and checkpoint.run.senses_to_come is not None


def new_checkpoint(request: Request) -> Checkpoint:
    config = with_flags(ModelConfig(), request.all_flags)
    if not config.use_disambiguation_layer or config.max_senses_per_word == 1:
        raise InputError("--preset quick makes a whole PolyLM model, so it does not go with the two ablations")
    counts = corpus_counts(request)
    tokens_a_step = request.all_flags["batch_size"] * config.max_seq_len
    chosen = {
        "min_occurrences_for_vocab": _count_at_rank(list(counts.values()), VOCABULARY_SIZE, LEAST_FOR_VOCABULARY),
        "min_occurrences_for_polysemy": _count_at_rank(
            [n for token, n in counts.items() if token.isalpha()], WORDS_WITH_SENSES, LEAST_FOR_SENSES
        ),
        "n_batches": max(LEAST_STEPS, min(MOST_STEPS, EPOCHS * sum(counts.values()) // max(1, tokens_a_step))),
    }
    options = with_flags(TrainingOptions(), chosen | request.all_flags)
    senses_file = find_senses_file(request)
    listed = read_n_senses(senses_file, config.max_senses_per_word) if senses_file else {}
    if absent := [token for token in listed if not counts.get(token)]:
        log.warning(
            "%s: %d words are not in the corpus and get no senses: %s", senses_file, len(absent), " ".join(absent[:10])
        )
    vocabulary = Vocabulary.from_counts(counts, options.min_occurrences_for_vocab)
    vocabulary = vocabulary.with_tokens(
        {token: counts[token] for token in listed if counts.get(token) and token not in vocabulary}
    )

    frequent = [token for token, n in counts.items() if n >= options.min_occurrences_for_polysemy]
    wanted = dict.fromkeys(filter(_is_content_word, frequent), config.max_senses_per_word) | listed
    wanted = {token: n for token, n in wanted.items() if n > 1 and token in vocabulary and token not in SPECIAL_TOKENS}
    if not wanted:
        raise InputError(
            f"no noun, verb or adjective occurs {options.min_occurrences_for_polysemy} times, so none could get "
            "senses; use more text, or a lower --min_occurrences_for_polysemy"
        )
    log.info(
        "quick recipe: --min_occurrences_for_vocab=%d --min_occurrences_for_polysemy=%d; %d words will get senses",
        *(options.min_occurrences_for_vocab, options.min_occurrences_for_polysemy, len(wanted)),
    )
    config = replace(config, use_disambiguation_layer=False)
    run = Run(first_step=0, last_step=0, senses_to_come=wanted)
    return Checkpoint(config, options, vocabulary, one_sense.initial_weights(config, vocabulary), run=run)


def _count_at_rank(counts: list[int], rank: int, least: int) -> int:
    return max(least, sorted(counts)[-rank] if len(counts) >= rank else 0)


def _is_content_word(token: str) -> bool:
    if not token.isalpha() or len(token) < 3 or token == "have":
        return False
    # Out of context, the tagger takes words such as `right`, `close` and `sphere` for adverbs.
    (label,) = tag([token])
    in_wordnet = any(token in known_lemmas(pos) for pos in ("noun", "verb", "adj"))
    return label.startswith(("NN", "VB", "JJ")) or (label.startswith(("RB", "WRB")) and in_wordnet)


def split(checkpoint: Checkpoint, corpus: Corpus, device: torch.device) -> Checkpoint:
    """From the first phase's model to an ordinary PolyLM model, with fresh moments and a short schedule."""
    run, vocabulary = checkpoint.run, checkpoint.vocabulary
    assert run and run.senses_to_come is not None
    log.info("splitting %d words into senses by their contexts", len(run.senses_to_come))
    weights = {key: tensor.cpu() for key, tensor in checkpoint.weights.items()}
    checkpoint = one_sense.with_true_frequencies(replace(checkpoint, weights=weights, adam=None))
    model = checkpoint.build_model().to(device)
    model.precision = choose_precision(run.precision)
    contexts = sample_contexts(
        model, vocabulary, corpus, vocabulary.encode(run.senses_to_come), CONTEXTS_A_WORD, run.seed
    )
    splitter = Splitter(contexts.values())
    clusters = {
        token: splitter.clusters(sample.vectors.float(), run.senses_to_come[vocabulary.tokens[token]])
        for token, sample in contexts.items()
    }

    n_senses = {vocabulary.tokens[token]: len(found.shares) for token, found in clusters.items()}
    grown = resized(checkpoint, vocabulary.with_senses(n_senses), {token: token + 1 for token in clusters})
    weights, table = grown.weights, sense_table(grown.vocabulary.n_senses, checkpoint.config.max_senses_per_word)
    for token, found in clusters.items():
        slots = token, slice(len(found.shares))
        weights["embeddings"][table[slots]] += found.embedding_shifts
        weights["biases"][table[slots] - 1] += found.bias_shifts
        weights["sense_weights"][slots] = found.shares.log()  # so that the mean of the senses is the word
        weights["mean_qp"][slots] = weights["mean_qd"][slots] = found.shares

    config = replace(checkpoint.config, use_disambiguation_layer=True)
    return replace(
        grown,
        config=config,
        weights=weights | _disambiguation_weights(weights, config, grown.vocabulary, run.seed),
        restart=Restart(checkpoint.global_step, run.last_step - checkpoint.global_step),
        run=replace(run, senses_to_come=None, position=(0, 0)),
    )


def _disambiguation_weights(
    weights: dict[str, Tensor], config: ModelConfig, vocabulary: Vocabulary, seed: int
) -> dict[str, Tensor]:
    """A copy of the prediction encoder's first layers, turned down at its output.

    Until it has learned, it then passes on about the mean of each word's senses, which the prediction
    encoder knows, and not a sense at random.
    """
    torch.manual_seed(seed)
    result = {
        key: weights.get(key.replace("disambiguation.", "prediction."), fresh).clone()
        for key, fresh in new_model(config, vocabulary).state_dict().items()
        if key.startswith("disambiguation.")
    }
    result[f"disambiguation.bert.encoder.layer_{config.n_disambiguation_layers - 1}.output.LayerNorm.weight"] *= 0.2
    return result
