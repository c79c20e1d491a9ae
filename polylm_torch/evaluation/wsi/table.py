"""A user's own sentences as a task of word sense induction."""

import logging
from collections.abc import Container
from pathlib import Path

from polylm_torch.corpus.usages import TableReader, TableRow
from polylm_torch.errors import InputError
from polylm_torch.evaluation.instances import Instance
from polylm_torch.evaluation.wsi.keys import Key
from polylm_torch.evaluation.wsi.semeval import Context, WsiData
from polylm_torch.tables import as_typed
from polylm_torch.text.characters import blanked, canonical
from polylm_torch.text.focus import words_touching
from polylm_torch.text.forms import english_lemma
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.words import SEGMENT_FIRST, UNSPACED

log = logging.getLogger(__name__)

_POS_LETTERS = {"noun": "n", "verb": "v", "adj": "j", "adv": "r"}
_REACH = 3000  # characters on each side of the focus, which is more than any model's window


def read_table(source: Path, stream: TokenStream, known: Container[str] = ()) -> WsiData:
    reader = TableReader(stream, known)
    contexts: dict[tuple[str, str], Context] = {}
    gold: Key = {}
    for row in reader.read(source):
        try:
            context = _context(row, 1 + len(contexts) + len(reader.skipped), stream)
            if contexts.setdefault((context.item, context.id), context) is not context:
                raise InputError(f"the id {context.id!r} is used twice")
            if "label" in row.cells:
                gold.setdefault(context.item, {})[context.id] = {canonical(as_typed(row.cells["label"])): 1.0}
        except InputError as error:
            reader.skipped.append(f"{row.where}: {error}")
    if not contexts:
        raise reader.nothing_read(source)
    if gold and (unlabelled := len(contexts) - sum(map(len, gold.values()))):
        log.warning("%s: %d rows have no label, and are answered but not scored", source, unlabelled)
    if not stream.has_pieces and any(UNSPACED.search(item) and item not in known for item, _ in contexts):
        log.warning("this model reads whole words, so %s", SEGMENT_FIRST)
    return WsiData(source.name, "2010", list(contexts.values()), gold or None, reader.skipped, reader.doubtful)


def _context(row: TableRow, count: int, stream: TokenStream) -> Context:
    text, (start, end), lemma = row.cells["sentence"], row.span, row.word
    offset = max(0, start - _REACH)
    sentence = stream.read(text[offset : end + _REACH], cuts=(start - offset, end - offset))
    focus = words_touching(sentence.words, start - offset, end - offset)
    if not focus:
        raise InputError(f"the span {(start, end)} holds no word")
    item = f"{lemma}.{_POS_LETTERS[row.pos]}" if row.pos else lemma
    pos = row.pos or next((x for x in _POS_LETTERS if english_lemma(text[start:end].lower(), x) == lemma), "noun")
    name = "_".join(as_typed(blanked(row.cells.get("id", f"{item}.{count}"))).split())  # keys are separated by spaces
    return Context(item, name, Instance(sentence.analysed(), focus[0], lemma, pos))
