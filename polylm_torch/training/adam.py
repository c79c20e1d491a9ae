"""TensorFlow's Adam, with clipping by the global norm.

    variable -= rate sqrt(1 - beta2_power) / (1 - beta1_power) m / (sqrt(v) + 1e-8)

torch.optim.Adam adds epsilon after correcting v's bias, which makes its first steps differ. With its
own correction switched off and ours folded into the rate, its fused kernel computes the line above.
"""

import math
from collections.abc import Collection
from functools import cache

import numpy as np
import torch
from torch import Tensor

from polylm_torch.checkpoint.state import BETA1, BETA2, AdamState
from polylm_torch.model import ops

EPSILON = 1e-8
_LATE_STEP = 1e7  # by which torch's bias correction is exactly 1

Group = list[tuple[Tensor, Tensor, Tensor]]  # parameters, each with its m and v


class TensorFlowAdam:
    def __init__(
        self,
        parameters: dict[str, Tensor],
        state: AdamState | None = None,
        beta2: float = BETA2,
        leaving: Collection[str] = (),
    ) -> None:
        """It has moments for all the parameters, but does not step those named in `leaving`."""
        state = state or AdamState({}, {}, BETA1, beta2)
        self.beta2 = beta2
        self.powers = (state.beta1_power, state.beta2_power)
        self.m, self.v = (
            {
                name: saved[name].to(x.device, copy=True) if saved else torch.zeros_like(x)
                for name, x in parameters.items()
            }
            for saved in (state.m, state.v)
        )
        self._group = [(x, self.m[name], self.v[name]) for name, x in parameters.items() if name not in leaving]

    @torch.no_grad()
    def step(self, rate: float, divisor: Tensor, skip: Tensor) -> None:
        """Apply the gradients divided by `divisor`, unless `skip`. The host reads neither, so no GPU is waited for."""
        update = _fused_update if not ops.PLAIN_ONLY and _has_fused_kernel(divisor.device) else _plain_update
        beta1_power, beta2_power = self.powers
        update(self._group, rate * math.sqrt(1 - beta2_power) / (1 - beta1_power), self.beta2, divisor, skip)

    def count_step(self) -> None:
        """Called after each step. If that turns out to have been skipped, `powers` are put back."""
        self.powers = _float32_product(self.powers[0], BETA1), _float32_product(self.powers[1], self.beta2)

    def snapshot(self, copy: bool = True) -> AdamState:
        """The state, on the CPU."""
        m, v = ({name: x.to("cpu", copy=copy) for name, x in moments.items()} for moments in (self.m, self.v))
        return AdamState(m, v, *self.powers)


def _plain_update(group: Group, rate: float, beta2: float, divisor: Tensor, skip: Tensor) -> None:
    for parameter, m, v in group:
        g = gradient(parameter) / divisor
        m.copy_(torch.where(skip, m, m.lerp(g, 1 - BETA1)))
        v.copy_(torch.where(skip, v, beta2 * v + (1 - beta2) * g * g))
        parameter.sub_(torch.where(skip, 0, rate * m / (v.sqrt() + EPSILON)))


def _fused_update(group: Group, rate: float, beta2: float, divisor: Tensor, skip: Tensor) -> None:
    from torch.optim.adam import adam

    parameters, m, v = map(list, zip(*group, strict=True))
    adam(
        parameters,
        [gradient(parameter) for parameter in parameters],
        m,
        v,
        [],
        list(divisor.new_full([len(parameters)], _LATE_STEP)),
        fused=True,
        grad_scale=divisor,
        found_inf=skip.float(),
        amsgrad=False,
        beta1=BETA1,
        beta2=beta2,
        lr=rate,
        weight_decay=0,
        eps=EPSILON,
        maximize=False,
    )


@cache
def _has_fused_kernel(device: torch.device) -> bool:
    """Its arguments are undocumented, so it must show once that it computes the formula."""
    results = []
    for update in _plain_update, _fused_update:
        parameter, m, v = torch.ones(3, 4, device=device).unbind()
        parameter.grad = torch.full_like(parameter, 3)
        try:
            for skip in False, True:
                update([(parameter, m, v)], 0.1, BETA2, parameter.new_tensor(2), torch.tensor(skip, device=device))
        except AttributeError, ImportError, RuntimeError, TypeError:
            return False
        results.append(torch.stack([parameter, m, v]))
    return torch.allclose(results[0], results[1])


def gradient(parameter: Tensor) -> Tensor:
    assert parameter.grad is not None, "every parameter takes part in the loss"
    return parameter.grad


def global_norm(gradients: list[Tensor]) -> Tensor:
    # By rows first: one float32 sum over 40 million squares loses the small ones.
    rows = [torch.linalg.vector_norm(g, dim=-1).flatten() if g.dim() > 1 else g.flatten() for g in gradients]
    return torch.cat(rows).square().sum().sqrt()


def _float32_product(a: float, b: float) -> float:
    """As TensorFlow multiplies: denormal results are flushed to 0."""
    product = float(np.float32(a * b))
    return product if product >= np.finfo(np.float32).tiny else 0.0
