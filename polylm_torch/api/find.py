"""`polylm find`: a word's occurrences, by how like some examples they are in meaning."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from polylm_torch.api.checks import PathName, as_list, as_path, as_string, as_words, require_number
from polylm_torch.api.display import InContext, html_table
from polylm_torch.api.opening import ModelLike, opened
from polylm_torch.api.outputs import deliver, guarding
from polylm_torch.comparison.rows import Cell, carried_names, cells_of
from polylm_torch.corpus.documents import Reader, Texts
from polylm_torch.corpus.spreadsheets import write_spreadsheet
from polylm_torch.corpus.tables import row_name
from polylm_torch.errors import InputError, require_whole
from polylm_torch.occurrences.entries import Entry, entries_for, entry_for, why_absent
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.locating import locate
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.progress import Progress

if TYPE_CHECKING:
    from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

_MARKED = re.compile(r"\[\s*([^\[\]\s][^\[\]]*?)\s*\]")
_AT_ONCE = 1024


class Match(NamedTuple):
    """An occurrence that is like the examples."""

    score: float  # the mean cosine of its meaning vector with theirs
    word: str
    form: str
    text: str
    start: int
    end: int
    file: str
    line: int  # where its paragraph starts
    id: str
    columns: Mapping[str, str]  # of its document


class Matches(list[Match]):
    """The likest first."""

    n_searched: int  # all the occurrences in the text
    n_alike: int  # those that reach `min_score`, of which `top` may have kept fewer
    min_score: float

    def __init__(self, matches: Iterable[Match], n_searched: int, n_alike: int, min_score: float) -> None:
        super().__init__(matches)
        self.n_searched = n_searched
        self.n_alike = n_alike
        self.min_score = min_score

    @property
    def rows(self) -> list[dict[str, Cell]]:
        """As `--csv` has them, for a data frame."""
        columns = carried_names(dict.fromkeys(column for match in self for column in match.columns), Match._fields)
        return [cells_of(match._asdict(), columns) for match in self]

    def to_csv(self, path: PathName) -> None:
        """Write the rows to `path`, for a spreadsheet."""
        write_spreadsheet(as_path(path, "path"), self.rows)

    def _repr_html_(self) -> str:
        rows = [[f"{x.score:.2f}", InContext(x.text, x.start, x.end), x.id or row_name(x.file, x.line)] for x in self]
        return html_table(["score", "text", "source"], rows)

    def figures(self) -> dict[str, object]:
        """What `--json` writes."""
        return vars(self) | {"matches": [match._asdict() for match in self]}


def find(
    model: ModelLike,
    text: Texts,
    like: str | Iterable[str],
    *,
    words: Iterable[str] | None = None,
    min_score: float | None = None,
    top: int | None = None,
    language: str | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    csv: PathName | None = None,
) -> Matches:
    """`polylm find`: the occurrences of a word that mean what it does in some examples. It needs no senses.

    Args:
        model: One that is loaded, or its name or path. As `model.find(...)`, this is left out.
        text: Paths of raw text, or the texts themselves.
        like: One sentence or more, each with the word in square brackets: `Plug it into the serial [port].`
        words: The words and phrases to look for. By default, those of the examples, in all their inflections.
        min_score: From -1, for every occurrence, to 1. By default, the score that means "probably the same sense".
        top: The most to give.
        language: The text's ISO 639 code, if it is not the model's. `en` insists that it is English.
        text_format: One of those in docs/text.md, such as `wrapped`. By default it is recognised in each file.
        text_field: The column of a table that holds the text.
        csv: A file to write them to.

    Returns:
        The occurrences, each with its score, text, file and line.

    Raises:
        InputError: If an example does not mark one word, or the text cannot be read or lacks the word.
    """
    marked = list(map(_marked, [like] if isinstance(like, str) else as_list(like, "a list of sentences")))
    if not marked:
        raise InputError("give at least one example")
    listed = as_words(words)
    if min_score is not None:
        require_number("min_score", min_score, -1, 1)
    if top is not None:
        require_whole("top", top, least=1)
    reader = Reader([], text_format, text_field, language=language).reading(text)
    reader.files()  # fail now, not after a download
    path = as_path(csv, "csv")
    with guarding([path]):
        loaded = opened(model, "fast").in_language(language)

        from polylm_torch.inference.likeness import likeness_for

        examples = [_example(loaded, sentence, span) for sentence, span in marked]
        entries = entries_for(listed, loaded) or list(dict.fromkeys(example.entry for example in examples))
        least = likeness_for(loaded).cut_off if min_score is None else min_score
        occurrences = _occurrences(loaded, entries, reader)
        matches = [match for match in _scored(loaded, occurrences, examples) if match.score >= least]
        matches.sort(key=lambda match: -match.score)
        result = Matches(matches[:top], len(occurrences), len(matches), round(least, 4))
        deliver(path, result.to_csv)
    return result


def _marked(given: object) -> tuple[str, tuple[int, int]]:
    """The sentence without its brackets, and the span of the word."""
    sentence = as_string(given, "example")
    marks = [mark for mark in _MARKED.finditer(sentence) if not mark[1].isdecimal()]  # which is a footnote's
    if len(marks) != 1:
        raise InputError(
            f"an example has one word in square brackets, as in 'a serial [port]', unlike {sentence!r:.80}"
        )
    (mark,) = marks
    return sentence[: mark.start()] + mark[1] + sentence[mark.end() :], (mark.start(), mark.start() + len(mark[1]))


def _example(model: SenseModel, sentence: str, span: tuple[int, int]) -> Occurrence:
    (occurrence,) = locate(model, sentence, span)
    if " " in occurrence.form and not model.has_senses(occurrence.entry.name):
        return occurrence._replace(entry=entry_for(occurrence.form, model))
    return occurrence


def _occurrences(model: SenseModel, entries: Sequence[Entry], reader: Reader) -> list[Occurrence]:
    """Each holds only as much of its paragraph as the model reads."""
    from polylm_torch.occurrences.vectors import text_read

    found = Lexicon(entries, model).find_all(reader.paragraphs_for(model.stream))
    occurrences = [x if x.paragraph.sentence else x.within(x.paragraph.part(*text_read(model, x))) for x in found]
    if not occurrences:
        raise InputError(why_absent(entries, model))
    return occurrences


def _scored(model: SenseModel, occurrences: Sequence[Occurrence], examples: Sequence[Occurrence]) -> list[Match]:
    from polylm_torch.occurrences.vectors import cached_meanings

    read = cached_meanings(model)
    wanted = read(examples).meaning.mean(0)
    matches: list[Match] = []
    with Progress("reading", len(occurrences)) as progress:
        for start in range(0, len(occurrences), _AT_ONCE):
            some = occurrences[start : start + _AT_ONCE]
            matches += map(_match, some, (read(some).meaning @ wanted).tolist(), strict=True)
            progress.advance(len(some))
    return matches


def _match(occurrence: Occurrence, score: float) -> Match:
    paragraph, start, end, entry = occurrence
    document = paragraph.document
    source = document.file, paragraph.line, document.id, document.columns
    return Match(round(score, 4), entry.name, occurrence.form, paragraph.text, start, end, *source)
