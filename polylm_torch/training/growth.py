"""Give a trained model new words and new senses. Its existing weights and moments do not change."""

import logging
import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.errors import InputError
from polylm_torch.model.senses import sense_table
from polylm_torch.text.stream import INFLECTION_TOKENS
from polylm_torch.text.vocabulary import SPECIAL_TOKENS, UNK, Vocabulary, count_tokens, read_n_senses
from polylm_torch.training.contexts import sample_contexts
from polylm_torch.training.corpus import Corpus, open_corpus
from polylm_torch.training.request import Request
from polylm_torch.training.split import CONTEXTS_A_WORD, Splitter

log = logging.getLogger(__name__)

NEW_WORD_COUNTS = 5, 20  # by default a new word needs the model's own threshold, kept within these
_SPARE_SHARE = 0.02  # of a sense that the corpus shows no use for
_NOT_WORDS = INFLECTION_TOKENS | {token.lower() for token in SPECIAL_TOKENS}


def grow(checkpoint: Checkpoint, request: Request, device: torch.device) -> Checkpoint:
    """Apply --extend_vocab and --n_senses_file."""
    K = checkpoint.config.max_senses_per_word
    wanted = read_n_senses(request.n_senses_file, K) if request.n_senses_file else {}
    if request.extend_vocab:
        counts = count_tokens(request.corpus_path)
        own = min(max(checkpoint.options.min_occurrences_for_vocab, NEW_WORD_COUNTS[0]), NEW_WORD_COUNTS[1])
        least = request.flags.get("min_occurrences_for_vocab", own)
        new = {
            token: n
            for token, n in counts.most_common()
            if (n >= least or token in wanted) and token not in checkpoint.vocabulary and token not in _NOT_WORDS
        }
        log.info("added %d words that occur %d times or more", len(new), least)
        checkpoint = add_words(checkpoint, new)
        wanted = {token: K for token, n in new.items() if n >= checkpoint.options.min_occurrences_for_polysemy} | wanted

    vocabulary = checkpoint.vocabulary
    if unknown := [token for token in wanted if token not in vocabulary]:
        log.warning(
            "%s: %d words are not in the vocabulary and get no senses: %s",
            request.n_senses_file,
            len(unknown),
            " ".join(unknown[:10]),
        )
    wanted = {
        token: n
        for token, n in wanted.items()
        if token in vocabulary and n != vocabulary.n_senses[vocabulary.id(token)]
    }
    for token, n in wanted.items():
        if n < (has := vocabulary.n_senses[vocabulary.id(token)]):
            raise InputError(
                f"{request.n_senses_file} gives {token!r} {n} senses, but it has {has}; senses can only be added"
            )
    if not wanted:
        return checkpoint
    log.info("finding new senses for %d words in the corpus", len(wanted))
    corpus = open_corpus(request.corpus_path, vocabulary, checkpoint.config.max_seq_len, request.cache / "corpus")
    return add_senses(checkpoint, wanted, corpus, device, request.seed or 0)


def resized(checkpoint: Checkpoint, vocabulary: Vocabulary, parents: dict[int, int]) -> Checkpoint:
    """The checkpoint under a vocabulary that only adds tokens and senses.

    A new sense starts as a copy of the row parents[token], and with that row's v, so that Adam's first
    steps on it are of the usual size. Whatever else is new starts at 0.
    """
    K = checkpoint.config.max_senses_per_word
    old, new = sense_table(checkpoint.vocabulary.n_senses, K), sense_table(vocabulary.n_senses, K)
    known = torch.cat([old, old.new_zeros(len(new) - len(old), K)])
    parent_rows = torch.tensor([parents.get(token, 0) for token in range(len(new))])
    sources = torch.where(known > 0, known, parent_rows[:, None])[new > 0]  # for each row but the dummy
    is_old = (known > 0)[new > 0]

    def resize(tensors: dict[str, Tensor], inherit: bool) -> dict[str, Tensor]:
        result = dict(tensors)
        rows = tensors["embeddings"][sources] * (is_old | inherit)[:, None]
        result["embeddings"] = torch.cat([tensors["embeddings"][:1], rows])
        result["biases"] = tensors["biases"][sources - 1] * (is_old | inherit)
        for key in {"sense_weights", "mean_qp", "mean_qd"} & tensors.keys():
            result[key] = torch.cat([tensors[key], tensors[key].new_zeros(len(new) - len(old), K)])
        return result

    adam = checkpoint.adam
    adam = adam and replace(adam, m=resize(adam.m, inherit=False), v=resize(adam.v, inherit=True))
    return replace(checkpoint, vocabulary=vocabulary, weights=resize(checkpoint.weights, inherit=True), adam=adam)


