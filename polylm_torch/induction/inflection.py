"""The directions in which a word's vector moves with its inflection. Left in, they would pass for senses.

Meaning vectors have no need of this. For a model that masks, it is worth four points of AVG on SemCor.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from polylm_torch.induction.examples import Passage
from polylm_torch.occurrences.entries import Entry, entries_for
from polylm_torch.occurrences.lemmas import likeliest_lemma
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.words import WORD

N_DIRECTIONS = 6
N_LEMMAS = 150  # are enough to show the directions
LEAST_OF_A_FORM = 5

_OF_AN_EXTRA_WORD = 100
_PASSAGES_FOR_EXTRA_WORDS = 4000


def with_extra_words(model: SenseModel, passages: Sequence[Passage], wanted: set[str]) -> list[Passage]:
    """A few words cannot show what inflection is. Others in the same passages can, and need no pass of their own."""
    some = range(0, len(passages), 1 + len(passages) // _PASSAGES_FOR_EXTRA_WORDS)
    words = _inflected_words((passages[index][0].paragraph.text for index in some), model.stream.language)
    lexicon = Lexicon([entry for entry in entries_for(words, model) if entry.name not in wanted], model)
    counts: Counter[Entry] = Counter()
    fuller = list(passages)
    for index in some:
        first = passages[index][0]
        found = [x for x in lexicon.find(first.paragraph) if x.passage == first.passage]
        # Not in names, nor where a sentence opens.
        extra = [x for x in found if counts[x.entry] < _OF_AN_EXTRA_WORD and x.form[0] == x.entry.lemma[0]]
        counts.update(occurrence.entry for occurrence in extra)
        fuller[index] = passages[index] + extra
    return fuller


def _inflected_words(texts: Iterable[str], language: str) -> list[str]:
    """The lemmas that the texts show best in several forms."""
    counts = defaultdict(list)
    for form, count in Counter(form for text in texts for form in WORD.findall(text)).items():
        lemma = likeliest_lemma(form, language)
        if count >= LEAST_OF_A_FORM and len(lemma) > 3 and form[0].islower() == lemma[0].islower():
            counts[lemma].append(count)
    second_form = Counter({lemma: sorted(of_forms)[-2] for lemma, of_forms in counts.items() if len(of_forms) > 1})
    return [lemma for lemma, _ in second_form.most_common(N_LEMMAS)]


def form_differences(vectors: Tensor, forms: Sequence[str]) -> Tensor:
    """[F, D]: the mean vector of each of one lemma's forms, less the mean of those means. It is empty for one form."""
    forms = [form.lower() for form in forms]
    common = [form for form, count in Counter(forms).items() if count >= LEAST_OF_A_FORM]
    if len(common) < 2:
        return vectors[:0]
    rows = {form: [row for row, other in enumerate(forms) if other == form] for form in common}
    means = torch.stack([vectors[of_form].mean(0) for of_form in rows.values()])
    return means - means.mean(0)


def main_directions(differences: Tensor) -> Tensor:
    """[k, D], orthonormal."""
    variances, axes = torch.linalg.eigh((differences.T @ differences).double())
    is_real = variances[-N_DIRECTIONS:] > 1e-4 * variances[-1]
    return axes[:, -N_DIRECTIONS:][:, is_real].T.float()


def without(directions: Tensor, vectors: Tensor) -> Tensor:
    return vectors - vectors @ directions.T @ directions
