"""Frequency bands along the tokens of a row, and the prism layer that is made of them (Tamkin et al. 2020).

Along a text, each dimension of a layer is a signal. The discrete cosine transform splits it into five bands, which
add up to it. The prism layer filters each fifth of the dimensions to one band.

| Band | `low` | `mid-low` | `mid` | `mid-high` | `high` |
| --- | --- | --- | --- | --- | --- |
| Coefficients, for 512 tokens | 0-1 | 2-8 | 9-33 | 34-129 | 130-511 |
| For 128 tokens | 0 | 1-2 | 3-8 | 9-32 | 33-127 |

The edges scale with the window's length, and each band keeps at least one coefficient while they last. The tokens
that start and end a row count, and padding does not.
"""

import math

import torch
from torch import Tensor

from polylm_torch.errors import InputError
from polylm_torch.model.contextualisers.base import Contextualiser, at_positions
from polylm_torch.model.dropout import Dropout

BANDS = ("low", "mid-low", "mid", "mid-high", "high")

_FULL_LENGTH, _FIRST_COEFFICIENTS = 512, (0, 2, 9, 34, 130)  # of each band, in a row of that length


def band_number(name: str) -> int:
    if name not in BANDS:
        raise InputError(f"the band is one of {', '.join(BANDS)}, not {name!r}")
    return BANDS.index(name)


def filtered(x: Tensor, lengths: Tensor, bands: Tensor | int) -> Tensor:
    """x [B, L, D] with only one band left in each dimension: the same in all, or `bands` [D]. Padding becomes 0."""
    basis = _cosines(lengths, x.shape[1]).to(torch.promote_types(x.dtype, torch.float32))
    is_kept = _bands_of_coefficients(lengths, x.shape[1])[..., None] == bands
    return (basis.mT @ (basis @ x.to(basis.dtype) * is_kept)).to(x.dtype)


def through_prism(
    encoder: Contextualiser, x: Tensor, lengths: Tensor, dropout: Dropout, positions: Tensor | None
) -> list[Tensor]:
    """The encoder's stages, with each fifth of the last one's dimensions filtered to a band of its own."""
    *stages, last = encoder(x, lengths, dropout, None)
    D = last.shape[-1]
    bands = torch.arange(D, device=x.device) * len(BANDS) // D
    return [*stages, at_positions(filtered(last, lengths, bands), positions)]


def _cosines(lengths: Tensor, L: int) -> Tensor:
    """[B, coefficients, tokens]: the orthonormal DCT-II of each row's own length, and 0 beyond it."""
    t, n = torch.arange(L, device=lengths.device), lengths[:, None, None]
    k = t[:, None]
    quarter_turns = k * (2 * t + 1) % (4 * n) / n  # whole turns are dropped first, which keeps the angle exact
    return (quarter_turns * (math.pi / 2)).cos() * ((1 + (k > 0)) / n).sqrt() * ((k < n) & (t < n))


def _bands_of_coefficients(lengths: Tensor, L: int) -> Tensor:
    """[B, L]. The edges scale with a row's length, but leave each band a coefficient."""
    k = torch.arange(L, device=lengths.device)
    has_begun = [
        (k * _FULL_LENGTH >= first * lengths[:, None]) & (k >= band) for band, first in enumerate(_FIRST_COEFFICIENTS)
    ]
    return torch.stack(has_begun).sum(0) - 1
