"""The one type for a word in its context."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.occurrences.entries import Entry
from polylm_torch.text.tokeniser import Span

_MOST_FORMS_SHOWN = 12


class Occurrence(NamedTuple):
    paragraph: Paragraph
    start: int  # in its text
    end: int
    entry: Entry

    @classmethod
    def of_word(cls, paragraph: Paragraph, number: int, entry: Entry) -> Occurrence:
        """In a paragraph that came in words."""
        assert paragraph.sentence
        _, start, end = paragraph.sentence.words[number]
        return cls(paragraph, start, end, entry)

    @property
    def form(self) -> str:
        return self.paragraph.text[self.start : self.end]

    @property
    def passage(self) -> Span:
        return self.paragraph.passage_at(self.start, self.end)

    @property
    def context(self) -> Span:
        return self.paragraph.context_at(self.start, self.end)

    def within(self, part: Paragraph) -> Occurrence:
        """The same occurrence, in a part of its paragraph."""
        shift = part.position - self.paragraph.position
        return Occurrence(part, self.start - shift, self.end - shift, self.entry)


class FormCounts(defaultdict[str, Counter[str]]):
    """By each entry's name, how often each of its forms was found."""

    def __init__(self) -> None:
        super().__init__(Counter)

    def counting(self, occurrences: Iterable[Occurrence]) -> Iterator[Occurrence]:
        for occurrence in occurrences:
            self[occurrence.entry.name][occurrence.form] += 1
            yield occurrence

    def of(self, name: str) -> dict[str, int]:
        """The commonest first."""
        return dict(self[name].most_common())


def describe_forms(forms: Mapping[str, int]) -> str:
    shown = [f"{form} {n:,}" for form, n in forms.items()]
    if len(shown) > _MOST_FORMS_SHOWN:
        shown[_MOST_FORMS_SHOWN:] = [f"and {len(shown) - _MOST_FORMS_SHOWN:,} rarer forms"]
    return f"counted {', '.join(shown) or 'no form'}"
