"""The token streams that a model can read, by the name that it saves and that `--token_stream` takes."""

from collections.abc import Mapping

from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.streams.lemmas import LemmaStream
from polylm_torch.text.streams.plain import PlainStream

STREAMS: dict[str, type[TokenStream]] = {
    "plain": PlainStream,
    "lemmas": LemmaStream,
}


def recognise(counts: Mapping[str, int]) -> TokenStream:
    """The stream of a prepared corpus or of an original vocabulary, neither of which says it."""
    streams = (kind() for kind in STREAMS.values())
    return next((stream for stream in streams if stream.shows_in(counts)), PlainStream())
