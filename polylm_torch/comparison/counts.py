"""One reading of the sources that runs no model: it counts each word, and draws its sample if one is wanted."""

from collections import Counter
from collections.abc import Iterable

from polylm_torch.comparison.sources import position_of
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.occurrence import FormCounts, Occurrence
from polylm_torch.occurrences.sampling import Sampler, luck_of


class Counts:
    def __init__(self, occurrences: Iterable[Occurrence], sample_size: int | None, seed: int) -> None:
        self.forms = FormCounts()
        self.found: Counter[tuple[Entry, str]] = Counter()  # by entry and group, as is the next
        self.last_positions: Counter[tuple[Entry, str]] = Counter()
        sampler = Sampler[Occurrence]()
        for occurrence in self.forms.counting(occurrences):
            group = occurrence.paragraph.document.group
            position = position_of(occurrence)
            key = occurrence.entry, group
            self.found[key] += 1
            self.last_positions[key] = max(position, self.last_positions[key])
            if sample_size:
                sampler.offer(key, sample_size, luck_of(seed, group, position), occurrence)
        self.sample = sampler.items()

    def total(self, entry: Entry) -> int:
        return self.forms[entry.name].total()
