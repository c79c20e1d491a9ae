"""Give each of a stream of occurrences its sense."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from polylm_torch.comparison.rows import SURE_FROM, UsageRow
from polylm_torch.induction.from_text import Induced
from polylm_torch.inference.meaning import Vectors
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.vectors import meanings_of, senses_from_vectors, text_read
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.tokeniser import Span

_AT_ONCE = 1024


class Labelled(NamedTuple):
    occurrence: Occurrence
    sense: int  # the likeliest, from 1
    probability: float
    r: Tensor
    meaning: Tensor

    @property
    def is_unsure(self) -> bool:
        return self.probability < SURE_FROM

    def row(self, span: Span) -> UsageRow:
        """With that span of its paragraph as the text."""
        paragraph, start, end, entry = self.occurrence
        return UsageRow(
            word=entry.name,
            group=paragraph.document.group,
            sense=self.sense,
            probability=self.probability,
            unsure=self.is_unsure,
            form=self.occurrence.form,
            text=paragraph.text[span[0] : span[1]],
            start=start - span[0],
            end=end - span[0],
            file=paragraph.document.file,
            line=paragraph.line,
            id=paragraph.document.id,
            columns=paragraph.document.columns,
        )


class Labeller:
    def __init__(self, model: SenseModel, induced: Induced | None) -> None:
        """What was read to induce senses is not read again, where that would give the same vectors.

        It would not if words were masked together, or if a disambiguation layer puts the new senses into the text.
        """
        self._model = model
        self._stored = induced.vectors if induced else None
        is_the_same = model.reads_visible and not model.config.use_disambiguation_layer
        read = induced.occurrences if induced and is_the_same else []
        self._stored_rows = {_place(occurrence): row for row, occurrence in enumerate(read)}

    def label(self, occurrences: Iterable[Occurrence]) -> Iterator[list[Labelled]]:
        occurrences = iter(occurrences)
        while some := list(islice(occurrences, _AT_ONCE)):
            vectors = self._vectors(some)
            answers = senses_from_vectors(self._model, some, *vectors)
            labelled = []
            for occurrence, probabilities, r, meaning in zip(some, answers, *vectors, strict=True):
                sense = int(probabilities.argmax()) + 1
                probability = round(float(probabilities.max()), 4)
                labelled.append(Labelled(occurrence, sense, probability, r, meaning))
            yield labelled

    def full_row(self, labelled: Labelled) -> UsageRow:
        """Its text alone gives the same sense."""
        return labelled.row(text_read(self._model, labelled.occurrence))

    def _vectors(self, occurrences: list[Occurrence]) -> Vectors:
        rows = [self._stored_rows.get(_place(occurrence)) for occurrence in occurrences]
        new = meanings_of(self._model, [x for x, row in zip(occurrences, rows, strict=True) if row is None])
        if not self._stored:
            return new
        stored = self._stored[[row for row in rows if row is not None]]
        is_stored = torch.tensor([row is not None for row in rows])
        order = is_stored.argsort(stable=True).argsort()
        return Vectors(*(torch.cat(parts)[order] for parts in zip(new, stored, strict=True)))


def _place(occurrence: Occurrence) -> tuple[str, int, int]:
    """All that its vector depends on, where the word is visible."""
    first, last = occurrence.context
    return occurrence.paragraph.text[first:last], occurrence.start - first, occurrence.end - first
