"""Text with a label for each word, utterance or document."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from polylm_torch.analysis.probes import Options
from polylm_torch.analysis.probes.sources import DataFile, data_files, part_named
from polylm_torch.errors import InputError
from polylm_torch.tables import unquoted

log = logging.getLogger(__name__)

_HELD_OUT = 5  # one document in so many, where the data has no test set
_UNITS_A_PIECE = 10  # of a document that is cut up for that
_COLUMNS = {"upos": 3, "xpos": 4}
_CONLLU_NUMBER = re.compile(r"\d+([-.]\d+)?")
_MAIL_HEADERS = re.compile(r"([\w-]+:.*\n([ \t].*\S.*\n)*)+")


class Tagged(NamedTuple):
    words: list[str]
    tags: list[str]


class Passage(NamedTuple):
    text: str
    label: str


Document = Sequence[Tagged | Passage]


class Labelled(NamedTuple):
    level: str  # word, utterance or document
    parts: dict[str, list[Document]]  # train, perhaps dev, and test


def read_labelled(data: Path, options: Options, only_words: bool = False) -> Labelled:
    parts: dict[str, list[Document]] = defaultdict(list)
    with data_files(data, options.encoding) as files:
        if treebanks := [file for file in files if _is_conllu(file)]:
            level, column = "word", options.tags or _usual_column(treebanks[0])
            for file in treebanks:
                parts[part_named(file.place)] += _treebank(file, column)
        elif only_words:
            raise InputError(f"{data} holds no CoNLL-U file (*.conllu), and no WSD corpus (*.data.xml)")
        elif dialogues := _dialogue_files(files):
            level = "utterance"
            for file, mark in dialogues.items():
                parts[part_named(file.place)].append(_dialogue(file, mark))
            if others := [file for file in files if file not in dialogues]:
                log.info("passing over %d files that are no dialogues, such as %s", len(others), others[0].path.name)
        else:
            level = "document"
            for file in (file for file in files if len(file.place) > 1):
                parts[part_named(file.place[:-2])].append([Passage(_without_headers(file), file.place[-2])])
    if not any(parts.values()):
        raise InputError(
            f"{data} holds no CoNLL-U, no `speaker|text|tag` lines (commas or semicolons need the name .csv), "
            "and no folder of documents for a label"
        )
    return Labelled(level, _with_train_and_test({name: part for name, part in parts.items() if part}, data))


def _with_train_and_test(parts: dict[str, list[Document]], data: Path) -> dict[str, list[Document]]:
    if "train" not in parts:
        parts["train"] = parts.pop("dev" if "dev" in parts else "test")
    if "test" not in parts:
        documents, n_units = parts["train"], sum(map(len, parts["train"]))
        if n_units < _HELD_OUT:
            raise InputError(
                f"{data} has too little text to train and test on: under {_HELD_OUT} sentences or documents"
            )
        if len(documents) < _HELD_OUT:
            size = min(_UNITS_A_PIECE, n_units // _HELD_OUT)
            documents = [x[start : start + size] for x in documents for start in range(0, len(x), size)]
        log.info("the data has no separate sets for training and testing, so a fifth of it is held out")
        parts["test"] = documents[_HELD_OUT - 1 :: _HELD_OUT]
        parts["train"] = [x for number, x in enumerate(documents, 1) if number % _HELD_OUT]
    return {name: parts[name] for name in ("train", "dev", "test") if name in parts}


def _is_conllu(file: DataFile) -> bool:
    """By its name, unless it is the only one."""
    if ".conllu" in map(str.lower, file.path.suffixes):
        return True
    return not file.place and any(line.count("\t") == 9 for _, line in _content(file)[:1])


def _dialogue_files(files: Sequence[DataFile]) -> dict[DataFile, str]:
    """Each with its separator. Where they are under a quarter of the files, they only look like dialogues."""
    found = {file: mark for file in files if (mark := _separator(file))}
    return found if 4 * len(found) >= len(files) else {}


def _separator(file: DataFile) -> str | None:
    """The one that parts most lines in three. Running text has commas too, so those count only in a .csv file."""
    lines = [line for _, line in _content(file)]
    marks = "|\t;," if ".csv" in map(str.lower, file.path.suffixes) else "|\t"
    return next((mark for mark in marks if 2 * sum(line.count(mark) > 1 for line in lines) >= max(1, len(lines))), None)


def _content(file: DataFile) -> list[tuple[int, str]]:
    return [(number, line) for number, line in file.lines() if line.strip() and not line.startswith("#")]


def _usual_column(file: DataFile) -> str:
    rows = (line.split("\t") for _, line in file.lines())
    return "xpos" if any(len(row) == 10 and row[_COLUMNS["xpos"]] != "_" for row in rows) else "upos"


def _treebank(file: DataFile, column: str) -> Iterator[Document]:
    """A word numbered 1 begins a sentence, so blank lines do not matter."""
    if column not in _COLUMNS:
        raise InputError(f"the tags are {' or '.join(_COLUMNS)}, not {column!r}")
    document: list[Tagged] = []
    for number, line in file.lines():
        if re.match(r"# *newdoc\b", line) and document:
            yield document
            document = []
        if line.startswith("#") or not line.strip():
            continue
        cells = line.strip().split("\t")
        if len(cells) != 10 or not _CONLLU_NUMBER.fullmatch(cells[0]):
            raise InputError(f"{file.path}, line {number}: expected CoNLL-U's ten columns, with tabs between them")
        if cells[0] == "1" or not document:
            document.append(Tagged([], []))
        if cells[0].isdecimal():  # not a contraction as a whole, or an empty node
            document[-1].words.append(cells[1])
            document[-1].tags.append(cells[_COLUMNS[column]])
    if document:
        yield document


def _dialogue(file: DataFile, mark: str) -> Document:
    rows = []
    for number, line in _content(file):
        if line := line.rstrip(f"{mark} "):
            if line.count(mark) < 2:
                raise InputError(f"{file.path}, line {number}: expected `speaker|text|tag`, not {line[:60]!r}")
            speaker, *text, tag = line.split(mark)
            cells = [speaker, mark.join(text), tag]
            # Bars seldom come from a spreadsheet, so with them a quoted text is mostly a quotation.
            rows.append(list(map(unquoted, cells)) if mark != "|" or line.startswith('"') else cells)
    if rows and rows[0][1].strip().lower() in ("text", "utterance"):  # a header
        del rows[0]
    speakers, texts, tags = (sum(len(row[column].split()) for row in rows) for column in range(3))
    if texts < max(speakers, tags) or (mark in "|\t" and len(rows) > 1 and all(mark in row[1] for row in rows)):
        raise InputError(f"{file.path}: expected just the three columns `speaker|text|tag`, in that order")
    return [Passage(text, tag.strip()) for _, text, tag in rows]


def _without_headers(file: DataFile) -> str:
    """Those of a mail or a news post would give its topic away."""
    text = "".join(f"{line}\n" for _, line in file.lines() if line.strip())
    headers = _MAIL_HEADERS.match(text)
    is_post = headers and all(re.search(f"^{name}:", headers[0], re.MULTILINE) for name in ("From", "Subject"))
    return text[headers.end() :] if headers and is_post else text
