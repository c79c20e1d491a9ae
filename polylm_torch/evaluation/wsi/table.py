"""A user's own sentences for word sense induction, as a table or JSON Lines. docs/evaluation.md has the format."""

import csv
import json
import logging
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from polylm_torch.errors import InputError
from polylm_torch.evaluation.instances import POS_NAMES, Instance
from polylm_torch.evaluation.wsi.keys import Key
from polylm_torch.evaluation.wsi.semeval import Context, WsiData
from polylm_torch.files import read_lines
from polylm_torch.text.focus import find_words, words_at
from polylm_torch.text.lemmatiser import lemmatise
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.tokeniser import Token
from polylm_torch.text.words import Finder

log = logging.getLogger(__name__)

_COLUMNS = {"word", "sentence", "label", "id", "pos", "start", "end"}
_ALIASES = {"lemma": "word", "text": "sentence", "gold": "label", "sense": "label"}

Row = dict[str, str]


def read_table(path: Path, stream: TokenStream) -> WsiData:
    contexts: dict[tuple[str, str], Context] = {}
    gold: Key = {}
    for count, (number, row) in enumerate(_rows(path), 1):
        try:
            context = _context(row, count, stream)
            if (context.item, context.id) in contexts:
                raise InputError(f"the id {context.id!r} is used twice")
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        contexts[context.item, context.id] = context
        if "label" in row:
            gold.setdefault(context.item, {})[context.id] = {row["label"]: 1.0}
    if not contexts:
        raise InputError(f"{path} holds no sentences")
    if gold and (unlabelled := len(contexts) - sum(map(len, gold.values()))):
        log.warning("%s: %d rows have no label, and are answered but not scored", path, unlabelled)
    return WsiData(path.name, "2010", list(contexts.values()), gold or None)


def _context(row: Row, count: int, stream: TokenStream) -> Context:
    for column in "word", "sentence":
        if column not in row:
            raise InputError(f"the `{column}` is missing")
    lemma, sentence = stream.spelling.normalise(row["word"]), stream.read(row["sentence"])
    if len(lemma.split()) > 1:
        raise InputError(f"{lemma!r} is several words; the model has senses for single ones")
    if "pos" in row and row["pos"].lower() not in POS_NAMES:
        raise InputError(f"the part of speech is n, v, j or r, not {row['pos']!r}")
    parts = [POS_NAMES[row["pos"].lower()]] if "pos" in row else ["noun", "verb", "adj", "adv"]
    focus = _focus(row, sentence.words, lemma, parts, stream)
    pos = next((pos for pos in parts if lemmatise(sentence.words[focus].text.lower(), pos) == lemma), parts[0])
    item = f"{lemma}.{'j' if pos == 'adj' else 'r' if pos == 'adv' else pos[0]}" if "pos" in row else lemma
    name = "_".join(row.get("id", f"{item}.{count}").split())  # keys are separated by spaces
    return Context(item, name, Instance(sentence.analysed(), focus, lemma, pos))


def _focus(row: Row, words: list[Token], lemma: str, parts: list[str], stream: TokenStream) -> int:
    text = row["sentence"]
    if "start" in row or "end" in row:
        start, end = (row.get(name, "") for name in ("start", "end"))
        if not (start.isdecimal() and end.isdecimal()):
            raise InputError(f"`start` and `end` are character offsets, not {start!r} and {end!r}")
        return find_words(text, words, (int(start), int(end)), stream)[0]
    forms = [unicodedata.normalize("NFC", word.text.lower()) for word in words]
    matches = [index for index, form in enumerate(forms) if lemma in (form, *(lemmatise(form, pos) for pos in parts))]
    if stream.has_pieces and not (matches and stream.language == "en"):
        mentions = Finder([lemma], stream.language, ignore_case=True).find(text)
        matches = [index for _, start, end in mentions for index in words_at(words, start, end, stream)[:1]]
    if not matches:
        raise InputError(f"no form of {lemma!r} is in the sentence")
    if len(matches) > 1:
        raise InputError(f"{lemma!r} is in the sentence more than once; choose with `start` and `end` columns")
    return matches[0]


def _rows(path: Path) -> Iterator[tuple[int, Row]]:
    lines = list(read_lines(path))
    is_json = bool(lines) and lines[0][1].lstrip().startswith(("{", "["))
    for number, record in _json_records(path, lines) if is_json else _table_records(path, lines):
        cells = {_column(name): _cell(_column(name), value) for name, value in record.items()}
        if row := {name: text for name, text in cells.items() if text.strip()}:
            yield number, row


def _cell(column: str, value: object) -> str:
    """One spelling for what spreadsheets and data frames write in several."""
    text = "" if value is None or value != value else str(value)  # NaN marks a missing value
    if column == "sentence":
        return text  # as it is, since offsets count its characters
    text = unicodedata.normalize("NFC", text.strip())
    if column != "word" and re.fullmatch(r"\d{1,9}\.0+|\d\.\d+E\+0\d", text) and float(text).is_integer():
        return str(int(float(text)))
    return text


def _column(name: str) -> str:
    name = name.strip().lower()
    return _ALIASES.get(name, name)


def _json_records(path: Path, lines: list[tuple[int, str]]) -> Iterator[tuple[int, dict[str, object]]]:
    for number, line in lines:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: expected one JSON object a line ({error})") from error
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {number}: expected one JSON object a line")
        yield number, record


def _table_records(path: Path, lines: list[tuple[int, str]]) -> Iterator[tuple[int, dict[str, object]]]:
    first, delimiter, header = _find_header(path, lines)
    index = first + 1
    while index < len(lines):
        number, line = lines[index]
        reader = csv.reader((lines[k][1] + "\n" for k in range(index, len(lines))), delimiter=delimiter, strict=True)
        try:
            cells = next(reader)
            if reader.line_num > 1 and any("\t" in cell for cell in cells):
                raise csv.Error("a quoted cell runs into the next row")
            index += reader.line_num
        except csv.Error as error:
            if delimiter != "\t":
                raise InputError(f"{path}, line {number}: unbalanced quotation marks ({error})") from error
            # A hand-written TSV does not quote, so its sentences may begin with a quotation mark.
            cells = line.split(delimiter)
            index += 1
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{path}, line {number}: {len(cells)} cells under {len(header)} columns; "
                f"quote any cell that holds {delimiter!r}"
            )
        if list(map(_column, cells)) != header:
            yield number, dict(zip(header, cells, strict=False))


def _find_header(path: Path, lines: list[tuple[int, str]]) -> tuple[int, str, list[str]]:
    """The header names the columns, shows the separator, and may stand below a title."""
    for index, (number, line) in enumerate(lines[:20]):
        for delimiter in "\t,;|":
            header = [_column(cell.strip().strip('"')) for cell in line.split(delimiter)]
            if {"word", "sentence"} <= set(header):
                if repeated := [name for name in _COLUMNS if header.count(name) > 1]:
                    raise InputError(f"{path}, line {number}: two columns stand for `{repeated[0]}`")
                return index, delimiter, header
    raise InputError(
        f"{path}, line {lines[0][0] if lines else 1}: expected a header with the columns `word` and `sentence`"
    )
