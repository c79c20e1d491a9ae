"""Play the inputs of a recording to an implementation, and record what it computes."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from parity.recording import INPUTS, N_NEIGHBOURS, RUNS, Recording, inside, numbered, under
from polylm_torch.errors import InputError
from polylm_torch.text.vocabulary import Vocabulary

Arrays = Mapping[str, np.ndarray]

_COSINE_NOISE = 1e-6


class Side(Protocol):
    """An implementation that has opened a checkpoint. Variables go by their TensorFlow names."""

    name: str
    vocabulary: Vocabulary
    max_seq_len: int
    global_step: int  # the checkpoint's

    def rewind(self, fresh_moments: bool) -> None:
        """Go back to the checkpoint; with fresh moments, also switch to FRESH_OPTIONS."""

    def outputs_and_gradients(self, inputs: Arrays, dl_r: float, ml_coeff: float) -> tuple[Arrays, Arrays]: ...

    def step(self, towers: Sequence[Arrays]) -> Mapping[str, float]: ...

    def variables(self, slots: bool) -> Arrays:
        """Copies of Adam's slots, or of all the other variables."""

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
    if any(under(script, group) for group in ("batches", "queries", "neighbours")):
        side.rewind(fresh_moments=False)
    out = record_identity(side)
    out["@towers"] = n_towers(script)
    for batch in numbered(script, "batches/"):
        inputs = _inputs(script, f"{batch}/inputs")
        weights = {name: float(_required(script, f"{batch}/@{name}")) for name in ("dl_r", "ml_coeff")}
        outputs, gradients = side.outputs_and_gradients(inputs, **weights)
        out |= {f"{batch}/@{name}": value for name, value in weights.items()}
        for group, entries in ("inputs", inputs), ("outputs", outputs), ("gradients", gradients):
            out |= inside(f"{batch}/{group}", entries)
    if under(script, "queries"):
        asked = {name: _required(script, f"queries/{name}") for name in ("text", "index")}
        answers = side.queries([text.split() for text in asked["text"]], asked["index"].tolist())
        out |= inside("queries", {**asked, **answers})
    if under(script, "neighbours"):
        query = _required(script, "neighbours/query")
        out |= inside("neighbours", {"query": query, **_neighbours(side, query.tolist())})
    for run in RUNS:
        for index, step in enumerate(numbered(script, f"{run}/")):
            if index == 0:
                side.rewind(fresh_moments=run == "fresh_steps")
            out |= inside(step, _record_step(side, script, step))
    return out


def n_towers(script: Recording) -> int:
    return max(1, *(len(numbered(script, f"{run}/0/tower_")) for run in RUNS))


def _record_step(side: Side, script: Recording, step: str) -> Recording:
    names = numbered(under(script, step), "tower_") or ["tower_0"]
    towers = {name: _inputs(script, f"{step}/{name}") for name in names}
    out: Recording = {f"@{name}": value for name, value in side.step(list(towers.values())).items()}
    for name, inputs in towers.items():
        out |= inside(name, inputs)
    if under(script, f"{step}/variables"):
        out |= inside("variables", side.variables(slots=False))
    if under(script, f"{step}/adam_m") or under(script, f"{step}/adam_v"):
        for name, value in side.variables(slots=True).items():
            variable, _, slot = name.rpartition("/")
            out[f"{'adam_m' if slot == 'Adam' else 'adam_v'}/{variable}"] = value
    return out


def _neighbours(side: Side, token_ids: Sequence[int]) -> Recording:
    """With `tied`: where a cosine is so near the next or the last that float32 leaves their order open."""
    found = side.neighbours(token_ids, N_NEIGHBOURS + 1)
    ties = -np.diff(found["similarities"], prepend=1, append=-np.inf) < _COSINE_NOISE  # 1 is the sense's own
    found = {**found, "tied": ties[..., :-1] | ties[..., 1:]}
    return {name: values[..., :N_NEIGHBOURS] for name, values in found.items()}


def _inputs(script: Recording, group: str) -> Arrays:
    return {name: _required(script, f"{group}/{name}") for name in INPUTS}


def _required(script: Recording, path: str) -> np.ndarray:
    if path not in script:
        raise InputError(f"the recording lacks the input {path}")
    return script[path]
