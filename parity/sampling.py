"""What the trainer draws at random cannot be compared value by value, so it is held against the rules.

Each figure is a distance from what the rules expect, in standard deviations.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
import torch

from parity.compare import Check
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.corpus.store import Corpus
from polylm_torch.model import ops
from polylm_torch.model.batch import Batch
from polylm_torch.model.dropout import Dropout, HashedMasks
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.training import step
from polylm_torch.training.batches import Batches
from polylm_torch.training.curriculum import Portion

DEVIATIONS = 6.0  # which a correct trainer passes about twice in a billion figures
_EXAMPLES = 1000
_BATCHES = 250
_ROWS = 64
_DROPOUT_ELEMENTS = 200_000


def check_masking(checkpoint: Checkpoint, seed: int) -> Iterator[Check]:
    """The trainer's batches, under the checkpoint's masking flags and under the original's defaults."""
    vocabulary = checkpoint.model.vocabulary
    own = replace(checkpoint.training.options, batch_size=_ROWS)
    default = replace(own, mask_prob=TrainingOptions.mask_prob, masking_policy=TrainingOptions.masking_policy)
    corpus = _made_up_corpus(vocabulary, checkpoint.model.config.max_seq_len, np.random.default_rng([seed, 2]))
    for options in dict.fromkeys([own, default]):
        batches = [batch for batch, _ in islice(Batches(Portion(corpus), vocabulary, options, seed).stream(), _BATCHES)]
        for rule, n_broken in _broken_rules(batches, corpus, vocabulary).items():
            yield Check("masking rules", f"masking: {rule}", n_broken, 0)
        for figure, deviations in _masking_deviations(batches, options, vocabulary).items():
            yield Check("masking shares (deviations)", f"masking: {figure}", deviations, DEVIATIONS)


def check_dropout_draws(rate: float, seed: int, device: torch.device, compiled: bool) -> Iterator[Check]:
    """The trainer's own masks drop at their rate, and no two of them are related."""

    def two_sites(global_step: int, tower: int) -> list[np.ndarray]:
        masks = step.seeded_masks(seed, device)(global_step, tower)
        if compiled:  # these masks take nothing from the batch
            hashed = HashedMasks(*(x.to(device) for x in masks.for_compiling(Batch(*torch.zeros(5, 0)), 2).tensors))
            return [~hashed.kept([_DROPOUT_ELEMENTS], rate, device).cpu().numpy() for _ in range(2)]
        dropout = Dropout(rate, masks)
        return [(ops.drop(torch.ones(_DROPOUT_ELEMENTS, device=device), dropout) == 0).cpu().numpy() for _ in range(2)]

    first, next_site = two_sites(0, 0)
    events = {
        "the share dropped": (first, rate),
        "neighbouring elements": (first[::2] & first[1::2], rate**2),
        "two sites": (first & next_site, rate**2),
        "two steps": (first & two_sites(1, 0)[0], rate**2),
        "two towers": (first & two_sites(0, 1)[0], rate**2),
    }
    for figure, (happened, chance) in events.items():
        yield Check("dropout draws (deviations)", f"dropout: {figure}", _of_events(happened, chance), DEVIATIONS)


def _made_up_corpus(vocabulary: Vocabulary, max_seq_len: int, rng: np.random.Generator) -> Corpus:
    """Examples of every length, with a few tokens in them that must never be targets."""
    bounds = np.cumsum([0, *rng.integers(1, max_seq_len - 1, _EXAMPLES)])
    weights = np.array(vocabulary.counts) + 1.0
    weights[vocabulary.unpredictable_ids] = weights.sum() / 200
    ids = rng.choice(len(weights), bounds[-1], p=weights / weights.sum())
    return Corpus(ids, bounds, np.bincount(ids, minlength=len(weights)))


def _broken_rules(batches: list[Batch], corpus: Corpus, vocabulary: Vocabulary) -> dict[str, int]:
    """For each rule, the number of batches that break it."""
    (bos, eos, pad) = vocabulary.frame_ids
    mask = vocabulary.mask_id
    framed = {(bos, *corpus.ids[start:end].tolist(), eos) for start, end in pairwise(corpus.bounds)}
    never_drawn = [token for token in vocabulary.special_ids if token != mask]

    def rules(batch: Batch) -> dict[str, object]:
        unmasked, masked, lengths, positions, targets = (tensor.numpy() for tensor in batch)
        rows = list(zip(unmasked.tolist(), lengths, strict=True))
        changed = np.flatnonzero(masked != unmasked)
        return {
            "a batch has batch_size rows": len(rows) == _ROWS,
            "a row is <S>, an example and </S>": all(tuple(row[:length]) in framed for row, length in rows),
            "<PAD> fills a row": all(set(row[length:]) <= {pad} for row, length in rows),
            "every row has a target": len(np.unique(positions // unmasked.shape[1])) == len(rows),
            "targets are the tokens at their positions": np.array_equal(unmasked.flat[positions], targets),
            "<S>, </S>, <PAD> and <MASK> are never targets": not np.isin(targets, [bos, eos, pad, mask]).any(),
            "only targets are changed": np.isin(changed, positions).all(),
            "a random replacement is an ordinary token": not np.isin(masked.flat[changed], never_drawn).any(),
        }

    verdicts = [rules(batch) for batch in batches]
    return {rule: sum(not verdict[rule] for verdict in verdicts) for rule in verdicts[0]}


def _masking_deviations(batches: list[Batch], options: TrainingOptions, vocabulary: Vocabulary) -> dict[str, float]:
    targets = torch.cat([batch.targets for batch in batches]).numpy()
    shown = torch.cat([batch.masked.flatten()[batch.target_positions] for batch in batches]).numpy()

    # A row's number of targets is binomial, given that it has any.
    p = options.mask_prob
    n = np.concatenate([(~np.isin(batch.unmasked, vocabulary.unpredictable_ids)).sum(1) for batch in batches]).clip(1)
    has_any = 1 - (1 - p) ** n
    mean = n * p / has_any
    variance = (n * p * (1 - p) + (n * p) ** 2) / has_any - mean**2

    # A random replacement is uniform over the ordinary ids, so it can be the target itself.
    masked_share, kept_share, random_share = options.masking_shares()
    ordinary = np.setdiff1d(np.arange(len(vocabulary)), vocabulary.special_ids)
    chance_of_itself = np.isin(targets, ordinary) / len(ordinary)
    is_masked = shown == vocabulary.mask_id
    is_kept = shown == targets
    is_replaced = ~is_masked & ~is_kept
    is_low = np.isin(shown, ordinary[: len(ordinary) // 2]), np.isin(targets, ordinary[: len(ordinary) // 2])
    chance_of_low = (len(ordinary) // 2 - is_low[1]) / len(ordinary)
    return {
        "the share of tokens that are targets": _deviations(len(targets), mean.sum(), variance.sum()),
        "the share of targets masked": _of_events(is_masked, masked_share),
        "the share of targets kept": _of_events(is_kept, kept_share + random_share * chance_of_itself),
        "random replacements are uniform": _of_events(is_replaced & is_low[0], random_share * chance_of_low),
    }


def _of_events(happened: np.ndarray, chance: np.ndarray | float) -> float:
    chances = np.broadcast_to(chance, happened.shape)
    return _deviations(happened.sum(), chances.sum(), (chances * (1 - chances)).sum())


def _deviations(count: float, mean: float, variance: float) -> float:
    # The 1 is for events so rare that a single one would be many deviations.
    return float(abs(count - mean) / math.sqrt(variance + 1))
