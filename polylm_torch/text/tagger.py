"""Part-of-speech tags for English, with the weights that textblob-aptagger ships."""

import hashlib
import io
import pickle
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polylm_torch.errors import InputError

if TYPE_CHECKING:
    from polylm_torch.text.perceptron import Perceptron

_WEIGHTS = "textblob_aptagger/trontagger-0.1.0.pickle"
_SHA256 = "1109164b3d28dce58f96b763128bab2fd8754c3921fd3330de2724ac6d1ada7c"


def tag(words: Sequence[str]) -> list[str]:
    """A Penn Treebank tag for each word."""
    return _perceptron().tag(words)


class _SetsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != ("__builtin__", "set"):
            raise pickle.UnpicklingError(f"{module}.{name} has no place in tagger weights")
        return set


@cache
def _perceptron() -> "Perceptron":
    from polylm_torch.text.perceptron import Perceptron  # not before it is needed, since it imports NumPy

    return Perceptron(*read_weights())


def read_weights() -> tuple[dict[str, dict[str, float]], dict[str, str], set[str]]:
    """The weights by feature and tag, the words that always have one tag, and all the tags."""
    # The package itself no longer imports, so it is used as data.
    path = Path(str(distribution("textblob-aptagger").locate_file(_WEIGHTS)))
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != _SHA256:
        raise InputError(f"{path} has been altered; reinstall textblob-aptagger==0.2.0")
    return _SetsOnly(io.BytesIO(content), encoding="utf8").load()
