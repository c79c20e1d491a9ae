"""A parity check from start to end: open the checkpoint, record both sides, compare."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from parity.compare import Check, compare, compare_exactly, compare_identity
from parity.port_side import PortSide
from parity.record import Side, n_towers, record, record_identity
from parity.recording import Recording, read_recording, write_recording
from parity.report import Report
from parity.script import corpus_batches, make_script, random_batches
from polylm_torch.checkpoint.export import write_original
from polylm_torch.checkpoint.names import export_variables
from polylm_torch.checkpoint.original import Overrides
from polylm_torch.checkpoint.source import opened, read_checkpoint
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.errors import DivergedError
from polylm_torch.inference import mean_lm_loss
from polylm_torch.model.batch import Batch
from polylm_torch.model.runtime import choose_device, choose_precision

MAX_DRAWS, NUDGES = 4, 4
_UNIGRAM_BATCHES = 30
_KEY_BIAS_NOTE = "Attention key biases are left out of weights and moments: their true gradient is 0."
_LIVE_NOTE = (
    "Not verified: both sides were given the same vocabulary and number of heads ({heads}). "
    "--corpus or --against can expose a wrong vocabulary."
)
_REDRAWN_NOTE = (
    "A draw of batches was set aside as ill-conditioned: at {failure.place} the port differed by "
    "{failure.error:.1e}, and the reference from itself by {noise:.1e} once its weights' last bits were changed."
)


@dataclass(frozen=True)
class Request:
    source: Path | str
    version: int | None = None
    overrides: Overrides = field(default_factory=Overrides)
    against: Path | None = None  # a recording, in place of the live reference
    converted: Path | None = None  # the port's weights, if not those of `source`
    check_reference: bool = False  # judge the reference, not the port
    record_to: Path | None = None
    corpus: Path | None = None
    seed: int = 0
    towers: int = 1
    device: str = "cpu"
    precision: str = "float32"


def run_check(request: Request) -> Report:
    device, precision = choose_device(request.device), choose_precision(request.precision)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="polylm-")))
        checkpoint = read_checkpoint(stack.enter_context(opened(request.source)), request.version, request.overrides)
        if "checkpoint" not in checkpoint.sources:  # one of our folders: check it as the original would get it
            write_original(checkpoint, scratch / "exported")
            checkpoint = read_checkpoint(scratch / "exported")
        converted = read_checkpoint(request.converted) if request.converted else checkpoint
        side: Side = PortSide(converted, device, precision)
        if request.against:
            expected = read_recording(request.against)
            if request.check_reference:
                from parity.reference_side import ReferenceSide

                side = stack.enter_context(closing(ReferenceSide(checkpoint, n_towers(expected))))
            report = _judge(side, expected, checkpoint)
        else:
            report = _check_live(side, checkpoint, request, scratch)
        if request.converted:
            report.checks[:0] = compare_exactly(
                export_variables(checkpoint), export_variables(converted), "stored tensors"
            )
        return report


def _check_live(port: Side, checkpoint: Checkpoint, request: Request, scratch: Path) -> Report:
    """On a few batches training is chaotic, and rounding alone parts any two runs. Those prove nothing
    either way, so others are drawn. A pass always means every bound was met on one whole draw."""
    from parity.reference_side import ReferenceSide

    if request.corpus:
        batches = corpus_batches(checkpoint, request.corpus, request.seed, scratch / "corpus")
    else:
        batches = random_batches(checkpoint, request.seed)
    notes = [_LIVE_NOTE.format(heads=checkpoint.config.n_attention_heads)]
    for draw in range(MAX_DRAWS):
        with closing(ReferenceSide(checkpoint, request.towers)) as reference:
            expected = record(reference, make_script(checkpoint, batches, request.seed + draw, request.towers))
        report = _judge(port, expected, checkpoint)
        failure = report.first_failure
        if failure is None or draw + 1 == MAX_DRAWS or not failure.bound:
            break
        noise = _own_noise(failure, expected, checkpoint, request.towers)
        if noise is None:
            break
        notes.append(_REDRAWN_NOTE.format(failure=failure, noise=noise))
        expected.clear()  # gigabytes, at the published sizes
    report.notes += notes
    if request.corpus:
        report.corpus = _losses_on_text(checkpoint, batches)
    if request.record_to:
        write_recording(expected, request.record_to)
    return report


def _own_noise(failure: Check, expected: Recording, checkpoint: Checkpoint, towers: int) -> float | None:
    """How far rounding alone moves the reference at the place of a failure, if that could explain it."""
    from parity.reference_side import ReferenceSide

    groups = "vocab/", failure.place.partition("/")[0] + "/"
    part = {path: value for path, value in expected.items() if path.startswith(groups)}
    with closing(ReferenceSide(checkpoint, towers)) as reference:
        for seed in range(NUDGES):  # several, since any one may happen to cancel out
            reference.nudge_seed = seed
            checks = _judge(reference, part, checkpoint).checks
            # A pooled check is named for its worst variable, which need not be the same one.
            step = failure.place.split("/")[:2]
            alike = [c for c in checks if c.quantity == failure.quantity and c.place.split("/")[:2] == step]
            noise = max((c.error for c in alike if c.severity > max(1 / 4, failure.severity / 30)), default=None)
            if noise is not None:
                return noise
    return None


def _judge(side: Side, expected: Recording, checkpoint: Checkpoint) -> Report:
    # Another model's inputs may not even be valid for this one, so identity comes first.
    checks = compare_identity(expected, record_identity(side))
    for path, rows in expected.items():
        if path.endswith("/masked") and np.shape(rows)[-1] > side.max_seq_len:
            checks.append(Check("inputs", f"{path} (longer than max_seq_len)", math.inf, 0))
    if all(check.passed for check in checks):
        try:
            checks = compare(expected, partial(record, side), export_variables(checkpoint))
        except DivergedError as error:
            checks.append(Check("losses (steps)", str(error), math.nan, 0))
    return Report(str(expected.get("@made_with", "a recording")), side.name, checks, [_KEY_BIAS_NOTE])


def _losses_on_text(checkpoint: Checkpoint, batches: Iterator[Batch]) -> dict[str, float]:
    counts = torch.tensor(checkpoint.vocabulary.counts).clamp(min=1)
    sample = list(islice(batches, _UNIGRAM_BATCHES))
    by_frequency = (counts / counts.sum()).log()[torch.cat([batch.targets for batch in sample])]
    return {"lm_loss": mean_lm_loss(checkpoint.build_model(), sample), "unigram_loss": -float(by_frequency.mean())}
