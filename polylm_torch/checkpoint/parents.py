"""A slim folder that is made from a built-in model names that model, and leaves out its words."""

import json
import logging
from dataclasses import replace
from pathlib import Path

from polylm_torch.checkpoint import slim
from polylm_torch.checkpoint.folder_files import (
    ConfigFile,
    FolderSenses,
    read_descriptions,
    read_senses,
    text_checksum,
)
from polylm_torch.checkpoint.locate import (
    CONFIG_FILE,
    SHIPPED,
    VOCABULARY_FILE,
    shipped_folder,
)
from polylm_torch.checkpoint.state import (
    Base,
    Parent,
)
from polylm_torch.errors import InputError
from polylm_torch.text.streams.base import TokenStream

log = logging.getLogger(__name__)


def as_parent(folder: Path, config: ConfigFile) -> Parent | None:
    """If it is one of the package's own. No other folder is sure to be there when a model is opened again."""
    names = (name for name in SHIPPED if folder.resolve() == shipped_folder(name).resolve())
    return next((Parent(name, text_checksum(json.dumps(config.checksums))) for name in names), None)


def on_top_of(parent: Parent, own: FolderSenses, base: Base, stream: TokenStream, where: Path) -> FolderSenses:
    """A later release may have rebuilt the parent. The folder's own words owe nothing to it, and stay as they are."""
    if parent.name not in SHIPPED:
        raise InputError(f"{where} was made on top of {parent.name!r}, which this polylm-torch lacks; upgrade it")
    if sorted(own.added.words.tokens) != parent.own_words:
        raise InputError(f"{where / CONFIG_FILE} is malformed: its own_words are not those of {VOCABULARY_FILE}")
    folder = shipped_folder(parent.name)
    config, columns = read_descriptions(folder)
    if not config.base or config.base.checksums != base.checksums:
        log.warning("%s has another encoder now, so only the words of %s itself have senses", parent.name, where)
        return own
    if as_parent(folder, config) != replace(parent, own_words=[]):
        log.warning("%s has been rebuilt since %s was made, and other words have its new senses", parent.name, where)
    theirs = read_senses(folder, config, columns, stream)
    # Centres hold in their own space alone. Without them, senses are read from the embeddings.
    has_our_space = own.space and theirs.space and own.space.equals(theirs.space)
    centres = {word: x for word, x in theirs.centres.items() if has_our_space and word not in own.added.words.ids}
    return FolderSenses(slim.overlaid(theirs.added, own.added), own.space, centres | own.centres)
