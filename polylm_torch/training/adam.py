"""TensorFlow's Adam, with clipping by the global norm.

    variable -= rate sqrt(1 - beta2_power) / (1 - beta1_power) m / (sqrt(v) + 1e-8)

torch.optim.Adam adds epsilon after correcting v's bias, which makes its first steps differ. With its
own correction switched off and ours folded into the rate, its fused kernel computes the line above.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from polylm_torch.checkpoint.state import BETA1, BETA2, AdamState

EPSILON = 1e-8
_LATE_STEP = 1e7  # by which torch's bias correction is exactly 1


class TensorFlowAdam:
    def __init__(self, parameters: dict[str, Tensor], state: AdamState | None = None, beta2: float = BETA2) -> None:
        self.parameters = parameters
        self.beta2 = beta2
        self.state = state or AdamState({}, {}, BETA1, beta2)
        for moments in self.state.m, self.state.v:
            for name, parameter in parameters.items():
                moments[name] = moments[name].to(parameter.device) if name in moments else torch.zeros_like(parameter)

    @torch.no_grad()
    def step(self, rate: float, divisor: Tensor, skip: Tensor) -> None:
        """Apply the gradients divided by `divisor`, unless `skip`. Neither tensor is read by the host."""
        state, parameters = self.state, self.parameters
        adam(
            list(parameters.values()),
            [gradient(parameter) for parameter in parameters.values()],
            [state.m[name] for name in parameters],
            [state.v[name] for name in parameters],
            [],
            list(divisor.new_full([len(parameters)], _LATE_STEP)),
            fused=True,
            grad_scale=divisor,
            found_inf=skip.float(),
            amsgrad=False,
            beta1=BETA1,
            beta2=self.beta2,
            lr=rate * math.sqrt(1 - state.beta2_power) / (1 - state.beta1_power),
            weight_decay=0,
            eps=EPSILON,
            maximize=False,
        )

    def count_step(self) -> None:
        """Advance the powers, once a step is known to have been applied."""
        self.state.beta1_power = _float32_product(self.state.beta1_power, BETA1)
        self.state.beta2_power = _float32_product(self.state.beta2_power, self.beta2)


def gradient(parameter: Tensor) -> Tensor:
    assert parameter.grad is not None, "every parameter takes part in the loss"
    return parameter.grad


def global_norm(gradients: list[Tensor]) -> Tensor:
    # By rows first: one float32 sum over 40 million squares loses the small ones.
    rows = [torch.linalg.vector_norm(g, dim=-1) if g.dim() > 1 else g for g in gradients]
    return torch.cat(rows).square().sum().sqrt()


def _float32_product(a: float, b: float) -> float:
    """As TensorFlow multiplies: denormal results are flushed to 0."""
    product = float(np.float32(a * b))
    return product if product >= np.finfo(np.float32).tiny else 0.0
