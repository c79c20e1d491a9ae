"""Text with a label for each word, utterance or document.

A file is for testing if its name, or that of a folder above it in the data, has the word `test`. `dev`, `val` or
`valid` gives a further column, by which to choose a layer. The rest is for training, apart from a treebank's
`not-to-release` folder and whatever a file copies from the held-out sets. Where the data is not divided so, a fifth
of the documents is held out, or with under five of them a fifth of the sentences. The sample takes documents at
random, and those that have one label in each label's share. Of a labelled document, the first 200 words are read,
less any headers of mail or news.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from polylm_torch.analysis.probes import ProbeOptions
from polylm_torch.analysis.probes.sources import DataFile, data_files, part_named
from polylm_torch.corpus.layouts import CONLLU_WORD
from polylm_torch.corpus.tables import split_cells
from polylm_torch.corpus.treebanks import TreebankSentence, read_treebank
from polylm_torch.errors import InputError

log = logging.getLogger(__name__)

_HELD_OUT = 5  # one document in so many, where the data has no test set
_UNITS_A_PIECE = 10  # of a document that is cut up for that
_LEAST_COPIED = 40  # characters
_MAIL_HEADERS = re.compile(r"([\w-]+:.*\n([ \t].*\S.*\n)*)+")


class TaggedSentence(NamedTuple):
    words: list[str]
    tags: list[str]


class LabelledText(NamedTuple):
    text: str
    label: str


Units = Sequence[TaggedSentence | LabelledText]  # of one document


class LabelledData(NamedTuple):
    level: str  # word, utterance or document
    parts: dict[str, list[Units]]  # train, perhaps dev, and test


def read_labelled(data: Path, options: ProbeOptions, only_words: bool = False) -> LabelledData:
    by_file: dict[DataFile, list[Units]] = {}
    with data_files(data, options.encoding) as files:
        if treebanks := {file: list(read_treebank(file.lines(), file.path)) for file in files if _is_conllu(file)}:
            level = "word"
            column = options.tags or _usual_column(next(iter(treebanks.values())))
            for file, sentences in treebanks.items():
                by_file[file] = _documents(sentences, column)
        elif only_words:
            raise InputError(f"{data} holds no CoNLL-U file (*.conllu), and no WSD corpus (*.data.xml)")
        elif dialogues := _dialogue_files(files):
            level = "utterance"
            for file, mark in dialogues.items():
                by_file[file] = [_dialogue(file, mark)]
            if others := [file for file in files if file not in dialogues]:
                log.info("passing over %d files that are no dialogues, such as %s", len(others), others[0].path.name)
        else:
            level = "document"
            for file in (file for file in files if len(file.place) > 1):
                by_file[file] = [[LabelledText(_without_headers(file), file.place[-2])]]
    parts = _parts(by_file, level)
    if not any(parts.values()):
        raise InputError(
            f"{data} holds no CoNLL-U, no `speaker|text|tag` lines (commas or semicolons need the name .csv), "
            "and no folder of documents for a label"
        )
    return LabelledData(level, _with_train_and_test({name: part for name, part in parts.items() if part}, data))


def _parts(by_file: Mapping[DataFile, list[Units]], level: str) -> dict[str, list[Units]]:
    """Training gets nothing from a file that copies the held-out text, whatever that file is called."""
    # A document's last two names are its label and its own.
    names = {file: part_named(file.place[:-2] if level == "document" else file.place) for file in by_file}
    parts: dict[str, list[Units]] = defaultdict(list)
    for file, documents in by_file.items():
        if names[file] != "train":
            parts[names[file]] += documents
    held_out = [_texts(parts[name]) for name in ("test", "dev") if name in parts]
    copies = []
    for file in (file for file in by_file if names[file] == "train"):
        documents = by_file[file]
        if any(_is_copy(_texts(documents), texts) for texts in held_out):
            copies.append(file)
            documents = [_without(document, held_out) for document in documents]
            documents = list(filter(None, documents))
        parts["train"] += documents
    if copies and not parts["train"]:
        raise InputError(f"nothing is left to train on: {copies[0].path} and any others repeat the held-out text")
    if copies:
        log.info("%d files repeat held-out text, which is not trained on; one is %s", len(copies), copies[0].path)
    return parts


def _text(unit: TaggedSentence | LabelledText) -> str:
    return " ".join(unit.words if isinstance(unit, TaggedSentence) else unit.text.split())


def _texts(documents: Sequence[Units]) -> set[str]:
    return {_text(unit) for document in documents for unit in document}


def _is_copy(texts: set[str], held_out: set[str]) -> bool:
    """Whether most of either is in the other. Short ones, such as `Thank you .`, are said again without copying."""
    shared = sum(map(len, texts & held_out))
    if shared < _LEAST_COPIED:
        return False
    return 2 * shared > sum(map(len, texts)) or 2 * shared > sum(map(len, held_out))


def _without(document: Units, held_out: Sequence[set[str]]) -> Units:
    return [unit for unit in document if not any(_text(unit) in texts for texts in held_out)]


def _with_train_and_test(parts: dict[str, list[Units]], data: Path) -> dict[str, list[Units]]:
    if "train" not in parts:
        parts["train"] = parts.pop("dev" if "dev" in parts else "test")
    if "test" not in parts:
        documents = parts["train"]
        n_units = sum(map(len, parts["train"]))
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
    return not file.place and any(CONLLU_WORD.fullmatch(line.strip()) for _, line in _content(file)[:1])


def _dialogue_files(files: Sequence[DataFile]) -> dict[DataFile, str]:
    """Each with its separator. Where they are under a quarter of the files, they only look like dialogues."""
    found = {file: mark for file in files if (mark := _separator(file))}
    return found if 4 * len(found) >= len(files) else {}


def _separator(file: DataFile) -> str | None:
    """The one that parts most lines in three. Running text has commas too, so those count only in a .csv file."""
    lines = [line for _, line in _content(file)]
    marks = "|\t;," if ".csv" in map(str.lower, file.path.suffixes) else "|\t"
    for mark in marks:
        n_parted = sum(line.count(mark) > 1 for line in lines)
        if lines and 2 * n_parted >= len(lines):
            return mark
    return None


def _content(file: DataFile) -> list[tuple[int, str]]:
    return [(number, line) for number, line in file.lines() if line.strip() and not line.startswith("#")]


def _usual_column(sentences: Sequence[TreebankSentence]) -> str:
    tags = {tag for sentence in sentences for tag in sentence.tags["xpos"]}
    return "xpos" if tags - {"_"} else "upos"


def _documents(sentences: Sequence[TreebankSentence], column: str) -> list[Units]:
    documents: list[list[TaggedSentence]] = []
    for sentence in sentences:
        if sentence.opens_document or not documents:
            documents.append([])
        documents[-1].append(TaggedSentence(sentence.words, sentence.tags[column]))
    return list(documents)


def _dialogue(file: DataFile, mark: str) -> Units:
    rows = []
    for number, line in _content(file):
        if line := line.rstrip(f"{mark} "):
            cells = split_cells(line, mark)
            if len(cells) < 3:
                raise InputError(f"{file.path}, line {number}: expected `speaker|text|tag`, not {line[:60]!r}")
            speaker, *text, tag = cells
            rows.append([speaker, mark.join(text), tag])
    if rows and rows[0][1].strip().lower() in ("text", "utterance"):  # a header
        del rows[0]

    def n_words(column: int) -> int:
        return sum(len(row[column].split()) for row in rows)

    has_text_elsewhere = n_words(1) < max(n_words(0), n_words(2))
    has_more_columns = mark in "|\t" and len(rows) > 1 and all(mark in text for _, text, _ in rows)
    if has_text_elsewhere or has_more_columns:
        raise InputError(f"{file.path}: expected just the three columns `speaker|text|tag`, in that order")
    return [LabelledText(text, tag.strip()) for _, text, tag in rows]


def _without_headers(file: DataFile) -> str:
    """Those of a mail or a news post would give its topic away."""
    text = "".join(f"{line}\n" for _, line in file.lines() if line.strip())
    headers = _MAIL_HEADERS.match(text)
    is_post = headers and all(re.search(f"^{name}:", headers[0], re.MULTILINE) for name in ("From", "Subject"))
    return text[headers.end() :] if headers and is_post else text
