"""`polylm score`, which needs no model."""

import logging

from polylm_torch.api.checks import PathName, as_path
from polylm_torch.errors import InputError, require_choice
from polylm_torch.evaluation.wsi import scoring
from polylm_torch.evaluation.wsi.keys import read_key
from polylm_torch.evaluation.wsi.scoring import MEASURES, Scores

log = logging.getLogger(__name__)


def score(gold: PathName, system: PathName, task: int | str) -> Scores:
    """`polylm score`: score a WSI key as the official SemEval scorers do.

    Args:
        gold: The file of the gold key.
        system: That of the key to be scored.
        task: 2010 or 2013, whose measures apply.

    Returns:
        The task's two measures and their geometric mean `avg`, overall and for each lemma.

    Raises:
        InputError: If a key is malformed, or the two have no instance in common.
    """
    task = str(task)
    require_choice("task", task, MEASURES)
    gold_key = read_key(as_path(gold, "gold"), task)
    system_key = read_key(as_path(system, "system"), task)
    answered = [name in system_key.get(lemma, ()) for lemma, instances in gold_key.items() for name in instances]
    if not any(answered):
        raise InputError(f"{system} answers none of the instances of {gold}; are they for the same task?")
    if not all(answered):
        log.warning("%d of %d gold instances have no answer", answered.count(False), len(answered))
    return scoring.score(gold_key, system_key, task)
