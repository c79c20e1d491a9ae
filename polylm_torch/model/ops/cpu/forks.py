"""A forked child has none of its parent's OpenMP threads: PyTorch would wait for them for ever, and Numba would abort.

So a child computes in one thread, as the workers of PyTorch's own DataLoader do. The parent is left as it is.
"""

import os

import torch

_IMPORTED_BY = os.getpid()


def is_forked() -> bool:
    return os.getpid() != _IMPORTED_BY


if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
