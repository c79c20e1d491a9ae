"""The occurrences of a word that a report holds, and those that show a sense best."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.comparison.labelling import Labelled
from polylm_torch.comparison.results import Cited
from polylm_torch.comparison.rows import N_EXAMPLES, UsageRow
from polylm_torch.occurrences.sampling import Sampler

MOST_CITED = 50_000  # of all the words together

_SHORTEST_GOOD_EXAMPLE = 40  # characters


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The most that each may keep, if they are all to fit. Small ones keep all, and leave more for the others."""
    for n_done, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - n_done)
        if size > share:
            return max(1, share)
        room -= size
    return max(sizes)


class Concordance:
    def __init__(self, size: int) -> None:
        self._size = size
        self._sampler = Sampler[tuple[Cited, np.ndarray]]()

    def offer(self, labelled: Labelled, luck: float) -> None:
        occurrence = labelled.occurrence
        first, last = occurrence.passage
        shift = labelled.row.start - occurrence.start
        cited = Cited(labelled.row, (first + shift, last + shift), occurrence.paragraph.cuts_sentence((first, last)))
        self._sampler.offer(None, self._size, luck, (cited, labelled.meaning.numpy().astype(np.float16)))

    def cited(self, groups: Sequence[str]) -> list[Cited]:
        """In the order of the text."""
        cited = [item for item, _ in self._sampler.items()]
        meanings = torch.from_numpy(np.stack([meaning for _, meaning in self._sampler.items()])).float()
        by_sense = defaultdict(list)
        for index, item in enumerate(cited):
            by_sense[item.row.sense].append(index)
        for indices in by_sense.values():
            of_sense = meanings[indices]
            best = typical([cited[index].row for index in indices], of_sense, groups)
            ranks = {indices[own_index]: rank for rank, own_index in enumerate(best)}
            likenesses = of_sense @ F.normalize(of_sense.sum(0), dim=0)
            for index, likeness in zip(indices, likenesses.tolist(), strict=True):
                cited[index] = cited[index]._replace(likeness=likeness, rank=ranks.get(index))
        return cited


def typical(rows: Sequence[UsageRow], meanings: Tensor, groups: Sequence[str]) -> list[int]:
    """The indices of those nearest to their mean, from each group in turn. A title or a fragment comes last."""
    is_poor = torch.tensor([row.unsure or len(row.text) < _SHORTEST_GOOD_EXAMPLE for row in rows], dtype=torch.float32)
    merits = meanings @ meanings.mean(0) - 2 * is_poor
    by_group_and_text: dict[str, dict[str, int]] = {group: {} for group in groups}
    for index in merits.argsort(descending=True, stable=True).tolist():
        by_group_and_text[rows[index].group].setdefault(rows[index].text, index)
    rankings = sorted((by_text.values() for by_text in by_group_and_text.values()), key=len, reverse=True)
    in_turn = chain.from_iterable(zip_longest(*rankings))
    return [index for index in in_turn if index is not None][:N_EXAMPLES]
