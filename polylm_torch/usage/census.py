"""One reading of the sources that runs no model: it counts each word, and draws its sample if one is wanted."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

from polylm_torch.corpus.sampling import Passage, luck_of
from polylm_torch.text.words import Mention
from polylm_torch.usage.sources import Excerpt

T = TypeVar("T")
Key = tuple[str, str]  # a word and a group


class Lottery(Generic[T]):
    """Keeps the luckiest items, which is a uniform sample, in bounded memory."""

    def __init__(self, room: int) -> None:
        self._room, self._offered = room, 0
        self._heap: list[tuple[float, int, T]] = []

    def offer(self, luck: float, item: T) -> None:
        self._offered += 1
        push = heapq.heappush if len(self._heap) < self._room else heapq.heappushpop
        push(self._heap, (luck, self._offered, item))

    @property
    def items(self) -> list[T]:
        """In the order in which they came."""
        return [item for _, _, item in sorted(self._heap, key=lambda entry: entry[1])]


def luck_at(excerpt: Excerpt, seed: int) -> float:
    """It is the same for all the words of a passage, so that their samples share passes."""
    return luck_of(f"{seed} {excerpt.group} {excerpt.position}")


class Census:
    def __init__(self, excerpts: Iterable[Excerpt], sample: int | None, seed: int) -> None:
        self.counts: Counter[Key] = Counter()
        self.ends: dict[Key, int] = {}  # the position of the last occurrence
        lotteries: dict[Key, Lottery[tuple[int, Excerpt, Mention]]] = defaultdict(lambda: Lottery(sample or 0))
        for number, excerpt in enumerate(excerpts):
            for mention in excerpt.passage.mentions:
                key = mention.word, excerpt.group
                self.counts[key] += 1
                self.ends[key] = excerpt.position
                if sample:
                    lotteries[key].offer(luck_at(excerpt, seed), (number, excerpt, mention))
        chosen: dict[int, Excerpt] = {}
        for number, excerpt, mention in sorted(item for lottery in lotteries.values() for item in lottery.items):
            chosen.setdefault(number, excerpt._replace(passage=Passage(excerpt.passage.text, [])))
            chosen[number].passage.mentions.append(mention)
        self.sample = list(chosen.values())
