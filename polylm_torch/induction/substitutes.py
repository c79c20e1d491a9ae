"""What else could stand in a word's place.

The bags follow Amrami and Goldberg (2019), less their sampling and their patterns.
"""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.inference.senses import N_TYPICAL
from polylm_torch.model import int8, ops
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.content_words import content_words
from polylm_torch.text.forms import lemma_of
from polylm_torch.text.words import ALPHABETIC

N_SUBSTITUTES = 200
SHARPNESS = 0.6  # of their softmax
DRAWS = 20  # a bag holds each lemma's chance to be among this many draws


class Bags(NamedTuple):
    weights: Tensor  # [N, U] a row of length 1 for each occurrence
    lemmas: Tensor  # [U] indices into the lemmas of the model's words


class Substitutes:
    @torch.no_grad()
    def __init__(self, model: SenseModel, is_wanted: Callable[[str], bool] = bool) -> None:
        tokens = model.vocabulary.tokens
        self._language = model.stream.language
        network = model.network
        ids = [int(index) for index in model.predicted_word_ids if _is_word(tokens[index]) and is_wanted(tokens[index])]
        owners = [self._lemma(tokens[index]) for index in ids]
        self._lemmas = list(dict.fromkeys(owners))
        self._indices = {lemma.lower(): index for index, lemma in reversed(list(enumerate(self._lemmas)))}
        self._owners = torch.tensor([self._indices[owner.lower()] for owner in owners], dtype=torch.long)
        # Where a bag holds much of a small vocabulary, any two agree. From 4,000 words on that is negligible.
        self.by_chance = min(max(0, N_SUBSTITUTES / max(1, len(ids)) - 0.05), 0.75)
        inventory = network.inventory()
        parts = torch.tensor(ids, dtype=torch.long, device=model.device).split(256)
        table = torch.cat([network.embed(inventory, part[None])[0].to(network.working_dtype) for part in parts])
        self._scores = _product_with(table, network.precision)

    def __len__(self) -> int:
        return len(self._owners)

    @torch.no_grad()
    def bags(self, word: str, vectors: Tensor) -> Bags:
        """The scores have no bias, which would favour words that fit anywhere."""
        own_lemmas = [self._indices.get(self._lemma(part).lower(), -1) for part in word.split()]
        is_own = torch.isin(self._owners, torch.tensor(own_lemmas))
        scores = self._scores(vectors)
        scores[:, is_own.nonzero()[:, 0]] = -1e4
        top = scores.topk(min(N_SUBSTITUTES, len(is_own)), sorted=False)
        lemmas, columns = self._owners[top.indices.cpu()].unique(return_inverse=True)
        p = (SHARPNESS * top.values.float().cpu()).softmax(1)
        drawn = 1 - (1 - torch.zeros(len(p), len(lemmas)).scatter_add_(1, columns, p).clamp(max=1)) ** DRAWS
        rarity = 1 + ((1 + len(p)) / (1 + drawn.sum(0))).log()
        return Bags(F.normalize(drawn * rarity), lemmas)

    def typical(self, word: str, bags: Bags, members: Tensor) -> list[str]:
        """Of some occurrences. A word's own derivatives, as `banker` is of `bank`, would explain nothing."""
        totals = bags.weights[members].sum(0)
        names = (self._lemmas[index] for index in bags.lemmas[totals.topk(min(40, len(totals))).indices])
        stem = word.lower() if len(word) > 3 else None
        others = (name for name in names if name != word and not (stem and stem in name.lower()))
        return list(islice(content_words(others, self._language), N_TYPICAL))

    def _lemma(self, token: str) -> str:
        return lemma_of(token, self._language)


def _product_with(table: Tensor, precision: torch.dtype) -> Callable[[Tensor], Tensor]:
    no_bias = table.new_zeros(len(table))
    if precision == torch.int8:
        return int8.Product(table, no_bias)
    return lambda vectors: ops.linear(vectors.to(table), table, no_bias)


def _is_word(token: str) -> bool:
    return bool(ALPHABETIC.fullmatch(token)) and (len(token) > 1 or not token.isascii())
