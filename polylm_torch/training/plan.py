"""Decide what a run starts from and where it ends: new, continued from another model, or resumed."""

import hashlib
import json
import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from polylm_torch.checkpoint import locate
from polylm_torch.checkpoint.options import with_flags
from polylm_torch.checkpoint.source import read_checkpoint, resolve
from polylm_torch.checkpoint.state import MAX_TOWERS, Checkpoint, Curriculum, Run, TrainingState
from polylm_torch.checkpoint.tensorflow.read import Overrides
from polylm_torch.corpus.prepare import Preparer
from polylm_torch.corpus.store import Corpus, open_corpus
from polylm_torch.errors import DescriptionError, InputError
from polylm_torch.files import read_lines
from polylm_torch.model.config import ModelConfig
from polylm_torch.sense_model import build_network
from polylm_torch.text.streams import new_stream
from polylm_torch.text.vocabulary_files import read_counts, read_n_senses
from polylm_torch.training.curriculum import require_room
from polylm_torch.training.growth import grow, with_disambiguation
from polylm_torch.training.held_out import examples_to_set_aside
from polylm_torch.training.job import Job
from polylm_torch.training.ranks import Ranks
from polylm_torch.training.raw_text import prepare_text
from polylm_torch.training.recipes import recipe_named
from polylm_torch.training.recipes.base import gather_ingredients
from polylm_torch.training.stage import Stage
from polylm_torch.training.suitability import describe_corpus, require_suitable

log = logging.getLogger(__name__)

_THRESHOLDS = ("min_occurrences_for_vocab", "min_occurrences_for_polysemy")


class RunState(NamedTuple):
    """A run, and the state that it has reached."""

    checkpoint: Checkpoint
    run: Run

    @property
    def stage(self) -> Stage:
        return recipe_named(self.run.recipe).stage(self.run.stages_left)


def plan(job: Job, ranks: Ranks) -> RunState:
    if job.n_senses_file and not any(read_lines(job.n_senses_file, verbatim=True)):
        raise InputError(f"{job.n_senses_file} is empty, so no word would get senses from it")
    if locate.is_ours(job.model_dir):
        start = _resumed(job)
    elif job.init_from:
        start = _continued(job, ranks)
    else:
        start = _new(job)
    corpus = open_corpus(job.corpus_path, start.checkpoint.model, job.cache / "corpus")
    describe_corpus("corpus", corpus, start.checkpoint.model)
    is_new_text = start.run.corpus != corpus.digest
    run = _on_new_text(start, corpus, job) if is_new_text else start.run
    run = replace(
        run,
        origin=run.origin or _origin(job),
        seed=run.seed if job.seed is None else job.seed,
        precision=job.precision or run.precision,
        curriculum=_curriculum(run.curriculum, job),
    )
    if start.checkpoint.training.global_step and start.checkpoint.training.adam is None:
        log.info("the model has no optimiser state: Adam's moments start fresh")
    state = _with_towers(start.checkpoint.training, job, ranks.size, is_under_way=bool(start.run.corpus))
    gently = ((is_new_text and run.is_continued) or state.adam is None) and "learning_rate" not in job.flags
    state, last_step = start.stage.scheduled(state, run, job.steps, gently)
    if start.run.corpus and run.curriculum != start.run.curriculum:
        log.info("the curriculum changes from here on")
    require_room(run.curriculum, len(corpus) - run.set_aside, last_step - run.first_step)
    return RunState(Checkpoint(start.checkpoint.model, state), replace(run, last_step=last_step))


def _new(job: Job) -> RunState:
    if job.extend_vocab or job.checkpoint_version is not None:
        flag = "--extend_vocab" if job.extend_vocab else "--checkpoint_version"
        raise InputError(f"{flag} needs a model to start from, but {job.model_dir} holds none; give --init_from")
    recipe, flags = recipe_named(job.preset), _flags(job)
    stream = new_stream(job.token_stream or "lemmas", job.language)
    prepare_text(job, Preparer(stream, max_seq_len=flags.get("max_seq_len", ModelConfig.max_seq_len)))
    model, options, settings = recipe.begin(gather_ingredients(job, flags))
    run = Run(0, 0, recipe=recipe.name, stages_left=len(recipe.stages) - 1, settings=settings)
    return RunState(Checkpoint(model, TrainingState(options)), run)


def _resumed(job: Job) -> RunState:
    checkpoint = with_disambiguation(read_checkpoint(job.model_dir), job)
    step = checkpoint.training.global_step
    if job.checkpoint_version not in (None, step) and not job.init_from:
        raise InputError(
            f"{job.model_dir} is at step {step}, and going back would overwrite that. To start something new from "
            f"there:\n  {job.continuing(job.model_dir, job.checkpoint_version).command()}"
        )
    run = checkpoint.run or Run(step, step, is_continued=True)
    if run.stages_left >= len(recipe_named(run.recipe).stages):
        raise InputError(f"{checkpoint.sources['config']} is malformed: its recipe has no such stage")
    for flag, value in _origin(job).items():
        if value and value != run.origin.get(flag):
            raise InputError(
                f"{job.model_dir} holds a model that was not started with this --{flag}; drop the flag to "
                f"resume it. To start something new from it:\n  {job.continuing(job.model_dir).command()}"
            )
    prepare_text(job, Preparer.like(checkpoint.model))
    log.info("resuming %s from step %s", job.model_dir, f"{step:,}")
    return _with_flags(RunState(checkpoint, run), job, job.model_dir)


