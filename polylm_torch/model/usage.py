"""How many of its senses a model uses, judged from the running means of qp."""

from typing import NamedTuple

from polylm_torch.model.polylm import PolyLM

IN_USE = 0.05  # the share of a word's occurrences from which a sense counts
COLLAPSED_BELOW = 1.2  # senses in use for each word
COLLAPSED = (
    "The senses have collapsed: nearly every word uses just one. The paper's recipe needs millions of steps "
    "to keep them apart; on a smaller budget, train with --preset quick."
)


class SenseUsage(NamedTuple):
    words: int  # that have several senses and have been targets
    in_use: float  # means over those words
    available: float

    @property
    def collapsed(self) -> bool:
        return self.words > 0 and self.in_use < COLLAPSED_BELOW

    def __str__(self) -> str:
        if not self.words:
            return "no word with several senses has been a target"
        return f"{self.in_use:.2f} of {self.available:.2f} a word, over {self.words:,} words with several"


def sense_usage(model: PolyLM) -> SenseUsage:
    used = model.sense_rows > 0
    available = used.sum(1)
    # A mean that is still uniform has seen nothing. Some folders hold it rounded to float16.
    uniform = used / available[:, None]
    seen = ((model.mean_qp != uniform) & (model.mean_qp != uniform.half())).any(1) & (available > 1)
    in_use = (model.mean_qp[seen] >= IN_USE).sum(1)
    words = int(seen.sum())
    return SenseUsage(words, int(in_use.sum()) / max(1, words), int(available[seen].sum()) / max(1, words))
