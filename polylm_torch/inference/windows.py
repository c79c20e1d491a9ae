"""Which of a text's tokens the model reads around a word."""

import math
from collections.abc import Sequence

from polylm_torch.inference.passes import Query, Reading
from polylm_torch.sense_model import SenseModel

# The share of a window whose words all get that same window, where passes are shared.
_VISIBLE_MIDDLE = 0.5
_PASSAGE_MIDDLE = 0.65
_MASKED_MIDDLE = 0.75


def window(n_tokens: int, focus: int, max_seq_len: int) -> slice:
    """The tokens around `focus` that fit between <S> and </S>. What one side cannot use, the other gets."""
    room = max_seq_len - 2
    start = max(0, min(focus - room // 2, n_tokens - room))
    return slice(start, min(n_tokens, start + room))


def window_around(
    model: SenseModel, ids: Sequence[int], slot: range, read_at: Sequence[int], reading: Reading, passage: range | None
) -> Query:
    """The query about a slot of a text. It depends on the slot alone, and not on which others are asked about.

    `passage` has the tokens of the slot's passage, if the text has others too.
    """
    length = model.config.max_seq_len
    if model.reads_visible and passage:
        kept = _passage_window(len(ids), slot.start, min(length, reading.visible_window), passage)
    elif model.reads_visible:
        kept = _shared_window(len(ids), slot.start, min(length, reading.visible_window), _VISIBLE_MIDDLE)
    elif reading.tokens_a_mask:
        kept = _shared_window(len(ids), slot.start, length, _MASKED_MIDDLE)
    else:
        kept = window(len(ids), slot.start, length)
    own_slot = range(slot.start - kept.start, min(slot.stop, kept.stop) - kept.start)
    return Query(tuple(ids[kept]), own_slot, tuple(index - kept.start for index in read_at if index < kept.stop))


def _passage_window(n_tokens: int, focus: int, max_seq_len: int, passage: range) -> slice:
    """A passage is cut into equal parts that fit the middle of a window, and the words of a part share that window."""
    n_parts = math.ceil(len(passage) / (_PASSAGE_MIDDLE * (max_seq_len - 2)))
    part = (focus - passage.start) * n_parts // len(passage)
    return window(n_tokens, passage.start + int((part + 0.5) * len(passage) / n_parts), max_seq_len)


def _shared_window(n_tokens: int, focus: int, max_seq_len: int, middle: float) -> slice:
    step = max(1, int((max_seq_len - 2) * middle))
    return window(n_tokens, focus // step * step + step // 2, max_seq_len)
