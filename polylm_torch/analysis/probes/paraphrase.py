"""How alike the words of two paraphrases are, in each layer (Burdick et al.)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.analysis.probes import Findings, Options
from polylm_torch.errors import InputError
from polylm_torch.files import read_lines
from polylm_torch.inference.queries import Query, make_query, probabilities_of_targets
from polylm_torch.inference.words import all_word_views, layer_names
from polylm_torch.sense_model import SenseModel
from polylm_torch.tables import unquoted
from polylm_torch.text.focus import Place
from polylm_torch.text.streams.base import Word, flatten
from polylm_torch.text.tokeniser import map_tokens

KINDS = ("same, aligned", "same, unaligned", "different, aligned", "different, unaligned")
MOST_WORDS = 2000  # of a sentence

_PAIRS_AT_ONCE = 200


class Pair(NamedTuple):
    sentences: tuple[list[str], list[str]]
    links: list[tuple[int, int]]  # a word of the first, and one of the second

    @property
    def one_to_one(self) -> list[tuple[int, int]]:
        first, second = (Counter(link[side] for link in self.links) for side in (0, 1))
        return [(i, j) for i, j in self.links if first[i] == second[j] == 1]


def probe_paraphrases(model: SenseModel, data: Path, options: Options) -> Findings:
    pairs, layers = list(read_pairs(data, options.encoding)), layer_names(model)
    if not pairs:
        raise InputError(f"{data} holds no pairs")
    totals, counts = torch.zeros(len(layers), len(KINDS), dtype=torch.float64), torch.zeros(len(KINDS))
    senses: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        some = pairs[start : start + _PAIRS_AT_ONCE]
        texts = [model.stream.analyse(map_tokens(words)) for pair in some for words in pair.sentences]
        vectors = all_word_views(model, texts).split(list(map(len, texts)))
        for pair, *both in zip(some, vectors[::2], vectors[1::2], strict=True):
            first, second = (F.normalize(x.float(), dim=-1).transpose(0, 1) for x in both)
            is_kind = _kinds(pair).flatten(1).float()
            totals += (first @ second.mT).flatten(1) @ is_kind.T
            counts += is_kind.sum(1)
        for word, both_senses in _senses_of_aligned_words(model, some, texts):
            senses[word].append(both_senses)
    scores = {
        layer: dict(zip(KINDS, x, strict=True)) for layer, x in zip(layers, (totals / counts).tolist(), strict=True)
    }
    agreement = _agreement(senses)
    facts = {"pairs": len(pairs), "word_pairs": dict(zip(KINDS, counts.int().tolist(), strict=True)), **agreement}
    remark = "No aligned word has several senses in this model."
    if senses:
        remark = (
            f"Of {agreement['aligned_with_senses']:,} aligned occurrences of a word with several senses, "
            f"{agreement['same_sense']:.1%} get the same sense."
        )
    if not np.isnan(by_chance := agreement["same_sense_by_chance"]):
        remark += f" Occurrences in unrelated sentences get it in {by_chance:.1%}."
    baseline = {"input": scores.pop("input")}  # which knows nothing of the context
    return Findings("mean cosine", "layer", scores, baseline, False, [remark], facts)


def read_pairs(path: Path, encoding: str | None) -> Iterator[Pair]:
    """MultiMWA's columns, or just the three that are read."""
    for number, line in read_lines(path, encoding=encoding):
        cells, where = line.split("\t"), f"{path}, line {number}"
        if len(cells) < 3:
            raise InputError(f"{where}: expected two sentences and their alignments, with tabs between them")
        first, second, aligned = (
            unquoted(cells[index]).split() for index in ((1, 3, 7) if len(cells) > 7 else (0, 1, 2))
        )
        if "align" in "".join(aligned).lower():  # a header
            continue
        if not all(0 < len(words) <= MOST_WORDS for words in (first, second)):
            raise InputError(f"{where}: a sentence has 1 to {MOST_WORDS:,} words")
        links = []
        for link in aligned:
            match = re.fullmatch(r"(\d{1,9})-(\d{1,9})", link)
            if not match or int(match[1]) >= len(first) or int(match[2]) >= len(second):
                raise InputError(
                    f"{where}: {link[:30]!r} is no alignment i-j, from 0, of {len(first)} and {len(second)} words"
                )
            links.append((int(match[1]), int(match[2])))
        yield Pair((first, second), list(dict.fromkeys(links)))


def _kinds(pair: Pair) -> Tensor:
    """[4, words, words]. Words that are aligned, but not one to one, are of no kind."""
    first, second = (np.array([word.lower() for word in words], object) for words in pair.sentences)
    is_same = torch.from_numpy(first[:, None] == second)
    is_aligned, is_unaligned = torch.zeros_like(is_same), torch.ones_like(is_same)
    for link in pair.links:
        is_unaligned[link] = False
    for link in pair.one_to_one:
        is_aligned[link] = True
    return torch.stack([a & b for a in (is_same, ~is_same) for b in (is_aligned, is_unaligned)])


def _senses_of_aligned_words(
    model: SenseModel, pairs: Sequence[Pair], texts: Sequence[Sequence[Word]]
) -> Iterator[tuple[int, tuple[int, int]]]:
    """Wherever both are forms of one word that has several senses: its id, and the sense of each."""
    queries: list[Query] = []
    for pair, *both in zip(pairs, texts[::2], texts[1::2], strict=True):
        sides = [_places(model, forms, words) for forms, words in zip(pair.sentences, both, strict=True)]
        for i, j in pair.one_to_one:
            first, second = sides[0][i], sides[1][j]
            if (word := model.entry(first.names)) == model.entry(second.names) and model.n_senses(word) > 1:
                queries += make_query(model, first), make_query(model, second)
    chosen = [int(p.argmax()) for p in probabilities_of_targets(model, queries, "prediction")]
    return zip((query.target for query in queries[::2]), zip(chosen[::2], chosen[1::2], strict=True), strict=True)


def _places(model: SenseModel, forms: Sequence[str], words: Sequence[Word]) -> list[Place]:
    (tokens, starts), stream = flatten(words), model.stream
    return [
        Place(tokens, start, stream.names(form, word), 1 + len(word.suffixes) * stream.has_pieces)
        for form, word, start in zip(forms, words, starts, strict=True)
    ]


def _agreement(senses: dict[int, list[tuple[int, int]]]) -> dict[str, float]:
    """By chance is between one alignment's first occurrence and the second of the same word's other alignments."""
    same, by_chance = [], []
    for aligned in senses.values():
        seconds = Counter(second for _, second in aligned)
        same += [first == second for first, second in aligned]
        if len(aligned) > 1:
            by_chance += [(seconds[first] - (first == second)) / (len(aligned) - 1) for first, second in aligned]
    means = (sum(values) / len(values) if values else float("nan") for values in (same, by_chance))
    return {"aligned_with_senses": len(same), **dict(zip(("same_sense", "same_sense_by_chance"), means, strict=True))}
