"""Events from users' files: CoNLL-U, or tables with a column for each role."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from polylm_torch.corpus.documents import Reader
from polylm_torch.corpus.layouts import CONLLU_WORD
from polylm_torch.corpus.records import is_parquet
from polylm_torch.corpus.tables import Columns, Row, read_rows, row_name, row_of
from polylm_torch.corpus.treebanks import sentence_cells
from polylm_torch.errors import HeaderError, InputError
from polylm_torch.event_model.dependencies import Parse, ParsedWord
from polylm_torch.event_model.propbank import has_frames, labelled_events
from polylm_torch.event_model.roles import ROLE_ALIASES, ROLES, Fillers, spelled
from polylm_torch.files import ending_of, read_lines

log = logging.getLogger(__name__)

_COLUMNS = Columns(("verb",), ROLES[1:], ROLE_ALIASES)
_LINES_JUDGED = 100


def read_events(reader: Reader) -> Iterator[Fillers]:
    """Those with two roles or more, since one alone teaches nothing."""
    if reader.texts:
        raise InputError("events come from files, a data frame or a list of dicts; raw text must be parsed first")
    sources = [_of_file(path) for path in reader.files() if path]
    sources.append(_of_table((row_of(record, n, _COLUMNS) for n, record in enumerate(reader.records)), ""))
    for events in sources:
        yield from (event for event in map(_without_blanks, events) if len(event) > 1)


def _without_blanks(event: Fillers) -> Fillers:
    return {role: word for role, word in event.items() if word not in ("", "-")}


def _of_file(path: Path) -> Iterator[Fillers]:
    if _is_treebank(path):
        yield from _of_treebank(path)
        return
    try:
        yield from _of_table(read_rows(path, _COLUMNS), str(path))
    except HeaderError as error:
        raise InputError(f"{error}. Nor is it CoNLL-U. Raw text must be parsed first") from error


def _is_treebank(path: Path) -> bool:
    if ending_of(path) in (".conllu", ".conllup"):
        return True
    if is_parquet(path):
        return False
    lines = (line for _, line in islice(read_lines(path), _LINES_JUDGED))
    first = next((line for line in lines if not line.startswith("#")), "")
    return bool(CONLLU_WORD.match(first))


def _of_table(rows: Iterable[Row], file: str) -> Iterator[Fillers]:
    for index, row in enumerate(rows):
        if not row.readings:
            kind = InputError if row.names or index else HeaderError  # prose can start with a bracket, as JSON does
            raise kind(f"{row_name(file, row.number)}: {row.fault}")
        if not index and (others := [name for column, name in row.names.items() if column not in ROLES]):
            log.warning(
                "these columns of %s are no roles, and are left out: %s", file or "the table", ", ".join(others)
            )
        yield {role: spelled(cell) for role, cell in row.readings[0].items() if role in ROLES}


def _of_treebank(path: Path) -> Iterator[Fillers]:
    for line, rows in sentence_cells(read_lines(path), path):
        try:
            parse = Parse([_parsed_word(cells, len(rows)) for cells in rows])
            yield from labelled_events(rows, parse) if has_frames(rows) else parse.events()
        except InputError as error:
            raise InputError(f"{path}, the sentence at line {line}: {error}") from None


def _parsed_word(cells: Sequence[str], n_words: int) -> ParsedWord:
    _, form, lemma, upos, xpos, features, head, relation, *_ = cells
    number = int(head) if head.isdecimal() else 0
    if number > n_words:
        raise InputError(f"the head of {form!r:.40} is word {head:.10}, and there are only {n_words}")
    is_verb = upos == "VERB" or (upos == "_" and xpos.startswith("VB"))
    is_past_participle = xpos == "VBN" or ("VerbForm=Part" in features and "Tense=Past" in features)
    word = spelled(form if lemma == "_" else lemma)
    return ParsedWord(word, is_verb, is_past_participle, number - 1 if number else None, relation.lower())
