"""`polylm prepare`. It imports torch only for a model that the corpus is to be like."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.api.checks import PathName, as_path
from polylm_torch.api.outputs import guarding
from polylm_torch.corpus import CORPUS_FILE
from polylm_torch.corpus import prepare as preparing
from polylm_torch.corpus.documents import Reader, Texts
from polylm_torch.errors import require_choice, require_whole
from polylm_torch.text.languages import language_code
from polylm_torch.text.streams import STREAMS
from polylm_torch.writing import require_empty

if TYPE_CHECKING:
    from polylm_torch.api.opening import ModelLike

log = logging.getLogger(__name__)


def prepare(
    text: Texts,
    out: PathName,
    *,
    like: ModelLike | None = None,
    language: str | None = None,
    token_stream: str | None = None,
    pretokenized: bool = False,
    max_seq_len: int | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    workers: int = 1,
) -> Path:
    """`polylm prepare`: turn raw text into a corpus and a vocabulary.

    Args:
        text: Paths of raw text, or the texts themselves.
        out: A new folder.
        like: A model, or its name or path, whose token stream is to be written.
        language: The text's ISO 639 code. `en` insists that it is English.
        token_stream: `lemmas`, the default for raw text, or `plain`.
        pretokenized: Take the tokens between spaces as they are.
        max_seq_len: The length that examples must fit. By default 128, or that of `like`.
        text_format: One of those in docs/text.md, such as `wrapped`. By default it is recognised in each file.
        text_field: The column of a table that holds the text.
        workers: Processes, or 0 for one a core. A script that asks for more than 1 needs `if __name__ == "__main__"`.

    Returns:
        The path of the corpus.

    Raises:
        InputError: If an option is wrong, the text cannot be read or is in another language, or `out` is not empty.
    """
    require_choice("token_stream", token_stream, (*STREAMS, None))
    require_whole("workers", workers)
    if max_seq_len is not None:
        require_whole("max_seq_len", max_seq_len, least=4)
    language = None if language is None else language_code(language)
    reader = Reader([], text_format, text_field, pretokenized, language).reading(text)
    reader.files()
    folder = as_path(out, "out")
    require_empty(folder)
    with guarding(folders=[folder]):
        model = None
        if like is not None:
            from polylm_torch.api.opening import checkpoint_of

            model = checkpoint_of(like).model
        preparer = preparing.choose_preparer(model, token_stream, language, pretokenized, max_seq_len)
        counts = preparing.prepare(reader, folder, preparer, workers)
    log.info("%s", f"{counts.total():,} tokens, {len(counts):,} of them distinct")
    return folder / CORPUS_FILE
