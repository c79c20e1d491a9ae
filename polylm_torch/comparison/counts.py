"""One reading of the sources that runs no model: it counts each word, and draws its sample if one is wanted."""

from collections import Counter
from collections.abc import Iterable

from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.occurrence import FormCounts, Occurrence
from polylm_torch.occurrences.sampling import Sampler, luck_of

_MOST_REMEMBERED = 50_000  # places, so that memory stays level
_MOST_HELD = 10_000_000  # characters of paragraphs. Beyond that, the sources are read again.


class Lottery:
    """Gives luck that does not depend on the order of the documents, nor on the files that they are saved in."""

    def __init__(self, *seeds: object) -> None:
        self._seeds = seeds
        self._copies: Counter[int] = Counter()

    def luck(self, occurrence: Occurrence) -> float:
        """The words of a passage have the same, so that their samples share passes. A document's copies do not."""
        paragraph = occurrence.paragraph
        start, end = occurrence.passage
        passage = paragraph.text[start:end], paragraph.document.signature, paragraph.position + start
        place = hash((passage, occurrence.start, occurrence.entry, paragraph.document.group))
        copy = self._copies[place]
        if copy or len(self._copies) < _MOST_REMEMBERED:
            self._copies[place] += 1
        return luck_of(*self._seeds, *passage, copy)


class Counts:
    def __init__(self, occurrences: Iterable[Occurrence], sample_size: int | None, seed: int) -> None:
        self.forms = FormCounts()
        self.found: Counter[tuple[Entry, str]] = Counter()  # by entry and group
        self.held: list[Occurrence] | None = []  # all of them, unless they are too many
        self._n_held_characters = 0
        sampler = Sampler[Occurrence]()
        lottery = Lottery(seed)
        for occurrence in self.forms.counting(occurrences):
            key = occurrence.entry, occurrence.paragraph.document.group
            self.found[key] += 1
            self._hold(occurrence)
            if sample_size:
                sampler.offer(key, sample_size, lottery.luck(occurrence), occurrence)
        self.sample = sampler.items()
        self._n_sampled = Counter(occurrence.entry for occurrence in self.sample)

    def _hold(self, occurrence: Occurrence) -> None:
        if self.held is None:
            return
        is_in_new_paragraph = not self.held or self.held[-1].paragraph is not occurrence.paragraph
        if is_in_new_paragraph:
            self._n_held_characters += len(occurrence.paragraph.text)
        self.held.append(occurrence)
        if self._n_held_characters > _MOST_HELD or len(self.held) > _MOST_REMEMBERED:
            self.held = None

    def n_to_label(self, entry: Entry) -> int:
        return self._n_sampled[entry] or self.total(entry)

    def total(self, entry: Entry) -> int:
        return self.forms[entry.name].total()