def add_words(checkpoint: Checkpoint, counts: dict[str, int]) -> Checkpoint:
    """New words start near <UNK>, which is how the model has read them so far."""
    old, unknown = checkpoint.vocabulary, checkpoint.vocabulary.id(UNK)
    table = sense_table(old.n_senses, checkpoint.config.max_senses_per_word)
    row = int(table[unknown, checkpoint.weights["mean_qp"][unknown].argmax()])
    grown = resized(checkpoint, old.with_tokens(counts), dict.fromkeys(range(len(old), len(old) + len(counts)), row))
    weights, first = grown.weights, old.n_sense_rows
    weights["embeddings"][first:] += _jitter(weights["embeddings"][row], len(counts))
    weights["biases"][first - 1 :] += (torch.tensor(list(counts.values())) / max(1, sum(counts.values()))).log()
    weights["mean_qp"][len(old) :, 0] = weights["mean_qd"][len(old) :, 0] = 1
    return grown


def add_senses(
    checkpoint: Checkpoint, wanted: dict[str, int], corpus: Corpus, device: torch.device, seed: int
) -> Checkpoint:
    """Split, for each word, the sense that the corpus uses most.

    That sense keeps the cluster of contexts in which the model already expects it, and the other
    clusters become the new senses.
    """
    vocabulary, model = checkpoint.vocabulary, checkpoint.build_model().to(device)
    # A few other frequent words show the splitter what contexts are like in general.
    others = np.setdiff1d(np.argsort(-corpus.counts, kind="stable")[:1000:30], vocabulary.unpredictable_ids)
    contexts = sample_contexts(model, vocabulary, corpus, [*vocabulary.encode(wanted), *others], CONTEXTS_A_WORD, seed)
    splitter = Splitter(contexts.values())
    E, b = checkpoint.weights["embeddings"], model.inventory().output_biases.detach().cpu()
    parents, shifts = {}, {}
    for token, n in zip(vocabulary.encode(wanted), wanted.values(), strict=True):
        rows = model.sense_rows[token, : vocabulary.n_senses[token]].cpu()
        slot = int(checkpoint.weights["mean_qp"][token].argmax())
        # Senses that no cluster is found for are near copies with a small share, for training to use or not.
        spare = n - len(rows)
        embeddings = _jitter(E[rows[slot]], spare)
        biases, ratios = torch.full([spare], math.log(_SPARE_SHARE)), torch.full([spare], _SPARE_SHARE)
        if token in contexts:
            r = contexts[token].vectors.float()
            choices = (r @ E[rows].T + b[rows]).argmax(1)
            slot = int(choices.mode().values)
            found = splitter.clusters(r[choices == slot], spare + 1, merge_below=0)
            kept = (found.centres @ E.T + b).log_softmax(1)[:, rows[slot]].argmax()
            rest = torch.arange(len(found.shares)) != kept
            used = slice(len(rest) - 1)
            embeddings[used] = found.embedding_shifts[rest] - found.embedding_shifts[kept]
            biases[used] = found.bias_shifts[rest] - found.bias_shifts[kept]
            ratios[used] = found.shares[rest] / found.shares[kept]
        else:
            log.warning("%r is not in the corpus, so its new senses start as near copies", vocabulary.tokens[token])
        parents[token], shifts[token] = int(rows[slot]), (slot, embeddings, biases, ratios)

    grown = resized(checkpoint, vocabulary.with_senses(wanted), parents)
    weights, table = grown.weights, sense_table(grown.vocabulary.n_senses, checkpoint.config.max_senses_per_word)
    for token, (slot, embeddings, biases, ratios) in shifts.items():
        slots = slice(vocabulary.n_senses[token], grown.vocabulary.n_senses[token])
        weights["embeddings"][table[token, slots]] += embeddings
        weights["biases"][table[token, slots] - 1] += biases
        weights["sense_weights"][token, slots] = weights["sense_weights"][token, slot] + ratios.log()
        for means in weights["mean_qp"][token], weights["mean_qd"][token]:
            means[slot] /= 1 + ratios.sum()
            means[slots] = means[slot] * ratios
    return grown


def _jitter(embedding: Tensor, n: int) -> Tensor:
    """Small offsets [n, D], without which copies of an embedding would get the same gradients for ever."""
    return 0.1 * embedding.std() * torch.randn(n, len(embedding))
