"""A parity check from start to end: open the checkpoint, record both sides a part at a time, compare."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from parity.compare import Check, check_coverage, compare, compare_exactly, compare_identity
from parity.corpus_fit import measure_fit
from parity.faults import FAULTS
from parity.gaps import not_verified
from parity.masks import mask_shapes
from parity.options import CheckOptions
from parity.port_side import PortSide
from parity.provenance import Provenance
from parity.record import Side, record, record_identity
from parity.recording import Recording, parts, read_recording, recording_writer, under
from parity.report import Report
from parity.respelling import respelled
from parity.sampling import check_dropout_draws, check_masking
from parity.schedules import original_schedules
from parity.script import dropout_rate, make_script
from polylm_torch.checkpoint.source import opened, read_checkpoint
from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.checkpoint.tensorflow.names import export_variables
from polylm_torch.checkpoint.tensorflow.write import write_original
from polylm_torch.corpus.store import open_corpus
from polylm_torch.model.devices import choose_device, choose_precision

if TYPE_CHECKING:
    from parity.reference_side import ReferenceSide

log = logging.getLogger(__name__)

Examination = tuple[str, Callable[[], list[Check]]]  # what is examined, and a function that does it, each time anew


def run_check(options: CheckOptions) -> Report:
    device = choose_device(options.device)
    precision = choose_precision(options.precision)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="polylm-")))
        checkpoint = read_checkpoint(stack.enter_context(opened(options.source)), options.version, options.overrides)
        provenance = Provenance.of(checkpoint, options.source, [options.against, options.corpus], options.seed)
        corpus = None
        has_pieces = checkpoint.model.stream.has_pieces
        if options.corpus:
            log.info("reading %s", options.corpus)
            corpus = open_corpus(options.corpus, checkpoint.model, scratch / "ids")
        if "checkpoint" not in checkpoint.sources:  # not the original's: check it as the original would get it
            write_original(respelled(checkpoint), scratch / "exported")
            checkpoint = read_checkpoint(scratch / "exported")
        converted = read_checkpoint(options.converted) if options.converted else checkpoint

        write = stack.enter_context(recording_writer(options.record_to)) if options.record_to else lambda _: None
        side: Side = (
            _reference(checkpoint, stack)
            if options.check_reference
            else PortSide(converted, device, precision, options.compiled)
        )
        if options.against:
            script = identity = read_recording(options.against)
            expected_parts = parts(script)
        else:
            reference = _reference(checkpoint, stack)
            log.info("choosing batches")
            script = make_script(checkpoint, corpus, options.seed, options.towers, reference.sensitivity)
            identity = record_identity(reference) | {"@towers": options.towers}
            expected_parts = _record_live(reference, identity, script, write)

        report = Report(str(identity.get("@made_with", "a recording")), side.name, provenance)
        if options.converted:
            report.checks += compare_exactly(
                export_variables(checkpoint), export_variables(converted), "stored tensors"
            )
        # Another model's inputs may not even be valid for this one, so that comes first.
        same_model = compare_identity(identity, record_identity(side)) + list(_misfitting_inputs(script, converted))
        report.checks += same_model
        if all(check.passed for check in same_model):
            report.checks += check_coverage(script) if options.against else []
            _examine(_examinations(side, identity, expected_parts, checkpoint, options), report, converted, options)
        if corpus and not has_pieces:  # the judgement rests on counts, which a pretrained vocabulary lacks
            log.info("judging the vocabulary on the corpus")
            report.corpus = measure_fit(checkpoint, corpus, options.seed)
        report.not_verified = not_verified(options, checkpoint, script, report)
        return report


def _reference(checkpoint: Checkpoint, stack: ExitStack) -> ReferenceSide:
    log.info("building the TensorFlow graph")
    from parity.reference_side import ReferenceSide

    return stack.enter_context(closing(ReferenceSide(checkpoint)))


def _record_live(
    reference: Side, identity: Recording, script: Recording, write: Callable[[Recording], None]
) -> Iterator[tuple[str, Recording]]:
    write(identity)
    for name, part in parts(script):
        log.info("recording the reference: %s", name)
        expected = record(reference, part)
        write(expected)
        yield name, expected
        expected.clear()  # gigabytes, at the published sizes


def _examinations(
    side: Side,
    identity: Recording,
    expected_parts: Iterator[tuple[str, Recording]],
    checkpoint: Checkpoint,
    options: CheckOptions,
) -> Iterator[Examination]:
    weights = {name: value for name, value in export_variables(checkpoint).items() if "/Adam" not in name}

    def replay(expected: Recording) -> list[Check]:
        return compare(expected, record(side, expected), weights, identity["vocab/n_senses"])

    for name, expected in expected_parts:
        yield name, partial(replay, expected)
    yield "the original's schedules", partial(replay, original_schedules())
    if not options.check_reference:
        device = choose_device(options.device)
        rate = dropout_rate(checkpoint)
        yield "the trainer's batches", lambda: list(check_masking(checkpoint, options.seed))
        yield (
            "the trainer's dropout masks",
            lambda: list(check_dropout_draws(rate, options.seed, device, options.compiled)),
        )


def _examine(
    examinations: Iterator[Examination], report: Report, checkpoint: Checkpoint, options: CheckOptions
) -> None:
    """For a self-test, each examination is repeated under each fault that none has caught yet."""
    faults = [fault for fault in FAULTS if options.self_test and fault.applies(checkpoint)]
    report.faults = dict.fromkeys(fault.name for fault in faults)
    for name, examine in examinations:
        log.info("checking %s", name)
        report.checks += examine()
        for fault in faults:
            # Where the port fails as it is, a failure says nothing about a fault.
            if report.first_failure is None and report.faults[fault.name] is None:
                log.info("  with %s", fault.name)
                with fault.planted():
                    report.faults[fault.name] = next((check for check in examine() if not check.passed), None)


def _misfitting_inputs(script: Recording, checkpoint: Checkpoint) -> Iterator[Check]:
    for path, rows in script.items():
        if not path.endswith("/masked"):
            continue
        batch = path.removesuffix("/masked").removesuffix("/inputs")
        masks = {f"keep/{site}": mask.shape for site, mask in under(script, f"{batch}/keep").items()}
        if rows.ndim != 2 or rows.shape[1] > checkpoint.model.config.max_seq_len:
            yield Check("inputs", f"{path} (not rows of up to max_seq_len tokens)", math.inf, 0)
        elif masks and masks != mask_shapes(checkpoint.model.config, {"masked": rows}):
            yield Check("inputs", f"{batch}/keep (not one mask for each of this model's dropout sites)", math.inf, 0)