def _continued(job: Job, ranks: Ranks) -> RunState:
    source, recipe = str(job.init_from), recipe_named(job.preset)
    if len(recipe.stages) > 1:
        raise InputError(f"--preset {job.preset} trains from scratch; drop it to continue from --init_from")
    # These flags can describe the source, or ask for a change to it. They describe it only if it needs that.
    described = (job.flags.get(name) for name in ("n_attention_heads", *_THRESHOLDS))
    try:
        checkpoint = read_checkpoint(source, job.checkpoint_version, Overrides(job.vocab_path))
    except DescriptionError:
        checkpoint = read_checkpoint(
            source, job.checkpoint_version, Overrides(job.vocab_path, job.n_senses_file, *described)
        )
    checkpoint.require_whole_model(source)
    step = checkpoint.training.global_step
    log.info("continuing %s from step %s", source, f"{step:,}")
    checkpoint = with_disambiguation(checkpoint, job)
    checkpoint, run = _with_flags(
        RunState(checkpoint, Run(step, step, recipe=recipe.name, is_continued=True)), job, source
    )
    prepare_text(job, Preparer.like(checkpoint.model))
    return RunState(grow(checkpoint, job, ranks.device), run)


def _flags(job: Job) -> dict[str, Any]:
    return {**recipe_named(job.preset).flags, **job.flags}


def _with_flags(start: RunState, job: Job, source: Path | str) -> RunState:
    model, state, flags = start.checkpoint.model, start.checkpoint.training, _flags(job)
    of_stream = {"token_stream": model.stream.name, "language": model.stream.language}
    fixed = asdict(start.stage.final_config(model.config)) | of_stream
    # Neither has weights. But a prism layer changes what they compute, so it is not for a run that is under way.
    free = ["dropout"] if start.run.corpus else ["dropout", "prism"]
    if not job.extend_vocab:
        fixed |= {name: getattr(state.options, name) for name in _THRESHOLDS}
    for name, value in (flags | {name: getattr(job, name) or own for name, own in of_stream.items()}).items():
        if name not in free and fixed.get(name, value) != value:
            raise InputError(f"--{name}={value} contradicts the checkpoint in {source}, which has {fixed[name]}")
    config = with_flags(model.config, {name: flags[name] for name in free if name in flags})
    model = replace(model, network=build_network(config, model.vocabulary, model.weights))
    options = with_flags(state.options, flags)
    # A new n_batches asks for the original's schedule again.
    restart = state.restart if options.n_batches == state.options.n_batches else None
    return RunState(Checkpoint(model, replace(state, options=options, restart=restart)), start.run)


def _curriculum(before: Curriculum, job: Job) -> Curriculum:
    cumulative = before.cumulative if job.cumulative is None else job.cumulative
    return Curriculum(job.curriculum or before.order, job.stages or before.stages, cumulative)


def _on_new_text(start: RunState, corpus: Corpus, job: Job) -> Run:
    checkpoint, run = start
    if not job.allow_mismatch:
        require_suitable(job.corpus_path, corpus, checkpoint.model, "add its words with --extend_vocab")
    start.stage.check_corpus(checkpoint, run, corpus)
    if run.corpus:
        log.info("the corpus has changed since the last checkpoint: starting a new pass over it")
        run = replace(run, is_continued=not run.stages_left)
    set_aside = examples_to_set_aside(corpus) if run.is_continued and not job.valid_path else 0
    return replace(run, corpus=corpus.digest, position=(0, 0), set_aside=set_aside)


def _with_towers(state: TrainingState, job: Job, n_ranks: int, is_under_way: bool) -> TrainingState:
    """A run keeps its number of towers on any number of ranks, unless --accumulate asks for another."""
    if job.accumulate or not state.towers:
        towers = n_ranks * (job.accumulate or 1)
    else:
        towers = state.towers if is_under_way else max(state.towers, n_ranks)
    if towers > MAX_TOWERS:
        raise InputError(f"--accumulate gives {towers:,} towers, and the limit is {MAX_TOWERS:,}")
    if state.towers and towers != state.towers:
        rows = state.options.batch_size
        log.info("the batch changes from %d to %d towers of %d rows", state.towers, towers, rows)
    if is_under_way and not state.towers and not job.accumulate:
        log.info("this folder does not record its towers; if the run had --accumulate, stop and give it again")
    if towers < n_ranks:
        log.info("this run has fewer towers than ranks, so some idle; --accumulate 1 gives each a tower")
    return replace(state, towers=towers)


def _origin(job: Job) -> dict[str, str]:
    """The flags that act only when a run begins, so that a resumed one can tell they have not changed."""

    def digest(content: object) -> str:
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]

    vocabulary, senses, recipe = job.vocab_path, job.n_senses_file, recipe_named(job.preset)
    return {
        "init_from": digest(str(resolve(job.init_from).resolve())) if job.init_from else "",
        "preset": "" if recipe.name == Run.recipe else recipe.name,
        "extend_vocab": "yes" if job.extend_vocab else "",
        "vocab_path": digest(dict(read_counts(vocabulary))) if vocabulary else "",
        "n_senses_file": digest(read_n_senses(senses, max_senses=1 << 30)) if senses else "",
    }
