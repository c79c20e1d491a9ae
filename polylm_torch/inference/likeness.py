"""How alike meaning vectors are when their senses are the same.

| Likeness from which two clusters are one sense | Coarse | Fine | Chosen on |
| --- | --- | --- | --- |
| English | 0.67 | 0.80 | Coarse: DWUG EN, and 19 words with one meaning. Fine: SemCor. |
| Other languages | 0.80 | 0.87 | RUSSE's three training sets, and NorDiaChange |

The mean cosine within a sense gives the default of `find`, and the likeness below which an occurrence has none of a
word's senses. That was chosen on SemCor, for about 4% of false alarms.

| Model | Cosine within a sense | `find` from | Measured on |
| --- | --- | --- | --- |
| English, with a map | 0.52 | 0.45 | SemCor |
| Another language, with a map | 0.54 | 0.47 | RUSSE's active-rutenten |
| An encoder with no map | 0.38 | 0.29 | SemCor, with bert-base |
| A model that masks | 0.35 | 0.25 | SemCor, with wiki-mini |
"""

from typing import NamedTuple

from torch import Tensor

from polylm_torch.sense_model import SenseModel

# Both are shares of the usual distance between two occurrences of one sense, by which a third may be farther off:
_PROBABLY_THE_SAME = 0.15
_STILL_IN_REACH = 0.26


class Likeness(NamedTuple):
    """Cosines."""

    coarse: float  # between two clusters' centres, from which they are one sense
    fine: float
    same_sense: float  # the mean between two occurrences of one

    @property
    def cut_off(self) -> float:
        """The mean likeness to some examples, from which an occurrence probably has their sense."""
        return self.same_sense - _PROBABLY_THE_SAME * (1 - self.same_sense)

    def reach(self, means: Tensor, sizes: Tensor) -> Tensor:
        """[k]: the mean likeness to a sense's occurrences below which another is none of them.

        A loose sense reaches farther. A tight one reaches no less far, since its examples may be alike by chance.
        """
        sum_of_likenesses = sizes * means.square().sum(1) - 1  # of one occurrence, to the others
        own = (sum_of_likenesses + 2 * self.same_sense) / (sizes - 1 + 2)  # as if two more were usual
        within = own.clamp(max=self.same_sense)
        return within - _STILL_IN_REACH * (1 - within) * (1 + 1 / sizes).sqrt()


_IN_ENGLISH = Likeness(coarse=0.67, fine=0.8, same_sense=0.52)
# The space is centred on English, so all vectors of another language share a direction.
_IN_OTHER_LANGUAGES = Likeness(coarse=0.8, fine=0.87, same_sense=0.54)
# Within a sense, for other kinds of model:
_WITHOUT_A_MAP = 0.38
_MASKED = 0.35


def likeness_for(model: SenseModel) -> Likeness:
    is_english = model.stream.language == "en"
    if model.has_map and model.reads_visible:
        return _IN_ENGLISH if is_english else _IN_OTHER_LANGUAGES
    same_sense = _WITHOUT_A_MAP if model.reads_visible else _MASKED
    return Likeness(0.67, 0.75, same_sense) if is_english else _IN_OTHER_LANGUAGES._replace(same_sense=same_sense)
