"""Softmax classifiers on single words' vectors. Their settings are fixed, so that no data set tunes them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_BATCH = 512
_EPOCHS = 5
_LEAST_STEPS = 300
_RATE = 3e-3
_MIX_RATE = 3e-2


class Examples(NamedTuple):
    vectors: Tensor  # [N, views, D]
    labels: Tensor  # [N]; -1 for one that training never saw


class ScalarMix(nn.Module):
    """ELMo's: g times the sum over layers of softmax(w)_j h_j."""

    def __init__(self, n_layers: int) -> None:
        super().__init__()
        self.w = nn.Parameter(torch.zeros(n_layers))
        self.g = nn.Parameter(torch.ones(()))

    def forward(self, layers: Tensor) -> Tensor:
        """From [..., layers, D] to [..., D]."""
        return self.g * self.w.softmax(0) @ layers

    def shares(self, layers: Sequence[str]) -> dict[str, float]:
        return dict(zip(layers, self.w.softmax(0).tolist(), strict=False))

    def describe(self, layers: Sequence[str]) -> str:
        ranked = sorted(((share, layer) for layer, share in self.shares(layers).items()), reverse=True)
        return f"The mix weighs most: {', '.join(f'{layer} ({share:.0%})' for share, layer in ranked[:3])}."


class Classifiers(nn.Module):
    """One for each view of a word, and with `mix` a last one for their learned mix. They train side by side."""

    def __init__(self, train: Examples, mix: bool) -> None:
        super().__init__()
        n_examples, n_views, D = train.vectors.shape
        sample = train.vectors[:: max(1, n_examples // 5000)].float()
        deviation, mean = torch.std_mean(sample, 0, correction=0)
        # Layers and bands differ much in size. The floor keeps a dimension that hardly varies from being blown up.
        self._mean = mean
        self._scale = 1 / (deviation + 0.01 * deviation.mean(1, keepdim=True) + 1e-6)
        self.mix = ScalarMix(n_views) if mix else None
        n_labels = int(train.labels.max()) + 1
        self.weight = nn.Parameter(torch.zeros(n_views + mix, D, n_labels))
        self.bias = nn.Parameter(train.labels.bincount().clamp(min=1).log().repeat(n_views + mix, 1, 1))

    def forward(self, vectors: Tensor) -> Tensor:
        """The scores [N, labels, classifiers]."""
        x = (vectors.float() - self._mean).mul_(self._scale)
        scores = [x.transpose(0, 1) @ self.weight[: x.shape[1]]]
        if self.mix:
            scores.append(self.mix(x) @ self.weight[-1:])
        return (torch.cat(scores) + self.bias).permute(1, 2, 0)

    @torch.enable_grad()
    def learn(self, train: Examples, seed: int) -> Classifiers:
        generator = torch.Generator().manual_seed(seed)
        n_steps = max(_LEAST_STEPS, _EPOCHS * len(train.labels) // _BATCH)
        of_mix = list(self.mix.parameters()) if self.mix else []
        groups: list[dict[str, Any]] = [{"params": [self.weight, self.bias]}, {"params": of_mix, "lr": _MIX_RATE}]
        optimiser = torch.optim.Adam(groups, _RATE)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, n_steps)
        for _ in range(n_steps):
            chosen = torch.randint(len(train.labels), [_BATCH], generator=generator)
            scores = self(train.vectors[chosen])
            optimiser.zero_grad()
            F.cross_entropy(scores, train.labels[chosen, None].expand(-1, scores.shape[2])).backward()
            optimiser.step()
            schedule.step()
        return self

    @torch.no_grad()
    def accuracies(self, examples: Examples) -> list[float]:
        answers = torch.cat([self(part).argmax(1) for part in examples.vectors.split(_BATCH)])
        return (answers == examples.labels[:, None]).double().mean(0).tolist()


def label_numbers(labels: list[str], known: Mapping[str, int]) -> Tensor:
    return torch.tensor([known.get(label, -1) for label in labels])
