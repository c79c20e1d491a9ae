"""The SemEval-2010 and SemEval-2013 word sense induction sets, in their official layouts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from polylm_torch.errors import InputError
from polylm_torch.evaluation.instances import Instance
from polylm_torch.evaluation.wsi.keys import Key, read_key
from polylm_torch.evaluation.xml import Node, read_xml
from polylm_torch.text.forms import POS_NAMES, is_form_of
from polylm_torch.text.lemmatiser import lemmatise
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.tokeniser import map_tokens

_CONTEXTS_2013 = "contexts/senseval2-format/semeval-2013-task-13-test-data.senseval2.xml"
_GOLD = {"2010": "evaluation/unsup_eval/keys/all.key", "2013": "keys/gold/all.key"}
_IRREGULAR = {"lay": "lie", "lah": "lie", "figger": "figure", "figgered": "figure", "half-straightened": "straighten"}


class Context(NamedTuple):
    item: str  # lemma.pos, as keys name it
    id: str
    instance: Instance


@dataclass(frozen=True)
class WsiData:
    name: str
    task: str  # whose key format and measures apply
    contexts: list[Context]
    gold: Key | None
    skipped: list[str] = field(default_factory=list)  # rows that could not be read, each with its line and cause
    doubtful: list[str] = field(default_factory=list)  # rows that were read, but whose offsets are on another word


def read_semeval(folder: Path, stream: TokenStream, as_published: bool = False) -> WsiData:
    if (folder / _CONTEXTS_2013).is_file():
        task, contexts = "2013", list(_contexts_2013(folder / _CONTEXTS_2013, stream))
    elif (folder / "test_data").is_dir():
        files = sorted(path for path in (folder / "test_data").rglob("*.xml*") if not path.name.startswith("."))
        task, contexts = "2010", [context for path in files for context in _contexts_2010(path, stream, as_published)]
    else:
        raise InputError(f"{folder} is neither SemEval-2010 (it has no test_data/) nor 2013 (no {_CONTEXTS_2013})")
    if not contexts:
        raise InputError(f"{folder} holds no instances")
    gold = folder / _GOLD[task]
    return WsiData(f"SemEval-{task}", task, contexts, read_key(gold, task) if gold.exists() else None)


def _context(item: str, name: str, texts: Sequence[str], stream: TokenStream, where: str) -> Context:
    """`texts` are what comes before the focus, the focus, and what follows."""
    before, focus, after = ([word.text for word in stream.split(" ".join(map_tokens(x.split())))] for x in texts)
    if not focus:
        raise InputError(f"{where}: the focus word of {name} is empty")
    words = stream.analyse(before + focus + after)
    return Context(item, name, Instance(words, len(before), *_lemma_and_pos(item, where)))


def _lemma_and_pos(item: str, where: str) -> tuple[str, str]:
    lemma, _, pos = item.rpartition(".")
    if not lemma or pos not in POS_NAMES:
        raise InputError(f"{where}: expected lemma.pos, such as bank.n, not {item!r}")
    return lemma, POS_NAMES[pos]


def _around(parent: Node | None, tag: str, where: str) -> tuple[str, str, str]:
    child = None if parent is None else parent.find(tag)
    if parent is None or child is None:
        raise InputError(f"{where}: the instance has no <{tag}>")
    return parent.text or "", child.text or "", child.tail or ""


def _contexts_2013(path: Path, stream: TokenStream) -> Iterator[Context]:
    for lexelt in read_xml(path).descendants("lexelt"):
        for instance in lexelt.descendants("instance"):
            texts = _around(next(iter(instance.descendants("context")), None), "head", instance.where)
            yield _context(lexelt.require("item"), instance.require("id"), texts, stream, instance.where)


def _contexts_2010(path: Path, stream: TokenStream, as_published: bool) -> Iterator[Context]:
    for instance in read_xml(path):
        assert isinstance(instance, Node)
        item = instance.tag.rpartition(".")[0]
        lemma, pos = _lemma_and_pos(item, instance.where)
        earlier, sentence, later = _around(instance, "TargetSentence", instance.where)
        span = _find_lemma(sentence, lemma, pos, as_published)
        if span is None:
            raise InputError(f"{instance.where}: no word of {instance.tag}'s target sentence is a form of {lemma!r}")
        joint = "" if as_published else " "
        left, right = sentence[: span[0]].strip(), sentence[span[1] :].strip()
        texts = earlier + joint + left, sentence[slice(*span)], right + joint + later
        yield _context(item, instance.tag, texts, stream, instance.where)


def _find_lemma(sentence: str, lemma: str, pos: str, as_published: bool) -> tuple[int, int] | None:
    """The first word that is a form of the lemma; failing that, the first part of a word that is."""
    for pattern in r"\S+", r"[^\W\d_]+":
        for match in re.finditer(pattern, sentence):
            word = match[0].lower()
            is_form = lemma == lemmatise(word, pos) if as_published else is_form_of(word, lemma, "en")
            if is_form or lemma in (_IRREGULAR.get(word), word):
                return match.start() + (0 if as_published else word.rfind("-") + 1), match.end()
    return None
