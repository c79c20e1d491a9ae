"""The token streams that a model can read, by the name that it saves and that `--token_stream` takes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from polylm_torch.errors import InputError, require_choice
from polylm_torch.text.languages import checked_language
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


def new_stream(name: str, language: str | None) -> TokenStream:
    """For a new corpus, which need not repeat the original's mistakes."""
    require_choice("token_stream", name, STREAMS)
    stream = STREAMS[name](checked_language(language) if language else "en")
    return replace(stream, correct=True) if isinstance(stream, LemmaStream) else stream


def saved_stream(saved: Mapping[str, Any], path: Path) -> TokenStream:
    """From its name and fields."""
    name = str(saved.get("name"))
    if name not in STREAMS:
        raise InputError(f"{path} names the token stream {name!r}, and this polylm-torch has {', '.join(STREAMS)}")
    try:
        return msgspec.convert(saved, STREAMS[name])
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is malformed: {error}") from error
