"""Play the inputs of a recording to an implementation, and record what it computes."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from parity.recording import (
    INPUTS,
    N_NEIGHBOURS,
    SCHEDULE_FLAGS,
    SCHEDULE_VALUES,
    Arrays,
    Recording,
    ReplayError,
    inside,
    numbered,
    under,
    without_marks,
)
from parity.starts import BATCH_GROUPS, CHECKPOINT, STEP_GROUPS, Start
from polylm_torch.checkpoint.options import FLAG_TYPES
from polylm_torch.errors import DivergedError, InputError
from polylm_torch.text.vocabulary import Vocabulary

_COSINE_NOISE = 1e-6
_SLOTS = {"Adam": "adam_m", "Adam_1": "adam_v"}


class Side(Protocol):
    """An implementation that has opened a checkpoint. Variables go by their TensorFlow names.

    The inputs of a batch with dropout also hold its rate, `dropout`, and its masks, `keep/<pass>/<site>`.
    """

    name: str
    vocabulary: Vocabulary
    global_step: int  # the checkpoint's

    def rewind(self, start: Start) -> None: ...

    def outputs_and_gradients(self, inputs: Arrays, dl_r: float, ml_coeff: float) -> tuple[Arrays, Arrays]: ...

    def step(self, towers: Sequence[Arrays]) -> Mapping[str, float]: ...

    def variables(self) -> Arrays:
        """Copies of them all, Adam's too."""

    def release(self) -> None:
        """Free what the steps since rewinding have taken."""

    def schedule(self, flags: Mapping[str, Any], global_step: int) -> Sequence[float]:
        """The rate, r and the match coefficient of the step after `global_step`."""

    def queries(self, texts: Sequence[Sequence[str]], indices: Sequence[int]) -> Arrays: ...

    def neighbours(self, token_ids: Sequence[int], n: int) -> Arrays: ...


def record_identity(side: Side) -> Recording:
    vocabulary = side.vocabulary
    return {
        "@made_with": side.name,
        "@global_step": side.global_step,
        "vocab/tokens": np.array(vocabulary.tokens, object),
        "vocab/counts": np.array(vocabulary.counts),
        "vocab/n_senses": np.array(vocabulary.n_senses),
    }


def record(side: Side, script: Recording) -> Recording:
    """`script` is any recording. Only its inputs are read, and which steps it keeps variables for."""
    out: Recording = {}
    for groups, play in (BATCH_GROUPS, _record_batch), (STEP_GROUPS, _record_step):
        for group, start in groups.items():
            if entries := numbered(script, f"{group}/"):
                side.rewind(start)
            for entry in entries:
                try:
                    out |= inside(entry, play(side, script, entry))
                except (DivergedError, ReplayError) as error:
                    return out | {f"{entry}/@failure": str(error)}
            side.release()
    if under(script, "queries") or under(script, "neighbours"):
        side.rewind(CHECKPOINT)
    for group, answer in ("queries", _queries), ("neighbours", _neighbours), ("schedules", _schedules):
        if under(script, group):
            out |= inside(group, answer(side, script))
    return out


def _record_batch(side: Side, script: Recording, batch: str) -> Recording:
    inputs = _inputs(script, f"{batch}/inputs")
    dropout = _dropout(script, batch)
    weights = {name: float(_required(script, f"{batch}/@{name}")) for name in ("dl_r", "ml_coeff")}
    outputs, gradients = side.outputs_and_gradients({**inputs, **without_marks(dropout)}, **weights)
    out = {**dropout, **{f"@{name}": value for name, value in weights.items()}}
    return out | inside("inputs", inputs) | inside("outputs", outputs) | inside("gradients", gradients)


def _record_step(side: Side, script: Recording, step: str) -> Recording:
    out: Recording = {}
    towers = []
    for name in numbered(under(script, step), "tower_") or ["tower_0"]:
        tower = {**_inputs(script, f"{step}/{name}"), **_dropout(script, f"{step}/{name}")}
        out |= inside(name, tower)
        towers.append(without_marks(tower))
    out |= {f"@{name}": value for name, value in side.step(towers).items()}
    wanted = [group for group in ("variables", "adam_m", "adam_v") if under(script, f"{step}/{group}")]
    for name, value in side.variables().items() if wanted else ():
        variable, _, slot = name.rpartition("/")
        if slot in _SLOTS and wanted != ["variables"]:
            out[f"{_SLOTS[slot]}/{variable}"] = value
        elif slot not in _SLOTS and "variables" in wanted:
            out[f"variables/{name}"] = value
    return out


def _queries(side: Side, script: Recording) -> Recording:
    texts = _required(script, "queries/text")
    indices = _required(script, "queries/index")
    return {"text": texts, "index": indices, **side.queries([text.split() for text in texts], indices.tolist())}


def _neighbours(side: Side, script: Recording) -> Recording:
    """With `tied`: where a cosine is so near the next or the last that float32 leaves their order open."""
    query = _required(script, "neighbours/query")
    found = side.neighbours(query.tolist(), N_NEIGHBOURS + 1)
    ties = -np.diff(found["similarities"], prepend=1, append=-np.inf) < _COSINE_NOISE  # 1 is the sense's own
    found = {**found, "tied": ties[..., :-1] | ties[..., 1:]}
    return {"query": query} | {name: values[..., :N_NEIGHBOURS] for name, values in found.items()}


def _schedules(side: Side, script: Recording) -> Recording:
    asked = {name: _required(script, f"schedules/{name}") for name in (*SCHEDULE_FLAGS, "global_step")}
    values = [
        side.schedule({name: FLAG_TYPES[name](asked[name][row]) for name in SCHEDULE_FLAGS}, int(global_step))
        for row, global_step in enumerate(asked["global_step"])
    ]
    return asked | dict(zip(SCHEDULE_VALUES, np.transpose(values), strict=True))


def _inputs(script: Recording, group: str) -> Arrays:
    return {name: _required(script, f"{group}/{name}") for name in INPUTS}


def _dropout(script: Recording, group: str) -> Recording:
    masks = inside("keep", under(script, f"{group}/keep"))
    return {"@dropout": float(_required(script, f"{group}/@dropout")), **masks} if masks else {}


def _required(script: Recording, path: str) -> np.ndarray:
    if path not in script:
        raise InputError(f"the recording lacks the input {path}")
    return script[path]
