"""How alike the words of two paraphrases are, in each layer (Burdick et al.)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.analysis.probes import ProbeOptions, ProbeResult
from polylm_torch.analysis.probes.word_vectors import all_word_vectors, layer_names
from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.corpus.tables import split_cells
from polylm_torch.errors import InputError
from polylm_torch.files import read_lines
from polylm_torch.occurrences.locating import occurrence_at
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.vectors import sense_probabilities
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.tokeniser import map_tokens

KINDS = ("same, aligned", "same, unaligned", "different, aligned", "different, unaligned")
MOST_WORDS = 2000  # of a sentence

_PAIRS_AT_ONCE = 200


class Paraphrase(NamedTuple):
    sentences: tuple[list[str], list[str]]
    links: list[tuple[int, int]]  # a word of the first, and one of the second

    @property
    def one_to_one(self) -> list[tuple[int, int]]:
        first, second = (Counter(link[side] for link in self.links) for side in (0, 1))
        return [(i, j) for i, j in self.links if first[i] == second[j] == 1]


def probe_paraphrases(model: SenseModel, data: Path, options: ProbeOptions) -> ProbeResult:
    pairs = list(read_pairs(data, options.encoding))
    layers = layer_names(model)
    if not pairs:
        raise InputError(f"{data} holds no pairs")
    totals = torch.zeros(len(layers), len(KINDS), dtype=torch.float64)
    counts = torch.zeros(len(KINDS))
    senses: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        some = pairs[start : start + _PAIRS_AT_ONCE]
        paragraphs = [Paragraph.of_words(map_tokens(words), model.stream) for pair in some for words in pair.sentences]
        texts = [paragraph.sentence.analysed() for paragraph in paragraphs if paragraph.sentence]
        vectors = all_word_vectors(model, texts).split(list(map(len, texts)))
        for pair, *both in zip(some, vectors[::2], vectors[1::2], strict=True):
            first, second = (F.normalize(x.float(), dim=-1).transpose(0, 1) for x in both)
            is_kind = _kinds(pair).flatten(1).float()
            totals += (first @ second.mT).flatten(1) @ is_kind.T
            counts += is_kind.sum(1)
        for word, both_senses in _senses_of_aligned_words(model, some, paragraphs):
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
    return ProbeResult("mean cosine", "layer", scores, baseline, False, [remark], facts)


def read_pairs(path: Path, encoding: str | None) -> Iterator[Paraphrase]:
    """MultiMWA's columns, or just the three that are read."""
    for number, line in read_lines(path, encoding=encoding):
        cells = split_cells(line, "\t")
        where = f"{path}, line {number}"
        if len(cells) < 3:
            raise InputError(f"{where}: expected two sentences and their alignments, with tabs between them")
        columns = (1, 3, 7) if len(cells) > 7 else (0, 1, 2)
        first, second, aligned = (cells[column].split() for column in columns)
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
        yield Paraphrase((first, second), list(dict.fromkeys(links)))


def _kinds(pair: Paraphrase) -> Tensor:
    """[4, words, words]. Words that are aligned, but not one to one, are of no kind."""
    first, second = (np.array([word.lower() for word in words], object) for words in pair.sentences)
    is_same = torch.from_numpy(first[:, None] == second)
    is_aligned = torch.zeros_like(is_same)
    is_unaligned = torch.ones_like(is_same)
    for link in pair.links:
        is_unaligned[link] = False
    for link in pair.one_to_one:
        is_aligned[link] = True
    return torch.stack([a & b for a in (is_same, ~is_same) for b in (is_aligned, is_unaligned)])


def _senses_of_aligned_words(
    model: SenseModel, pairs: Sequence[Paraphrase], paragraphs: Sequence[Paragraph]
) -> Iterator[tuple[str, tuple[int, int]]]:
    """Wherever both are forms of one word that has several senses: that word, and the sense of each."""

    def word_at(paragraph: Paragraph, number: int) -> Occurrence:
        assert paragraph.sentence
        _, start, end = paragraph.sentence.words[number]
        return occurrence_at(model, paragraph, start, end)

    firsts = []
    seconds = []
    for pair, one, other in zip(pairs, paragraphs[::2], paragraphs[1::2], strict=True):
        for i, j in pair.one_to_one:
            first = word_at(one, i)
            second = word_at(other, j)
            if first.entry == second.entry and model.n_senses(first.entry.name) > 1:
                firsts.append(first)
                seconds.append(second)
    answers = zip(firsts, sense_probabilities(model, firsts), sense_probabilities(model, seconds), strict=True)
    return ((first.entry.name, (int(p.argmax()), int(q.argmax()))) for first, p, q in answers)


def _agreement(senses: dict[str, list[tuple[int, int]]]) -> dict[str, float]:
    """By chance is between one alignment's first occurrence and the second of the same word's other alignments."""
    same = []
    by_chance = []
    for aligned in senses.values():
        seconds = Counter(second for _, second in aligned)
        same += [first == second for first, second in aligned]
        if len(aligned) > 1:
            by_chance += [(seconds[first] - (first == second)) / (len(aligned) - 1) for first, second in aligned]
    return {
        "aligned_with_senses": len(same),
        "same_sense": fmean(same) if same else np.nan,
        "same_sense_by_chance": fmean(by_chance) if by_chance else np.nan,
    }
