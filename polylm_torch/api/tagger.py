"""What tags strings and files alike."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched, tee

from polylm_torch.api.tagging import Tag, TaggedLine
from polylm_torch.corpus.documents import Block, OpenFile, Reader
from polylm_torch.corpus.layouts import Line
from polylm_torch.corpus.paragraphs import Paragraph, paragraphs_of
from polylm_torch.errors import InputError
from polylm_torch.inference.predictions import require_source
from polylm_torch.occurrences.entries import Entry, entries_for
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.locating import users_span, with_senses_in
from polylm_torch.occurrences.occurrence import FormCounts, Occurrence, describe_forms
from polylm_torch.occurrences.vectors import sense_choices
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.languages import require_english_text
from polylm_torch.text.streams.plain import as_pretokenized
from polylm_torch.text.tokeniser import Span

log = logging.getLogger(__name__)

_BLOCKS_AT_ONCE = 256


class Tagger:
    def __init__(
        self,
        model: SenseModel,
        words: Sequence[str] | None,
        source: str,
        pretokenized: bool,
        separately: bool,
        language: str | None,
    ) -> None:
        require_source(model, source)
        model = model.in_language(language)
        self._model = replace(model, stream=as_pretokenized(model.stream)) if pretokenized else model
        self._source = source
        self._separately = separately
        self._must_be_english = model.stream.language == "en" and not (language or pretokenized)
        self._entries = entries_for(words or (), self._model)
        for entry in self._entries:
            _require_senses(entry, model)
        self._lexicon = None if words is None else Lexicon(self._entries, self._model)
        self._forms = FormCounts()

    def tag_strings(self, texts: Sequence[str]) -> list[list[Tag]]:
        if self._must_be_english:
            require_english_text(texts, "the text", other_scripts_too=False)
        return self._tags(texts, (self._find(paragraphs_of(text, self._model.stream)) for text in texts))

    def tag_tokens(self, texts: Sequence[str], tokens: Sequence[Sequence[Span]]) -> list[list[Tag]]:
        """Where another program has cut the texts into words. A tag is one of those, or several."""
        return self._tags(texts, map(self._find_on_tokens, texts, tokens, strict=True))

    def tag_files(self, reader: Reader) -> Iterator[TaggedLine]:
        if not self._must_be_english:
            reader = replace(reader, language=self._model.stream.language)
        for file in reader.open_files_for(self._model.stream, other_scripts_too=False):
            if file.layout == "conllu":
                raise InputError(f"{file.path or 'standard input'} is CoNLL-U; give its sentences as plain text")
            for blocks in batched(file.blocks, 1 if reader.is_typed else _BLOCKS_AT_ONCE, strict=False):
                yield from self._tagged_lines(file, blocks)
        for entry in self._entries:
            log.info("%s: %s", entry.name, describe_forms(self._forms.of(entry.name)))

    def _tagged_lines(self, file: OpenFile, blocks: Sequence[Block]) -> Iterator[TaggedLine]:
        texts = ["\n".join(line.text for line in block.lines) for block in blocks]
        found = (self._find(block.paragraphs) for block in blocks)
        for block, tags in zip(blocks, self._tags(texts, found), strict=True):
            for line, own_tags in _by_line(block.lines, tags):
                yield TaggedLine(str(file.path or ""), line.number, line.text, own_tags, block.document.columns)

    def _tags(self, texts: Sequence[str], found: Iterable[Iterable[Occurrence]]) -> list[list[Tag]]:
        """From the user's texts, and the occurrences in each."""
        numbered, copy = tee((number, x) for number, of_text in enumerate(found) for x in of_text)
        occurrences = self._forms.counting(occurrence for _, occurrence in copy)
        answers = sense_choices(self._model, occurrences, self._source, self._separately)
        tags: list[list[Tag]] = [[] for _ in texts]
        for (number, occurrence), (sense, p) in zip(numbered, answers, strict=True):
            start, end = users_span(occurrence)
            form = texts[number][start:end]
            name = self._model.sense_name(occurrence.entry.word_in(self._model), sense)
            tags[number].append(Tag(form, start, end, occurrence.entry.name, sense, p.tolist(), name))
        return tags

    def _find(self, paragraphs: Iterable[Paragraph]) -> Iterator[Occurrence]:
        for paragraph in paragraphs:
            yield from self._lexicon.find(paragraph) if self._lexicon else with_senses_in(self._model, paragraph)

    def _find_on_tokens(self, text: str, tokens: Sequence[Span]) -> Iterator[Occurrence]:
        starts = {start for start, _ in tokens}
        ends = {end for _, end in tokens}
        for occurrence in self._find(paragraphs_of(text, self._model.stream)):
            start, end = users_span(occurrence)
            if start in starts and end in ends:
                yield occurrence


def _require_senses(entry: Entry, model: SenseModel) -> None:
    if not model.has_senses(entry.word_in(model)):
        raise InputError(f"{entry.name!r} has no senses to tell apart in this model; `polylm induce` can give it some")
    if entry.borrows_senses:
        log.warning("%r has no senses of its own, and gets those of %r", entry.name, entry.lender)


def _by_line(lines: Sequence[Line], tags: list[Tag]) -> Iterator[tuple[Line, list[Tag]]]:
    """A wrapped paragraph is tagged whole, and written line by line."""
    if len(lines) == 1:
        yield lines[0], tags
        return
    offset = 0
    for line in lines:
        own = []
        for tag in (tag for tag in tags if offset < tag.end <= offset + len(line.text)):
            indent = len(line.text) - len(line.text.lstrip())
            start = max(indent, tag.start - offset)
            end = tag.end - offset
            own.append(replace(tag, text=line.text[start:end], start=start, end=end))
        yield line, own
        offset += len(line.text) + 1
