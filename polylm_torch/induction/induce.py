"""Give words senses from their contexts in a corpus."""

import logging
import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from polylm_torch.corpus.store import Corpus
from polylm_torch.induction.contexts import sample_contexts
from polylm_torch.induction.surgery import Grown, Split, jitter, split_senses
from polylm_torch.induction.topical import CONTEXTS_A_WORD, Splitter
from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

_SPARE_SHARE = 0.02  # of a sense that the corpus shows no use for


def induce_senses(
    model: SenseModel, corpus: Corpus, wanted: Mapping[str, int], seed: int, only_add: bool = False
) -> Grown:
    """Divide, for each word, the sense that the corpus uses most, so that the word has up to its wanted number.

    With `only_add`, it gets exactly that number, and no existing weight changes: the divided sense keeps the
    cluster of contexts in which the model already expects it. The result is on the CPU.
    """
    vocabulary = model.vocabulary
    totals = dict(zip(vocabulary.encode(wanted), wanted.values(), strict=True))
    # A few other frequent words show the splitter what contexts are like in general, however few are wanted.
    others = np.setdiff1d(np.argsort(-corpus.counts, kind="stable")[:1000:30], vocabulary.unpredictable_ids)
    contexts = sample_contexts(model, corpus, [*totals, *(others if only_add else ())], CONTEXTS_A_WORD, seed)
    splitter, generator, model = Splitter(contexts.values()), torch.Generator().manual_seed(seed), model.on()
    network = model.network
    E, b = network.embeddings.detach(), network.inventory().output_biases.detach()

    splits = {}
    for token, total in totals.items():
        rows = network.sense_rows[token, : vocabulary.n_senses[token]]
        n_parts = 1 + total - len(rows)
        if token in contexts:
            r = contexts[token].vectors.float()
            choices = (r @ E[rows].T + b[rows]).argmax(1)
            slot = int(choices.mode().values)
            found = splitter.clusters(r[choices == slot], n_parts, merge=not only_add)
            split = Split(slot, found.embedding_shifts, found.bias_shifts, found.shares.log())
            if only_add:
                split = _around(split, int((found.centres @ E.T + b).log_softmax(1)[:, rows[slot]].argmax()))
        else:
            slot = int(network.mean_qp[token].argmax())
            split = Split(slot, torch.zeros(1, E.shape[1]), torch.zeros(1), torch.zeros(1))
            if only_add:
                log.warning("%r is not in the corpus, so its new senses start as near copies", vocabulary.tokens[token])
        splits[token] = _with_spares(split, n_parts, E[rows[slot]], generator) if only_add else split
    return split_senses(model, splits)


def _around(split: Split, kept: int) -> Split:
    """The same division, with one of its parts first and left where the divided sense is."""
    order = [kept, *(part for part in range(len(split.bias_shifts)) if part != kept)]
    return Split(split.slot, *(shifts[order] - shifts[kept] for shifts in split[1:]))


def _with_spares(split: Split, n_parts: int, embedding: Tensor, generator: torch.Generator) -> Split:
    """Parts that no cluster was found for are near copies with a small share, for training to use or not."""
    n_spare = n_parts - len(split.bias_shifts)
    small = torch.full([n_spare], math.log(_SPARE_SHARE))
    spares = jitter(embedding, n_spare, generator), small, small
    return Split(split.slot, *(torch.cat(pair) for pair in zip(split[1:], spares, strict=True)))
