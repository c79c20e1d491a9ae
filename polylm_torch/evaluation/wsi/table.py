"""A user's own sentences for word sense induction, as a table or JSON Lines. docs/evaluation.md has the format."""

import logging
import re
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from polylm_torch.errors import InputError
from polylm_torch.evaluation.instances import POS_NAMES, Instance
from polylm_torch.evaluation.wsi.keys import Key
from polylm_torch.evaluation.wsi.semeval import Context, WsiData
from polylm_torch.tables import Cells, Columns, Row, as_typed, read_rows
from polylm_torch.text.characters import blanked, canonical
from polylm_torch.text.focus import Span, spans_of, words_touching
from polylm_torch.text.forms import english_lemma, is_form_of
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.words import SEGMENT_FIRST, UNSPACED, is_inside_word

log = logging.getLogger(__name__)

COLUMNS = Columns(
    required=("word", "sentence"),
    optional=("label", "id", "pos", "start", "end", "span"),
    aliases={
        "lemma": "word",
        **dict.fromkeys(["text", "context"], "sentence"),
        **dict.fromkeys(["gold", "sense", "gold_sense_id"], "label"),
        **dict.fromkeys(["identifier", "context_id"], "id"),
        **dict.fromkeys(["indexes_target_token", "positions"], "span"),
    },
)
_POS_SUFFIXES = {"nn": "noun", "vb": "verb", "jj": "adj", "rb": "adv"}  # as in DWUG's `plane_nn`
_POS_LETTERS = {"noun": "n", "verb": "v", "adj": "j", "adv": "r"}
_REACH = 3000  # characters on each side of the focus, which is more than any model's window


class _Usage(NamedTuple):
    context: Context
    label: str | None
    doubt: str  # if its offsets are on another word


def tables_in(source: Path) -> list[Path]:
    """A file, or the `uses` files of a DWUG folder."""
    return sorted(source.rglob("uses.[ct]sv*")) if source.is_dir() else [source]


def read_table(source: Path, stream: TokenStream, known: Container[str] = ()) -> WsiData:
    """A row that cannot be read is left out, and listed. `known` words are never taken for DWUG's."""
    usages: dict[tuple[str, str], _Usage] = {}
    skipped, doubtful, count = [], [], 0
    for path in tables_in(source):
        for row in read_rows(path, COLUMNS):
            count += 1
            try:
                usage = _best_reading(row, count, stream, known)
                if usages.setdefault((usage.context.item, usage.context.id), usage) is not usage:
                    raise InputError(f"the id {usage.context.id!r} is used twice")
                if usage.doubt:
                    doubtful.append(f"{path}, line {row.number}: {usage.doubt}")
            except InputError as error:
                skipped.append(f"{path}, line {row.number}: {error}")
    if not usages:
        raise InputError(f"no row can be read. {skipped[0]}" if skipped else f"{source} holds no sentences")
    gold: Key = {}
    for (item, name), usage in usages.items():
        if usage.label:
            gold.setdefault(item, {})[name] = {usage.label: 1.0}
    if gold and (unlabelled := len(usages) - sum(map(len, gold.values()))):
        log.warning("%s: %d rows have no label, and are answered but not scored", source, unlabelled)
    if not stream.has_pieces and any(UNSPACED.search(item) and item not in known for item, _ in usages):
        log.warning("this model reads whole words, so %s", SEGMENT_FIRST)
    return WsiData(source.name, "2010", [usage.context for usage in usages.values()], gold or None, skipped, doubtful)


def _best_reading(row: Row, count: int, stream: TokenStream, known: Container[str]) -> _Usage:
    """The offsets tell whether a cell's quotation marks are part of its text."""
    usages, errors = [], [row.fault] if row.fault else []
    for cells in row.readings:
        try:
            usages.append(_usage(cells, count, stream, known))
        except InputError as error:
            errors.append(str(error))
    if not usages:
        raise InputError(errors[0])
    return min(usages, key=lambda usage: bool(usage.doubt))


def _usage(cells: Cells, count: int, stream: TokenStream, known: Container[str]) -> _Usage:
    for column in COLUMNS.required:
        if column not in cells:
            raise InputError(f"the `{column}` is missing")
    lemma, text = stream.spelling.normalise(canonical(blanked(cells["word"]).strip())), cells["sentence"]
    if len(lemma.split()) != 1:
        raise InputError(f"{lemma!r} is not one word; the model has senses for single ones")
    pos = POS_NAMES.get(cells.get("pos", "").strip().lower())  # a tag set of the table's own is passed over
    stem, _, suffix = lemma.rpartition("_")
    if stem and suffix in _POS_SUFFIXES and lemma not in known:
        lemma, pos = stem, _POS_SUFFIXES[suffix]

    (start, end), doubt = _span(cells, lemma, stream)
    offset = max(0, start - _REACH)
    sentence = stream.read(text[offset : end + _REACH], cuts=(start - offset, end - offset))
    focus = words_touching(sentence.words, start - offset, end - offset)
    if not focus:
        raise InputError(f"the span {(start, end)} holds no word")
    item = f"{lemma}.{_POS_LETTERS[pos]}" if pos else lemma
    pos = pos or next((x for x in _POS_LETTERS if english_lemma(text[start:end].lower(), x) == lemma), "noun")
    name = "_".join(as_typed(blanked(cells.get("id", f"{item}.{count}"))).split())  # keys are separated by spaces
    label = canonical(as_typed(cells["label"])) if "label" in cells else None
    return _Usage(Context(item, name, Instance(sentence.analysed(), focus[0], lemma, pos)), label, doubt)


def _span(cells: Cells, lemma: str, stream: TokenStream) -> tuple[Span, str]:
    """With what is doubtful about it."""
    text, given = cells["sentence"], _given_span(cells)
    if given is None:
        spans = spans_of(text, lemma, stream, inflected=True)
        if not spans:
            advice = "; if its tokens are the model's already, give --pretokenized" if lemma in text.split() else ""
            raise InputError(f"no form of {lemma!r} is in the sentence{advice}")
        if len(spans) > 1:
            raise InputError(f"{lemma!r} is in the sentence more than once; choose with `start` and `end` columns")
        return spans[0], ""
    start, end = given
    # Some of RUSSE's files count the last character in, and some offsets take in the next space or sign.
    for stop in end, end + 1, end - 1:
        is_whole = start < stop <= len(text) and not (is_inside_word(text, start) or is_inside_word(text, stop))
        if is_whole and is_form_of(text[start:stop], lemma, stream.language):
            return (start, stop), ""
    if not start < end <= len(text):
        raise InputError(f"the span {given} is not within the sentence's {len(text)} characters")
    while is_inside_word(text, start) and start:
        start -= 1
    while is_inside_word(text, end):
        end += 1
    return (start, end), f"the offsets are on {text[start:end][:40]!r}, which is no known form of {lemma!r}"


def _given_span(cells: Cells) -> Span | None:
    if "start" in cells or "end" in cells:
        written = ":".join(as_typed(cells.get(name, "")) for name in ("start", "end"))
    elif "span" in cells:
        written = re.split("[,;]", cells["span"])[0].strip()  # RUSSE lists every occurrence
    else:
        return None
    if not (match := re.fullmatch(r"(\d{1,9}) ?[:-] ?(\d{1,9})", written)):
        raise InputError(f"the offsets are two whole numbers, not {written[:40]!r}")
    return int(match[1]), int(match[2])
