"""The paragraphs of users' raw text."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from polylm_torch.corpus.counting import pieces
from polylm_torch.errors import InputError
from polylm_torch.files import read_lines

_DOCUMENT_TAG = re.compile(r"\s*(<doc [^\n]*>|</doc>)\s*")
_WIKITEXT_JOIN = re.compile(r" @([-.,])@ ")


def read_paragraphs(sources: Sequence[Path], pretokenized: bool = False) -> Iterator[str]:
    """A source that is no file is refused at once, and not when its turn comes."""
    for source in sources:
        if not source.exists() or source.is_dir():
            raise InputError(f"{source} is not a file")
    return chain.from_iterable(_paragraphs(source, pretokenized) for source in sources)


def _paragraphs(source: Path, pretokenized: bool) -> Iterator[str]:
    for number, line in read_lines(source):
        if pretokenized:
            yield from pieces(line)
        elif line.startswith('{"id": '):  # WikiExtractor's --json
            try:
                paragraphs = json.loads(line)["text"].splitlines()
            except (ValueError, KeyError, AttributeError) as error:
                raise InputError(f"{source}, line {number}: not a JSON record with a 'text'") from error
            yield from chain.from_iterable(map(pieces, paragraphs))
        elif not _DOCUMENT_TAG.fullmatch(line):
            line = line.strip()
            if line.startswith("= ") and line.endswith(" ="):  # a WikiText heading
                line = line.strip("= ")
            yield from pieces(_WIKITEXT_JOIN.sub(r"\1", line))
