"""Sentences in CoNLL-U."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polylm_torch.corpus.layouts import CONLLU_WORD
from polylm_torch.errors import InputError

TAG_COLUMNS = "upos", "xpos"

_ALL_COLUMNS = "ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"
_COLUMNS_READ = "id", "form", "lemma", *TAG_COLUMNS


class TreebankSentence(NamedTuple):
    line: int  # where it starts
    text: str
    words: list[str]  # not a contraction as a whole, nor an empty node
    tags: dict[str, list[str]]  # by column, with `_` where there is none
    opens_document: bool
    document_id: str


def read_treebank(lines: Iterable[tuple[int, str]], name: object) -> Iterator[TreebankSentence]:
    """From a file's numbered lines."""
    import conllu

    for number, block in _sentence_blocks(_in_usual_columns(lines), name):
        try:
            parsed = conllu.parse_token_and_metadata("\n".join(block), _COLUMNS_READ)
        except conllu.exceptions.ParseException as error:
            raise InputError(f"{name}, the sentence at line {number}: {error}") from error
        tokens = [token for token in parsed if isinstance(token["id"], int)]
        words = [token["form"] for token in tokens]
        tags = {column: [token[column] or "_" for token in tokens] for column in TAG_COLUMNS}
        opens_document = any(key.startswith("newdoc") for key in parsed.metadata)
        text = parsed.metadata.get("text") or " ".join(words)
        yield TreebankSentence(number, text, words, tags, opens_document, parsed.metadata.get("newdoc id") or "")


def sentence_cells(lines: Iterable[tuple[int, str]], name: object) -> Iterator[tuple[int, list[list[str]]]]:
    """Each sentence's first line, and the cells of its words. This takes a fraction of `read_treebank`'s time."""
    for number, block in _sentence_blocks(_in_usual_columns(lines), name):
        rows = (line.split("\t") for line in block)
        yield number, [cells for cells in rows if cells[0].isdecimal()]


def _in_usual_columns(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """CoNLL-U Plus names columns of its own in a comment. Those that are not usual come last."""
    declared: list[str] = []
    for number, line in lines:
        if line.startswith("# global.columns"):
            declared = line.partition("=")[2].upper().split()
        elif declared and not line.startswith("#") and len(cells := line.strip().split("\t")) == len(declared):
            by_name = dict(zip(declared, cells, strict=True))
            usual = [by_name.pop(name, "_") for name in _ALL_COLUMNS]
            line = "\t".join([*usual, *by_name.values()])
        yield number, line


def _sentence_blocks(lines: Iterable[tuple[int, str]], name: object) -> Iterator[tuple[int, list[str]]]:
    """A comment or a first word begins a sentence. Blank lines do not count, since editors add and drop them."""
    block: list[str] = []
    first_line = 0
    has_words = False
    for number, line in lines:
        line = line.strip()
        if not line:
            continue
        if not line.startswith("#") and not CONLLU_WORD.match(line):
            raise InputError(f"{name}, line {number}: expected CoNLL-U's ten columns, with tabs between them")
        if has_words and line.startswith(("#", "1\t", "1-")):
            yield first_line, block
            block = []
            has_words = False
        if not block:
            first_line = number
        block.append(line)
        has_words = has_words or line.partition("\t")[0].isdecimal()
    if has_words:
        yield first_line, block
