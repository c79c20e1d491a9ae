"""The words that keep a sense company, by logDice (Rychlý 2008).

A collocate is a content word within five words of the sense, in its passage, seen there at least three times. Forms
are counted apart, whatever their capitals. Its logDice is 14 + log2(2 meetings / (occurrences of the sense +
occurrences of the collocate)), over all the groups. Meetings are scaled up from the sample.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from polylm_torch.comparison.rows import UsageRow
from polylm_torch.text.content_words import content_words
from polylm_torch.text.forms import lemma_of
from polylm_torch.text.words import WORD

N_COLLOCATES = 10

_WINDOW = 5  # words on each side
_LEAST_TOGETHER = 3  # times


class Collocate(NamedTuple):
    word: str
    log_dice: float  # 14 if neither occurs without the other, and 1 less each time that their meetings halve
    times: int  # that it was seen beside the sense


def collocates(
    rows: Sequence[UsageRow], weights: Mapping[str, float], frequencies: Mapping[str, int], language: str
) -> list[Collocate]:
    """From a sample of a sense's occurrences. `weights` says, for each group, how many each of its rows stands for."""
    own_forms = {row.form.lower() for row in rows}
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    together: dict[str, float] = defaultdict(float)
    for row in rows:
        near = WORD.findall(row.text[: row.start])[-_WINDOW:] + WORD.findall(row.text[row.end :])[:_WINDOW]
        for form, spelling in {spelling.lower(): spelling for spelling in near}.items():
            spellings[form][spelling] += 1
            together[form] += weights[row.group]
    of_sense = sum(weights[row.group] for row in rows)
    found = {}
    for form, seen in spellings.items():
        if seen.total() >= _LEAST_TOGETHER and frequencies[form] and form not in own_forms:
            dice = 2 * min(together[form], frequencies[form]) / (of_sense + frequencies[form])
            found[form] = Collocate(seen.most_common(1)[0][0], round(14 + math.log2(dice), 2), seen.total())
    best_first = sorted(found, key=lambda form: (-found[form].log_dice, form))
    wanted = (form for form in best_first if _is_content_word(form, language))
    return [found[form] for form in islice(wanted, N_COLLOCATES)]


def _is_content_word(form: str, language: str) -> bool:
    """Its lemma is asked about too, for forms such as `were`."""
    both = [form, lemma_of(form, language)]
    return list(content_words(both, language)) == both
