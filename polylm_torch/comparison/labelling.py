"""Give each of a stream of occurrences its sense."""

from collections.abc import Iterable, Iterator
from itertools import batched
from typing import NamedTuple

from torch import Tensor

from polylm_torch.comparison.rows import SURE_FROM, UsageRow
from polylm_torch.model.centres import NO_SENSE
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.vectors import cached_meanings, senses_from_vectors, text_read
from polylm_torch.sense_model import SenseModel, numbered

_AT_ONCE = 1024


class Labelled(NamedTuple):
    occurrence: Occurrence
    row: UsageRow  # whose text alone gives the same sense
    r: Tensor
    meaning: Tensor

    @property
    def in_passage(self) -> UsageRow:
        """Its row, with no more text than a reader needs."""
        paragraph, start, end, _ = self.occurrence
        first, last = self.occurrence.passage
        return self.row._replace(text=paragraph.text[first:last], start=start - first, end=end - first)


def label(model: SenseModel, occurrences: Iterable[Occurrence]) -> Iterator[list[Labelled]]:
    read = cached_meanings(model)
    for some in batched(occurrences, _AT_ONCE, strict=False):
        vectors = read(some)
        choices = senses_from_vectors(model, some, *vectors)
        labelled = []
        for occurrence, (sense, probabilities), r, meaning in zip(some, choices, *vectors, strict=True):
            probability = 0.0 if sense == NO_SENSE else round(float(probabilities.max()), 4)
            labelled.append(Labelled(occurrence, _row(model, occurrence, sense, probability), r, meaning))
        yield labelled


def _row(model: SenseModel, occurrence: Occurrence, sense: int, probability: float) -> UsageRow:
    paragraph, start, end, entry = occurrence
    first, last = text_read(model, occurrence)
    name = model.sense_name(entry.word_in(model), sense) or numbered(entry.name, sense)
    return UsageRow(
        word=entry.name,
        group=paragraph.document.group,
        sense=sense,
        name=name,
        probability=probability,
        unsure=sense != NO_SENSE and probability < SURE_FROM,
        form=occurrence.form,
        text=paragraph.text[first:last],
        start=start - first,
        end=end - first,
        file=paragraph.document.file,
        line=paragraph.line,
        id=paragraph.document.id,
        draft=name,
        columns=paragraph.document.columns,
    )
