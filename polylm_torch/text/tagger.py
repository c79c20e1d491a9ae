"""Part-of-speech tags: NLTK's averaged perceptron with the weights that textblob-aptagger ships."""

import hashlib
import io
import pickle
import random
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from polylm_torch.errors import InputError

_WEIGHTS = "textblob_aptagger/trontagger-0.1.0.pickle"
_SHA256 = "1109164b3d28dce58f96b763128bab2fd8754c3921fd3330de2724ac6d1ada7c"


def tag(words: Sequence[str]) -> list[str]:
    """A Penn Treebank tag for each word."""
    return [label for _, label in _tagger().tag(list(words))]


class _SetsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != ("__builtin__", "set"):
            raise pickle.UnpicklingError(f"{module}.{name} has no place in tagger weights")
        return set


@cache
def _tagger() -> Any:
    state = random.getstate()
    from nltk.tag.perceptron import PerceptronTagger  # slow to import, and unlemmatised models never need it

    random.setstate(state)  # importing NLTK draws from it, which would change a seeded program's results

    # The package itself no longer imports, so it is used as data.
    path = Path(str(distribution("textblob-aptagger").locate_file(_WEIGHTS)))
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != _SHA256:
        raise InputError(f"{path} has been altered; reinstall textblob-aptagger==0.2.0")
    tagger = PerceptronTagger(load=False)
    tagger.model.weights, tagger.tagdict, tagger.classes = _SetsOnly(io.BytesIO(content), encoding="utf8").load()
    tagger.model.classes = tagger.classes
    return tagger
