"""Pickling and copying, which process pools and `datasets.map` do to a model."""

from functools import cached_property
from typing import Any


class WithoutCaches:
    """Cached properties are left out. Some cannot be pickled, and all would make an object's hash change with use."""

    def __getstate__(self) -> dict[str, Any]:
        kind = type(self)
        return {name: x for name, x in vars(self).items() if not isinstance(getattr(kind, name, None), cached_property)}
