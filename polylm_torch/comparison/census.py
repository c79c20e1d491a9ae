"""What the sources hold, whichever words are studied: their groups, columns and vocabulary."""

from collections import Counter, defaultdict
from functools import cached_property

from polylm_torch.corpus.paragraphs import Document, Paragraph
from polylm_torch.corpus.tables import row_name
from polylm_torch.errors import InputError
from polylm_torch.occurrences.frequent import WordCounts

MOST_COLUMNS = 1000

_CAUSES_KEPT = 200


class Census:
    def __init__(self) -> None:
        self.words: dict[str, WordCounts] = defaultdict(WordCounts)  # by group, as is the next
        self.n_documents: Counter[str] = Counter()
        self.n_left_out = 0  # documents that have no group
        self.left_out: list[str] = []  # the first of them, each with the cause
        self._columns: dict[str, str] = {}  # by their names in small letters

    @property
    def columns(self) -> list[str]:
        return list(self._columns.values())

    @cached_property
    def frequencies(self) -> Counter[str]:
        """Of each form in small letters, in all the groups."""
        frequencies: Counter[str] = Counter()
        for of_group in self.words.values():
            for form, count in of_group.forms().items():
                frequencies[form.lower()] += count
        return frequencies

    def add_document(self, document: Document) -> None:
        self.n_documents[document.group] += 1
        self._add_columns(document)

    def add_paragraph(self, paragraph: Paragraph) -> None:
        self.words[paragraph.document.group].add(paragraph.text)

    def leave_out(self, document: Document, cause: str) -> None:
        self.n_left_out += 1
        if len(self.left_out) < _CAUSES_KEPT:
            place = row_name(document.file, document.line) if document.line else document.file
            self.left_out.append(f"{place}: {cause}")
        self._add_columns(document)

    def _add_columns(self, document: Document) -> None:
        for name in document.columns:
            self._columns.setdefault(name.lower(), name)
        if len(self._columns) > MOST_COLUMNS:
            raise InputError(f"the documents have over {MOST_COLUMNS:,} different columns; leave some out")
