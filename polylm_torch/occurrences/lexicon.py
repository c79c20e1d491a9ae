"""Finding words and phrases in text.

What is found for an entry depends on that entry and the text alone, never on which others are looked for.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import regex

from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.occurrences import english
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.lemmas import lemmas_at, plain_spelling, possible_lemmas
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.text.characters import lower_case
from polylm_torch.text.forms import lemma_of
from polylm_torch.text.streams.plain import Pretokenized
from polylm_torch.text.words import UNIT, UNSPACED

if TYPE_CHECKING:
    from polylm_torch.sense_model import SenseModel

_TOKEN = regex.compile(r"\S+")
_ADDRESS = regex.compile(r"(?:https?://|www\.)\S+|(?<![\w.+-])[\w.+-]{1,64}@[\w-]+\.[\w.-]+")
# What may stand between two parts of an entry, by what stands there in its name: `cold war` finds `cold-war` too.
_HYPHEN = regex.compile("[-\u2010\u2011]")
_SPACE = regex.compile(r"\s+|[-\u2010\u2011_]")
_JOINTS = {"": regex.compile(""), "-": _HYPHEN, " ": _SPACE, "_": _SPACE}


class _Part(NamedTuple):
    """One word or sign of an entry."""

    joint: regex.Pattern[str]  # what comes before it
    lemmas: frozenset[str]  # a form of any of these will do


class _Pattern(NamedTuple):
    entry: Entry
    parts: list[_Part]


class Lexicon:
    def __init__(self, entries: Iterable[Entry], model: SenseModel) -> None:
        self._language = model.stream.language
        encoder_ignores_case = model.stream.tokens("a") == model.stream.tokens("A")
        self._ignores_case = model.vocabulary.spelling.lower_case or encoder_ignores_case
        # Text that is in the model's own tokens is searched by those, and `plane_nn` is one of them.
        self._is_pretokenized = isinstance(model.stream, Pretokenized)
        self._unit = _TOKEN if self._is_pretokenized else UNIT
        self._by_first_lemma: dict[str, list[_Pattern]] = defaultdict(list)
        for entry in entries:
            pattern = _Pattern(entry, self._parts(entry))
            for lemma in pattern.parts[0].lemmas:
                self._by_first_lemma[lemma].append(pattern)
        self._openings = {opening for lemma in self._by_first_lemma for opening in english.openings(lemma.lower())}
        self._starting_with = lru_cache(maxsize=1 << 17)(self._patterns_starting_with)
        self._units_to_try = lru_cache(maxsize=1 << 17)(self._starts_in)

    def find(self, paragraph: Paragraph) -> list[Occurrence]:
        """In the order of the text. They can overlap, as `cold war` and `war` do."""
        found = []
        for start, end in self._possible_starts(paragraph.text):
            found += self.starting_at(paragraph, start, end)
        if found and ("://" in paragraph.text or "www." in paragraph.text or "@" in paragraph.text):
            in_address = {at for match in _ADDRESS.finditer(paragraph.text) for at in range(*match.span())}
            found = [occurrence for occurrence in found if occurrence.start not in in_address]
        return found

    def find_all(self, paragraphs: Iterable[Paragraph]) -> Iterator[Occurrence]:
        for paragraph in paragraphs:
            yield from self.find(paragraph)

    def starting_at(self, paragraph: Paragraph, start: int, end: int | None = None) -> list[Occurrence]:
        """Those whose first word starts at an offset. A caller that knows where that word ends can say so."""
        text = paragraph.text
        if end is None:
            unit = self._unit.match(text, start)
            end = unit.end() if unit else start
        patterns = self._starting_with(text[start:end])
        if not patterns:
            return []
        # The rest of a phrase shows which word its first is. A single word needs its sentence.
        lemmas = [self._key(lemma) for lemma in lemmas_at(text, start, end, self._language)]
        found = []
        for entry, (first, *rest) in patterns:
            if not rest and first.lemmas.isdisjoint(lemmas):
                continue
            last = self._end_of(rest, text, end)
            if last and self._has_pos(entry, paragraph, start, last):
                found.append(Occurrence(paragraph, start, last, entry))
        return found

    def _possible_starts(self, text: str) -> Iterator[tuple[int, int]]:
        """Most runs of characters between spaces have been seen before, and most hold no word that is wanted."""
        if not text.isascii() and UNSPACED.search(text):  # where a run is a whole sentence, and is never seen again
            yield from self._starts_in(text)
            return
        offset = 0
        for run in filter(self._units_to_try, text.split()):
            offset = _find_run(text, run, offset)
            for start, end in self._units_to_try(run):
                yield offset + start, offset + end
            offset += len(run)

    def _starts_in(self, text: str) -> tuple[tuple[int, int], ...]:
        return tuple(unit.span() for unit in self._unit.finditer(text) if self._starting_with(unit[0]))

    def _patterns_starting_with(self, form: str) -> tuple[_Pattern, ...]:
        """Those of the form itself come first."""
        if self._is_ruled_out(form):
            return ()
        keys = map(self._key, possible_lemmas(form, self._language))
        patterns = {pattern.entry: pattern for key in keys for pattern in self._by_first_lemma.get(key, ())}
        return tuple(patterns.values())

    def _is_ruled_out(self, form: str) -> bool:
        """Most English words are, by their first letters, which saves lemmatising them."""
        if self._language != "en" or not form.isascii():
            return False
        lower = form.lower()
        return all(lower[:length] not in self._openings for length in range(english.OPENING_LENGTH + 1))

    def _end_of(self, parts: list[_Part], text: str, end: int) -> int | None:
        """Where these further parts end, if they follow."""
        for joint, lemmas in parts:
            gap = joint.match(text, end)
            unit = gap and self._unit.match(text, gap.end())
            if not unit or lemmas.isdisjoint(map(self._key, possible_lemmas(unit[0], self._language))):
                return None
            end = unit.end()
        return end

    def _has_pos(self, entry: Entry, paragraph: Paragraph, start: int, end: int) -> bool:
        if not entry.pos or self._is_pretokenized:
            return True
        if paragraph.document.marks_pos or self._language != "en":
            return paragraph.pos_marks.get(end) == entry.pos
        units = UNIT.finditer(paragraph.text, start, end)
        return any(english.pos_of_tag(english.tag_at(paragraph.text, *unit.span())) == entry.pos for unit in units)

    def _parts(self, entry: Entry) -> list[_Part]:
        name = entry.name if self._is_pretokenized else entry.lemma
        units = list(self._unit.finditer(name))
        parts: list[_Part] = []
        joint = ""
        for number, unit in enumerate(units):
            if unit[0] in _JOINTS and not joint and 0 < number < len(units) - 1:
                joint = unit[0]
                continue
            lemmas = {plain_spelling(unit[0])}
            if len(units) > 1 and self._language != "en":  # where words agree: `guerre froide`, `guerres froides`
                lemmas.add(lemma_of(unit[0], self._language))
                lemmas.add(lemma_of(lower_case(unit[0], self._language), self._language))  # `Kalter Krieg`
            is_after_space = name[: unit.start()].endswith(" ")
            parts.append(_Part(_JOINTS[" " if is_after_space else joint], frozenset(map(self._key, lemmas))))
            joint = ""
        return parts

    def _key(self, lemma: str) -> str:
        return lower_case(lemma, self._language) if self._ignores_case else lemma


def _find_run(text: str, run: str, offset: int) -> int:
    """The next place where it stands between spaces."""
    while True:
        offset = text.index(run, offset)
        end = offset + len(run)
        if not text[max(0, offset - 1) : offset].strip() and not text[end : end + 1].strip():
            return offset
        offset += 1
