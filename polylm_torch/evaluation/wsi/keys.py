"""SemEval key files: `lemma instance label[/weight] ...`, read as each task's official scorer reads them."""

import math
from collections.abc import Iterator
from pathlib import Path

from polylm_torch.errors import InputError
from polylm_torch.files import read_lines

Key = dict[str, dict[str, dict[str, float]]]  # lemma, instance, label: weight


def read_key(path: Path, task: str) -> Key:
    """2010 keeps an instance's first line and first label; 2013 its last line and all labels."""
    key: Key = {}
    for where, lemma, instance, labels in _lines(path):
        instances = key.setdefault(lemma, {})
        if task == "2010":
            instances.setdefault(instance, {labels[0].partition("/")[0]: 1.0})
        else:
            instances[instance] = _weights(labels, where)
    if not key:
        raise InputError(f"{path} is empty")
    return key


def format_key(key: Key, task: str) -> str:
    return "".join(
        " ".join([lemma, instance, *(name if task == "2010" else f"{name}/{p:.4f}" for name, p in labels.items())])
        + "\n"
        for lemma, instances in key.items()
        for instance, labels in instances.items()
    )


def normalised(labels: dict[str, float]) -> dict[str, float]:
    largest = max(labels.values())
    return {label: weight / largest for label, weight in labels.items()}


def _lines(path: Path) -> Iterator[tuple[str, str, str, list[str]]]:
    for number, line in read_lines(path):
        fields = line.split()
        fields = fields[: next((index for index, field in enumerate(fields) if field.startswith("!!")), None)]
        if len(fields) < 3:
            raise InputError(
                f"{path}, line {number}: expected 'lemma instance label', separated by spaces, not {line[:60]!r}"
            )
        yield f"{path}, line {number}", fields[0], fields[1], fields[2:]


def _weights(fields: list[str], where: str) -> dict[str, float]:
    parts = [field.partition("/") for field in fields]
    try:
        written = [float(weight) for _, slash, weight in parts if slash]
    except ValueError as error:
        raise InputError(f"{where}: a label's weight is not a number ({error})") from error
    labels = dict.fromkeys((label for label, _, _ in parts), 1.0)
    if len(written) != len(labels):
        return labels
    if not all(0 <= weight < math.inf for weight in written) or not any(written):
        raise InputError(f"{where}: weights must be finite, 0 or more, and not all 0")
    return normalised(dict(zip((label for label, slash, _ in parts if slash), written, strict=True)))
