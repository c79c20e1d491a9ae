"""What the three tasks share: a lemma in its context, and the model's answers about such instances."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser
from tqdm import tqdm

from polylm_torch.api import LoadedModel
from polylm_torch.errors import InputError
from polylm_torch.files import READ_ERRORS, open_input
from polylm_torch.inference import Query
from polylm_torch.text.stream import Word, flatten, repair_focus

_CHUNK = 4096
_POS = {"noun": "n", "verb": "v", "adj": "j a s adjective", "adv": "r adverb"}
POS_NAMES = {spelling: pos for pos, spellings in _POS.items() for spelling in (pos, *spellings.split())}


class Instance(NamedTuple):
    words: Sequence[Word]  # analysed; several instances may share them
    focus: int
    lemma: str
    pos: str  # noun, verb, adj or adv


class Coverage(NamedTuple):
    """Instances that get one answer whatever their context. They are answered and counted, never dropped."""

    instances: int
    unknown: int
    one_sense: int
    unknown_lemmas: list[str]
    one_sense_lemmas: list[str]

    def __str__(self) -> str:
        def part(n: int, lemmas: list[str]) -> str:
            names = f": {', '.join(lemmas[:5])}{', ...' if lemmas[5:] else ''}" if lemmas else ""
            return f"{n:,} ({len(lemmas):,} lemmas{names})"

        return (
            f"{self.instances:,} instances; unknown to the model: {part(self.unknown, self.unknown_lemmas)}; "
            f"with one sense: {part(self.one_sense, self.one_sense_lemmas)}"
        )


def n_senses(model: LoadedModel, lemma: str) -> int:
    """1 for an unknown lemma, which is never given the senses of <UNK>."""
    return model.vocabulary.n_senses[model.vocabulary.id(lemma)] if lemma in model else 1


def coverage(model: LoadedModel, lemmas: Sequence[str]) -> Coverage:
    unknown = [lemma for lemma in lemmas if lemma not in model]
    single = [lemma for lemma in lemmas if lemma in model and n_senses(model, lemma) == 1]
    return Coverage(len(lemmas), len(unknown), len(single), sorted(set(unknown)), sorted(set(single)))


def as_query(model: LoadedModel, instance: Instance, as_published: bool = False) -> Query:
    reach = model.model.config.max_seq_len  # in words, so at least as many tokens
    start = max(0, instance.focus - reach)
    words, focus = list(instance.words[start : instance.focus + reach]), instance.focus - start
    if model.vocabulary.lemmatised:
        words[focus] = repair_focus(words[focus], instance.lemma, instance.pos, as_published)
    tokens, starts = flatten(words)
    return model.inference.query(tokens, starts[focus], target=instance.lemma)


def sense_probabilities(
    model: LoadedModel, instances: Sequence[Instance], source: str = "prediction", as_published: bool = False
) -> list[np.ndarray]:
    """For each instance, the probabilities of its lemma's senses."""
    answers = [np.ones(1, np.float32)] * len(instances)
    asked = [index for index, instance in enumerate(instances) if n_senses(model, instance.lemma) > 1]
    for start in tqdm(range(0, len(asked), _CHUNK), unit="batch", disable=None, leave=False):
        indices = asked[start : start + _CHUNK]
        queries = [as_query(model, instances[index], as_published) for index in indices]
        if source == "disambiguation" and not as_published:
            # qd is about the token at the focus, and an inflected form's senses are not its lemma's.
            queries = [q._replace(ids=[*q.ids[: q.focus], q.target, *q.ids[q.focus + 1 :]]) for q in queries]
        for index, query, p in zip(indices, queries, model.inference.sense_probabilities(queries, source), strict=True):
            token = query.ids[query.focus] if source == "disambiguation" else query.target
            answers[index] = p[: model.vocabulary.n_senses[token]]
    return answers


class Node(Element):
    where: str  # the file and line, for messages

    def require(self, attribute: str) -> str:
        if not self.get(attribute):
            raise InputError(f"{self.where}: <{self.tag}> lacks its `{attribute}`")
        return self.attrib[attribute]

    def descendants(self, *tags: str) -> list["Node"]:
        return [node for node in self.iter() if isinstance(node, Node) and node.tag in tags]


def read_xml(path: Path) -> Node:
    """Entity declarations are refused, so nothing is fetched from outside the file or blown up within it."""

    def make_node(tag: str, attributes: dict[str, str]) -> Node:
        node = Node(tag, attributes)
        node.where = f"{path}, line {parser.parser.CurrentLineNumber + skipped}"
        return node

    parser = DefusedXMLParser(target=TreeBuilder(element_factory=make_node))
    try:
        with open_input(path, "rb") as file:
            content = file.read().removeprefix(b"\xef\xbb\xbf")
        body = content.lstrip()  # XML allows no blank line before its declaration
        skipped = content.count(b"\n", 0, len(content) - len(body))
        parser.feed(body)
        return parser.close()
    except ParseError as error:
        raise InputError(
            f"{path}, line {error.position[0] + skipped}: malformed XML ({str(error).partition(':')[0]})"
        ) from error
    except DefusedXmlException as error:
        raise InputError(
            f"{path}, line {parser.parser.CurrentLineNumber}: XML entities are not expanded ({error})"
        ) from error
    except READ_ERRORS as error:
        raise InputError(f"cannot read {path}: {error}") from error
