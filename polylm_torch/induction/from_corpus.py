"""Give words more senses from their contexts in a prepared corpus, for training to go on with."""

import logging
import math
from collections.abc import Mapping

import torch
from torch import Tensor

from polylm_torch.corpus.store import Corpus
from polylm_torch.induction.contexts import sample_contexts
from polylm_torch.induction.dividing import divide
from polylm_torch.induction.linear_rule import linear_rule
from polylm_torch.induction.substitutes import Substitutes
from polylm_torch.induction.surgery import Grown, Split, jitter, split_senses
from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

CONTEXTS_A_WORD = 500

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
    contexts = sample_contexts(model, corpus, list(totals), CONTEXTS_A_WORD, seed)
    substitutes = Substitutes(model)
    generator = torch.Generator().manual_seed(seed)
    model = model.on()
    network = model.network
    E = network.embeddings.detach()
    b = network.inventory().output_biases.detach()

    splits = {}
    for token, total in totals.items():
        rows = network.sense_rows[token, : vocabulary.n_senses[token]]
        n_parts = 1 + total - len(rows)
        if token in contexts:
            r = contexts[token].float()
            choices = (r @ E[rows].T + b[rows]).argmax(1)
            slot = int(choices.mode().values)
            r = r[choices == slot]
            # A model that is still weak tells little by its substitutes, and training can use a spare sense.
            bags = substitutes.bags(vocabulary.tokens[token], r).weights
            members = divide(r, bags, n_parts, substitutes.by_chance, fewest=n_parts if only_add else 2)
            shares, shifts, biases = linear_rule(r, members)
            # In its own contexts, the word stays as likely as it was.
            split = Split(slot, shifts, biases - (r @ shifts.T + biases).logsumexp(1).mean(), shares.log())
            if only_add:
                centres = members.T @ r / members.sum(0)[:, None]
                split = _around(split, int((centres @ E.T + b).log_softmax(1)[:, rows[slot]].argmax()))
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
