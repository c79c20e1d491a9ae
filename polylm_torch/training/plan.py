"""Decide what a run starts from and where it ends: new, continued from another model, or resumed."""

import hashlib
import json
import logging
from dataclasses import asdict, replace
from pathlib import Path

import torch

from polylm_torch.checkpoint import locate
from polylm_torch.checkpoint.options import with_flags
from polylm_torch.checkpoint.original import Overrides
from polylm_torch.checkpoint.source import read_checkpoint, resolve
from polylm_torch.checkpoint.state import Checkpoint, Restart, Run
from polylm_torch.errors import InputError
from polylm_torch.text.vocabulary import read_counts, read_n_senses
from polylm_torch.training import quick
from polylm_torch.training.growth import grow
from polylm_torch.training.request import Request
from polylm_torch.training.run_folder import continue_command
from polylm_torch.training.schedule import why_spent
from polylm_torch.training.scratch import new_checkpoint

log = logging.getLogger(__name__)

_THRESHOLDS = ("min_occurrences_for_vocab", "min_occurrences_for_polysemy")


def plan(request: Request, device: torch.device) -> Checkpoint:
    """The state to train from, with `run` set."""
    torch.manual_seed(request.seed or 0)
    if locate.is_ours(request.model_dir):
        checkpoint = _resumed(request)
    elif request.init_from:
        checkpoint = _continued(request, device)
    elif request.extend_vocab or request.checkpoint_version is not None:
        flag = "--extend_vocab" if request.extend_vocab else "--checkpoint_version"
        raise InputError(f"{flag} needs a model to start from, but {request.model_dir} holds none; give --init_from")
    else:
        checkpoint = quick.new_checkpoint(request) if request.preset == "quick" else new_checkpoint(request)

    step = checkpoint.global_step
    run = checkpoint.run = checkpoint.run or Run(first_step=step, last_step=step)
    run.origin = run.origin or _origin(request)
    run.seed = run.seed if request.seed is None else request.seed
    run.precision = request.precision or run.precision
    _set_end(checkpoint, run, request.steps)
    return checkpoint


def _resumed(request: Request) -> Checkpoint:
    checkpoint = read_checkpoint(request.model_dir)
    remedy = f"To start something new from it:\n  {continue_command(request, request.model_dir)}"
    if request.checkpoint_version not in (None, checkpoint.global_step) and not request.init_from:
        raise InputError(
            f"{request.model_dir} is at step {checkpoint.global_step}, and going back would overwrite that. "
            f"{remedy} --checkpoint_version {request.checkpoint_version}"
        )
    began_with = checkpoint.run.origin if checkpoint.run else {}
    for flag, value in _origin(request).items():
        if value and value != began_with.get(flag):
            raise InputError(
                f"{request.model_dir} holds a model that was not started with this --{flag}; drop the flag to "
                f"resume it. {remedy}"
            )
    log.info("resuming %s from step %s", request.model_dir, f"{checkpoint.global_step:,}")
    return _with_flags(checkpoint, request, request.model_dir)


def _continued(request: Request, device: torch.device) -> Checkpoint:
    assert request.init_from
    if request.preset == "quick":
        raise InputError("--preset quick trains from scratch; drop it to continue from --init_from")
    # These flags can describe the source, or ask for a change to it. They describe it only if it needs that.
    plain = Overrides(request.vocab_path)
    described = Overrides(
        request.vocab_path,
        request.n_senses_file,
        *(request.flags.get(name) for name in ("n_attention_heads", *_THRESHOLDS)),
    )
    try:
        checkpoint = read_checkpoint(request.init_from, request.checkpoint_version, plain)
    except InputError as error:
        if described == plain or "--" not in str(error):  # no flag is the remedy
            raise
        checkpoint = read_checkpoint(request.init_from, request.checkpoint_version, described)
    if quick.is_unsplit(checkpoint):
        raise InputError(f"{request.init_from} is a quick run that has no senses yet; finish that run first")
    log.info("continuing %s from step %s", request.init_from, f"{checkpoint.global_step:,}")
    if checkpoint.adam is None:
        log.warning("%s has no optimiser state: Adam's moments start fresh", request.init_from)
    return grow(_with_flags(replace(checkpoint, run=None), request, request.init_from), request, device)


def _with_flags(checkpoint: Checkpoint, request: Request, source: Path | str) -> Checkpoint:
    flags = request.all_flags
    fixed = {name: value for name, value in asdict(checkpoint.config).items() if name != "dropout"}
    if not request.extend_vocab:
        fixed |= {name: getattr(checkpoint.options, name) for name in _THRESHOLDS}
    if quick.is_unsplit(checkpoint):
        fixed["use_disambiguation_layer"] = True
    for name, value in fixed.items():
        if flags.get(name, value) != value:
            raise InputError(f"--{name}={flags[name]} contradicts the checkpoint in {source}, which has {value}")
    options = with_flags(checkpoint.options, flags)
    return replace(
        checkpoint,
        config=replace(checkpoint.config, dropout=flags.get("dropout", checkpoint.config.dropout)),
        options=options,
        # A new n_batches asks for the original's schedule again.
        restart=checkpoint.restart if options.n_batches == checkpoint.options.n_batches else None,
    )


def _origin(request: Request) -> dict[str, str]:
    """The flags that act only when a run begins, so that a resumed one can tell they have not changed."""

    def digest(content: object) -> str:
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]

    vocabulary, senses = request.vocab_path, request.n_senses_file
    return {
        "init_from": digest(str(resolve(request.init_from).resolve())) if request.init_from else "",
        "preset": request.preset if request.preset == "quick" else "",
        "extend_vocab": "yes" if request.extend_vocab else "",
        "vocab_path": digest(read_counts(vocabulary)) if vocabulary else "",
        "n_senses_file": digest(read_n_senses(senses, max_senses=1 << 30)) if senses else "",
    }


def _set_end(checkpoint: Checkpoint, run: Run, steps: int | None) -> None:
    step, options, restart = checkpoint.global_step, checkpoint.options, checkpoint.restart
    if quick.is_unsplit(checkpoint):
        run.last_step = steps or options.n_batches
        if run.last_step <= max(step, 1):
            raise InputError(f"--preset quick needs more than {max(step, 1)} steps to reach its senses")
        checkpoint.options = replace(options, n_batches=run.last_step)
        return
    if steps:
        last_step = run.first_step + steps
    else:
        last_step = restart.start + restart.steps if restart else options.n_batches
        if last_step <= run.first_step:
            raise InputError(f"the model's schedule ended at step {last_step:,}; say how far to go on with --steps")
    # The same end as before is the same run, whose schedule must not change under it.
    if last_step != run.last_step and last_step > step and (reason := why_spent(options, step, last_step, restart)):
        checkpoint.restart = Restart(step, last_step - step)
        log.warning(
            "the schedule is used up: %s. Warming up over %d steps to a rate of %g, then decaying linearly.",
            *(reason, checkpoint.restart.warmup_steps, options.learning_rate),
        )
    run.last_step = last_step
