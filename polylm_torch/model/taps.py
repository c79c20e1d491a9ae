"""Read the encoders' inner values without changing the forward pass."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from torch import Tensor, nn


@contextmanager
def tap(encoder: nn.Module) -> Iterator[list[dict[str, Tensor]]]:
    """Yield a list that gains a dict (`input`, `embeddings`, `layer_0`, ...) at each call of the encoder."""
    calls: list[dict[str, Tensor]] = []

    def begin(_module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        calls.append({"input": inputs[0].detach()})

    def keep(name: str, _module: nn.Module, _inputs: tuple[Tensor, ...], output: Tensor) -> None:
        calls[-1][name] = output.detach()

    stages = {"embeddings": encoder.get_submodule("embeddings")}
    stages.update(encoder.get_submodule("encoder").named_children())
    with ExitStack() as hooks:
        hooks.enter_context(encoder.register_forward_pre_hook(begin))
        for name, stage in stages.items():
            hooks.enter_context(stage.register_forward_hook(partial(keep, name)))
        yield calls
