"""What a trained model gains before it is trained on. Its existing weights and moments do not change."""

import logging
from dataclasses import replace
from itertools import islice

import torch

from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.corpus.counting import count_tokens
from polylm_torch.corpus.store import open_corpus
from polylm_torch.errors import InputError
from polylm_torch.induction.from_corpus import induce_senses
from polylm_torch.induction.surgery import Grown, add_disambiguation_encoder, add_words
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.vocabulary_files import read_n_senses
from polylm_torch.training.job import Job

log = logging.getLogger(__name__)

NEW_WORD_COUNTS = 5, 20  # by default a new word needs the model's own threshold, kept within these


def with_disambiguation(checkpoint: Checkpoint, job: Job) -> Checkpoint:
    """A pretrained encoder has none, and gets one unless a flag declines it. An ablation stays as it is."""
    model = checkpoint.model
    is_wanted = job.flags.get("use_disambiguation_layer", True)
    is_under_way = checkpoint.training.global_step > 0  # its first step, at a rate of 0, leaves it untrained
    if is_under_way or not (model.is_untrained_encoder and is_wanted):
        return checkpoint
    n_layers = job.flags.get("n_disambiguation_layers", model.config.n_disambiguation_layers)
    log.info("adding a disambiguation encoder, as a copy of the first %d of the encoder's layers", n_layers)
    generator = torch.Generator().manual_seed(job.seed or 0)
    return Checkpoint(add_disambiguation_encoder(model, n_layers, generator), checkpoint.training)


def grow(checkpoint: Checkpoint, job: Job, device: torch.device) -> Checkpoint:
    if checkpoint.model.stream.has_pieces and (job.extend_vocab or job.n_senses_file):
        flag = "--extend_vocab" if job.extend_vocab else "--n_senses_file"
        raise InputError(f"{flag} is not for a model of word pieces; give its words senses with `polylm induce` first")
    K = checkpoint.model.config.max_senses_per_word
    options = checkpoint.training.options
    seed = job.seed or 0
    wanted = read_n_senses(job.n_senses_file, K, checkpoint.model.vocabulary.spelling) if job.n_senses_file else {}
    if job.extend_vocab:
        own = min(max(options.min_occurrences_for_vocab, NEW_WORD_COUNTS[0]), NEW_WORD_COUNTS[1])
        least = job.flags.get("min_occurrences_for_vocab", own)
        counts = _unknown_words(checkpoint.model, job)
        new = {token: n for token, n in counts.items() if n >= least or token in wanted}
        log.info("added %d words that occur %d times or more", len(new), least)
        checkpoint = _with_moments(checkpoint, add_words(checkpoint.model, new, torch.Generator().manual_seed(seed)))
        wanted = {token: K for token, n in new.items() if n >= options.min_occurrences_for_polysemy} | wanted

    model = checkpoint.model
    if wanted := _with_senses_to_gain(model, wanted, job):
        log.info("finding new senses for %d words in the corpus: %s", len(wanted), " ".join(islice(wanted, 10)))
        corpus = open_corpus(job.corpus_path, model, job.cache / "corpus")
        checkpoint = _with_moments(checkpoint, induce_senses(model.on(device), corpus, wanted, seed, only_add=True))
    return checkpoint


def _unknown_words(model: SenseModel, job: Job) -> dict[str, int]:
    """The corpus's, the commonest first."""
    spelling = model.vocabulary.spelling
    special = {token.lower() for token in spelling.special_tokens}
    return {
        token: n
        for token, n in count_tokens(job.corpus_path, spelling).most_common()
        if token not in model.vocabulary and token not in special and not model.stream.is_suffix(token)
    }


def _with_senses_to_gain(model: SenseModel, wanted: dict[str, int], job: Job) -> dict[str, int]:
    vocabulary = model.vocabulary
    if unknown := [token for token in wanted if token not in vocabulary]:
        log.warning(
            "%s: %d words are not in the vocabulary and get no senses (--extend_vocab adds those in the corpus): %s",
            *(job.n_senses_file, len(unknown), " ".join(unknown[:10])),
        )
    present = {token: vocabulary.n_senses[vocabulary.id(token)] for token in wanted if token in vocabulary}
    for token, n in present.items():
        if wanted[token] < n:
            raise InputError(
                f"{job.n_senses_file} gives {token!r} {wanted[token]} senses, but it has {n}; senses can only be added"
            )
    return {token: wanted[token] for token, n in present.items() if wanted[token] > n}


def _with_moments(checkpoint: Checkpoint, grown: Grown) -> Checkpoint:
    """A new row gets the v of the row that it came from, so that Adam's first steps on it are of the usual size."""
    adam = checkpoint.training.adam
    if adam:
        adam = replace(adam, m=grown.rows.resize(adam.m, inherit=False), v=grown.rows.resize(adam.v, inherit=True))
    return Checkpoint(grown.model, replace(checkpoint.training, adam=adam))
