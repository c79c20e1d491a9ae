"""All-words WSD corpora in the unified format of Raganato et al. (2017)."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.errors import InputError
from polylm_torch.evaluation.xml import Node, read_xml
from polylm_torch.files import read_lines
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.text.forms import POS_NAMES
from polylm_torch.text.tokeniser import map_tokens

if TYPE_CHECKING:
    from polylm_torch.sense_model import SenseModel


class WsdCorpus(NamedTuple):
    instances: dict[str, Occurrence]  # by id
    gold: dict[str, list[str]]  # empty if there is no key file


def find_corpora(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*.data.xml*") if not path.name.startswith("."))


def find_semcor(data: Path) -> Path | None:
    """In the framework's folder."""
    return next((x for x in find_corpora(data / "Training_Corpora") if corpus_name(x).lower() == "semcor"), None)


def corpus_name(path: Path) -> str:
    return path.name.partition(".data.xml")[0]


def read_corpus(path: Path, model: SenseModel) -> WsdCorpus:
    """The gold keys are read from `<name>.gold.key.txt` beside `<name>.data.xml`."""
    instances = dict(pair for text in read_xml(path).descendants("text") for pair in _instances(text, model))
    if not instances:
        raise InputError(f"{path} holds no <instance> in a <text>")
    key_path = next(iter(sorted(path.parent.glob(f"{corpus_name(path)}.gold.key.txt*"))), None)
    gold = {}
    for number, line in read_lines(key_path) if key_path else ():
        name, *keys = line.split()
        if not keys or name not in instances:
            raise InputError(
                f"{key_path}, line {number}: expected an instance of {path.name} and its keys, not {line[:60]!r}"
            )
        gold[name] = keys
    return WsdCorpus(instances, gold)


def _instances(text: Node, model: SenseModel) -> Iterator[tuple[str, Occurrence]]:
    """A whole text is one sequence, so windows cross sentences."""
    pieces: list[str] = []
    marked = []
    for node in text.descendants("wf", "instance"):
        start = len(pieces)
        for piece in map_tokens((node.text or "").split()):
            pieces += [piece] if piece in model.vocabulary else filter(None, re.split("(-)", piece))
        if node.tag == "instance":
            if start == len(pieces) or node.require("pos").lower() not in POS_NAMES:
                raise InputError(f"{node.where}: an instance needs a word, and the pos NOUN, VERB, ADJ or ADV")
            marked.append((node, start))
    paragraph = Paragraph.of_words(pieces, model.stream)
    for node, focus in marked:
        entry = Entry(node.require("lemma").lower(), POS_NAMES[node.require("pos").lower()])
        yield node.require("id"), Occurrence.of_word(paragraph, focus, entry)
