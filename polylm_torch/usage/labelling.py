"""Give each occurrence in a stream of excerpts its sense."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from polylm_torch.corpus.sampling import Passage
from polylm_torch.induction.from_text import Induced
from polylm_torch.induction.vectors import queries_of, read_vectors
from polylm_torch.inference.queries import sense_choices
from polylm_torch.sense_model import SenseModel
from polylm_torch.usage.results import SURE_FROM, Occurrence
from polylm_torch.usage.sources import Excerpt

_EXCERPTS_AT_ONCE = 512


class Labelled(NamedTuple):
    excerpt: Excerpt
    occurrence: Occurrence
    vector: Tensor  # NaN where it says nothing about the word


class Labeller:
    def __init__(self, model: SenseModel, induced: Induced | None) -> None:
        """What was read to induce senses is not read again."""
        self._model = model
        self._stored = induced.vectors if induced else np.empty(0)
        places = ((text, start) for text, found in (induced.passages if induced else ()) for _, start, _ in found)
        self._stored_rows = {place: row for row, place in enumerate(places)}

    def label(self, excerpts: Iterable[Excerpt]) -> Iterator[list[Labelled]]:
        excerpts = iter(excerpts)
        while some := list(islice(excerpts, _EXCERPTS_AT_ONCE)):
            vectors = self._vectors([excerpt.passage for excerpt in some])
            mentions = [(excerpt, mention) for excerpt in some for mention in excerpt.passage.mentions]
            sureness, senses = self._probabilities([mention.word for _, mention in mentions], vectors).max(1)
            labelled = []
            for index, (excerpt, (word, start, end)) in enumerate(mentions):
                text, p, vector = excerpt.passage.text, round(float(sureness[index]), 4), vectors[index]
                is_unsure = p < SURE_FROM or (p < 1 and bool(vector[0].isnan()))
                sense = int(senses[index]) + 1
                place = text[start:end], text, start, end, excerpt.file, excerpt.line, excerpt.id
                labelled.append(Labelled(excerpt, Occurrence(word, excerpt.group, sense, p, is_unsure, *place), vector))
            yield labelled

    def _vectors(self, passages: list[Passage]) -> Tensor:
        rows = torch.tensor([self._stored_rows.get((text, x.start), -1) for text, found in passages for x in found])
        new = (
            Passage(text, [x for x in found if (text, x.start) not in self._stored_rows]) for text, found in passages
        )
        queries = [query for passage in new if passage.mentions for query in queries_of(self._model, passage)]
        vectors = torch.empty(len(rows), self._model.config.embedding_size, dtype=torch.float16)
        vectors[rows < 0] = read_vectors(self._model, queries)
        if (rows >= 0).any():
            vectors[rows >= 0] = torch.from_numpy(np.array(self._stored[rows[rows >= 0].tolist()]))
        return vectors

    def _probabilities(self, words: list[str], vectors: Tensor) -> Tensor:
        """[N, K]. With no vector, the senses' shares are all that is known."""
        model, tokens = self._model, self._model.vocabulary.encode(words)
        p = sense_choices(model, tokens, vectors)
        p = torch.where(p.isfinite(), p, model.network.mean_qp[tokens].float().cpu())
        p[[model.n_senses(word) == 1 for word in words]] = torch.eye(p.shape[1])[0]  # and not those of <UNK>
        return p
