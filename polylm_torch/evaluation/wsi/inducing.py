"""Senses made from the very sentences that are to be labelled, as Amrami and Goldberg (2019) make them."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from polylm_torch.evaluation.instances import as_query
from polylm_torch.evaluation.wsi.semeval import WsiData
from polylm_torch.induction.from_text import LEAST_GIVEN, Usage, induce
from polylm_torch.sense_model import SenseModel

FROM_TEXT = 200  # occurrences of each word. More would drown the sentences themselves.


def with_senses_from(model: SenseModel, data: WsiData, paragraphs: Iterable[str], as_published: bool) -> SenseModel:
    """No label is looked at."""
    usages = []
    for _, _, instance in data.contexts:
        word = instance.words[instance.focus]
        form = "".join([word.stem, *word.suffixes]).lower()
        usages.append(Usage(instance.lemma, form, as_query(model, instance, as_published)))
    wanted = {usage.word: FROM_TEXT for usage in usages}
    with TemporaryDirectory(prefix="polylm-", ignore_cleanup_errors=True) as scratch:
        induced = induce(model, wanted, paragraphs, Path(scratch), usages, LEAST_GIVEN)
    return induced.model.on(model.device, model.network.precision)
