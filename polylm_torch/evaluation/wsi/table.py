"""A user's own sentences as a task of word sense induction."""

import logging
from pathlib import Path

from polylm_torch.evaluation.wsi.keys import Key
from polylm_torch.evaluation.wsi.semeval import WsiData, WsiInstance
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.usage_table import UsageTable
from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

_POS_LETTERS = {"noun": "n", "verb": "v", "adj": "j", "adv": "r"}


def read_table(source: Path, model: SenseModel) -> WsiData:
    table = UsageTable(model)
    instances: dict[tuple[str, str], WsiInstance] = {}
    gold: Key = {}
    for occurrence in table.read(source):
        document = occurrence.paragraph.document
        item = _item(occurrence, model)
        row_number = 1 + len(instances) + len(table.skipped)
        name = "_".join(document.id.split()) or f"{item}.{row_number}"  # keys are separated by spaces
        if (item, name) in instances:
            table.skip(occurrence, f"the id {name!r} is used twice")
            continue
        instances[item, name] = WsiInstance(item, name, occurrence)
        if document.label:
            gold.setdefault(item, {})[name] = {document.label: 1.0}
    if not instances:
        raise table.nothing_read(source)
    if gold and (unlabelled := len(instances) - sum(map(len, gold.values()))):
        log.warning("%s: %d rows have no label, and are answered but not scored", source, unlabelled)
    return WsiData(source.name, "2010", list(instances.values()), gold or None, table.skipped, table.doubtful)


def _item(occurrence: Occurrence, model: SenseModel) -> str:
    """What the key calls its word: `plane.n`, unless the table's `plane_nn` is a word of the model's."""
    entry = occurrence.entry
    is_models_own = occurrence.paragraph.document.word == entry.name and entry.name in model
    name = f"{entry.lemma}.{_POS_LETTERS[entry.pos]}" if entry.pos and not is_models_own else entry.name
    return name.replace(" ", "_")
