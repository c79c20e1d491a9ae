"""The one sampler: it takes items as they come, in bounded memory, and keeps the luckiest."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple


def luck_of(*facts: object) -> float:
    """A number from 0 to 1 that looks random, and is the same in every run."""
    key = " ".join(map(str, facts)).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(key, digest_size=6).digest(), "big") / 256**6


class _Ticket(NamedTuple):
    luck: float
    number: int  # in the order of offering
    identity: Hashable


class Sampler[Item]:
    """A sample for each key, such as a word. Where luck is random, that is a uniform sample."""

    def __init__(self) -> None:
        self._heaps: dict[Hashable, list[_Ticket]] = defaultdict(list)
        self._items: dict[int, Item] = {}  # by their tickets' numbers
        self._identities: set[Hashable] = set()
        self._n_offered = 0

    def offer(self, key: Hashable, size: int, luck: float, item: Item, identity: Hashable = None) -> None:
        """`size` is that of the key's sample. Of items with one `identity`, no two are kept."""
        heap = self._heaps[key]
        if len(heap) >= size and luck < heap[0].luck:
            return
        if identity is not None:
            if identity in self._identities:
                return
            self._identities.add(identity)
        self._n_offered += 1
        self._items[self._n_offered] = item
        heapq.heappush(heap, _Ticket(luck, self._n_offered, identity))
        if len(heap) > size:
            dropped = heapq.heappop(heap)
            del self._items[dropped.number]
            self._identities.discard(dropped.identity)

    def items(self) -> list[Item]:
        """Of all keys, in the order in which they came."""
        return list(self._items.values())

    def luckiest(self, key: Hashable) -> list[tuple[float, Item]]:
        """One key's items with their luck, the luckiest first."""
        return [(ticket.luck, self._items[ticket.number]) for ticket in sorted(self._heaps[key], reverse=True)]
