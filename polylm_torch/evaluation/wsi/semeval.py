"""The SemEval-2010 and SemEval-2013 word sense induction sets, in their official layouts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from polylm_torch.corpus.paragraphs import Paragraph, paragraphs_of
from polylm_torch.errors import InputError
from polylm_torch.evaluation.wsi.keys import Key, read_key
from polylm_torch.evaluation.xml import Node, read_xml
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.lemmas import is_form_of
from polylm_torch.occurrences.locating import in_paragraphs
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.text.forms import POS_NAMES
from polylm_torch.text.lemmatiser import lemmatise
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.tokeniser import map_tokens

_CONTEXTS_2013 = "contexts/senseval2-format/semeval-2013-task-13-test-data.senseval2.xml"
_GOLD = {"2010": "evaluation/unsup_eval/keys/all.key", "2013": "keys/gold/all.key"}
_IRREGULAR = {"lay": "lie", "lah": "lie", "figger": "figure", "figgered": "figure", "half-straightened": "straighten"}


class WsiInstance(NamedTuple):
    item: str  # lemma.pos, as keys name it
    id: str
    occurrence: Occurrence


@dataclass(frozen=True)
class WsiData:
    name: str
    task: str  # whose key format and measures apply
    instances: list[WsiInstance]
    gold: Key | None
    skipped: list[str] = field(default_factory=list)  # rows that could not be read, each with its line and cause
    doubtful: list[str] = field(default_factory=list)  # rows that were read, but whose word may not be there


def read_semeval(folder: Path, stream: TokenStream, as_published: bool = False) -> WsiData:
    if (folder / _CONTEXTS_2013).is_file():
        task = "2013"
        instances = list(_instances_2013(folder / _CONTEXTS_2013, stream, as_published))
    elif (folder / "test_data").is_dir():
        task = "2010"
        files = sorted(path for path in (folder / "test_data").rglob("*.xml*") if not path.name.startswith("."))
        instances = [instance for path in files for instance in _instances_2010(path, stream, as_published)]
    else:
        raise InputError(f"{folder} is neither SemEval-2010 (it has no test_data/) nor 2013 (no {_CONTEXTS_2013})")
    if not instances:
        raise InputError(f"{folder} holds no instances")
    gold = folder / _GOLD[task]
    return WsiData(f"SemEval-{task}", task, instances, read_key(gold, task) if gold.exists() else None)


def _occurrence(entry: Entry, texts: Sequence[str], stream: TokenStream, as_published: bool, where: str) -> Occurrence:
    """`texts` are what comes before the focus, the focus, and what follows. Of several words, the first counts."""
    before, focus, after = (" ".join(map_tokens(text.split())) for text in texts)
    words = stream.split(focus)
    if words and as_published:  # the original tokenises the three apart
        parts = [[word.text for word in stream.split(text)] for text in (before, focus, after)]
        paragraph = Paragraph.of_words([word for part in parts for word in part], stream)
        return Occurrence.of_word(paragraph, len(parts[0]), entry)
    start = len(before) + 1
    paragraphs = paragraphs_of(f"{before} {focus} {after}", stream)
    place = in_paragraphs(paragraphs, (start + words[0].start, start + words[0].end)) if words else None
    if not place:
        raise InputError(f"{where}: the focus word is empty")
    return Occurrence(*place, entry)


def _entry(item: str, where: str) -> Entry:
    lemma, _, pos = item.rpartition(".")
    if not lemma or pos not in POS_NAMES:
        raise InputError(f"{where}: expected lemma.pos, such as bank.n, not {item!r}")
    return Entry(lemma, POS_NAMES[pos])


def _around(parent: Node | None, tag: str, where: str) -> tuple[str, str, str]:
    child = None if parent is None else parent.find(tag)
    if parent is None or child is None:
        raise InputError(f"{where}: the instance has no <{tag}>")
    return parent.text or "", child.text or "", child.tail or ""


def _instances_2013(path: Path, stream: TokenStream, as_published: bool) -> Iterator[WsiInstance]:
    for lexelt in read_xml(path).descendants("lexelt"):
        for instance in lexelt.descendants("instance"):
            texts = _around(next(iter(instance.descendants("context")), None), "head", instance.where)
            item = lexelt.require("item")
            occurrence = _occurrence(_entry(item, instance.where), texts, stream, as_published, instance.where)
            yield WsiInstance(item, instance.require("id"), occurrence)


def _instances_2010(path: Path, stream: TokenStream, as_published: bool) -> Iterator[WsiInstance]:
    for instance in read_xml(path):
        assert isinstance(instance, Node)
        item = instance.tag.rpartition(".")[0]
        entry = _entry(item, instance.where)
        earlier, sentence, later = _around(instance, "TargetSentence", instance.where)
        span = _find_lemma(sentence, entry, as_published)
        if span is None:
            raise InputError(f"{instance.where}: no word of {instance.tag}'s target sentence is {entry.lemma!r}")
        joint = "" if as_published else " "
        left = sentence[: span[0]].strip()
        right = sentence[span[1] :].strip()
        texts = earlier + joint + left, sentence[slice(*span)], right + joint + later
        yield WsiInstance(item, instance.tag, _occurrence(entry, texts, stream, as_published, instance.where))


def _find_lemma(sentence: str, entry: Entry, as_published: bool) -> tuple[int, int] | None:
    """The first word that is a form of the lemma; failing that, the first part of a word that is."""
    lemma = entry.lemma
    for pattern in r"\S+", r"[^\W\d_]+":
        for match in re.finditer(pattern, sentence):
            word = match[0].lower()
            is_form = lemma == lemmatise(word, str(entry.pos)) if as_published else is_form_of(word, lemma, "en")
            if is_form or lemma in (_IRREGULAR.get(word), word):
                return match.start() + (0 if as_published else word.rfind("-") + 1), match.end()
    return None
