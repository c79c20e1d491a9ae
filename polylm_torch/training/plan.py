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
from polylm_torch.checkpoint.tensorflow.overrides import Overrides
from polylm_torch.corpus.prepare import Preparer
from polylm_torch.corpus.store import Corpus, open_corpus
from polylm_torch.errors import DescriptionError, InputError
from polylm_torch.files import read_lines
from polylm_torch.model.config import ModelConfig
from polylm_torch.ranks import Ranks
from polylm_torch.sense_model import build_network
from polylm_torch.text.languages import language_code
from polylm_torch.text.streams import new_stream
from polylm_torch.text.vocabulary_files import read_counts, read_n_senses
from polylm_torch.training.curriculum import require_room
from polylm_torch.training.growth import grow, with_disambiguation
from polylm_torch.training.held_out import examples_to_set_aside
from polylm_torch.training.job import Job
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
    is_under_way = bool(start.run.corpus)
    is_new_text = start.run.corpus != corpus.digest
    run = _on_new_text(start, corpus, job) if is_new_text else start.run
    run = _with_settings(run, job)
    state = _with_towers(start.checkpoint.training, job, ranks.size, is_under_way)
    lacks_moments = state.adam is None
    if state.global_step and lacks_moments:
        log.info("the model has no optimiser state: Adam's moments start fresh")
    # The model's own rate would undo what it has learned.
    is_fragile = lacks_moments or (is_new_text and run.is_continued)
    gently = is_fragile and "learning_rate" not in job.flags
    state, last_step = start.stage.scheduled(state, run, job.steps, gently)
    if is_under_way and run.curriculum != start.run.curriculum:
        log.info("the curriculum changes from here on")
    require_room(run.curriculum, len(corpus) - run.set_aside, last_step - run.first_step)
    checkpoint = Checkpoint(start.checkpoint.model, state)
    return RunState(checkpoint, replace(run, last_step=last_step))


def _new(job: Job) -> RunState:
    if job.extend_vocab or job.checkpoint_version is not None:
        flag = "--extend_vocab" if job.extend_vocab else "--checkpoint_version"
        raise InputError(f"{flag} needs a model to start from, but {job.model_dir} holds none; give --init_from")
    recipe = recipe_named(job.preset)
    flags = _flags(job)
    stream = new_stream(job.token_stream or "lemmas", job.language)
    max_seq_len = flags.get("max_seq_len", ModelConfig.max_seq_len)
    prepare_text(job, Preparer(stream, max_seq_len=max_seq_len))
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
    source = str(job.init_from)
    recipe = recipe_named(job.preset)
    if len(recipe.stages) > 1:
        raise InputError(f"--preset {job.preset} trains from scratch; drop it to continue from --init_from")
    checkpoint = _read_source(source, job)
    checkpoint.require_whole_model(source)
    step = checkpoint.training.global_step
    log.info("continuing %s from step %s", source, f"{step:,}")
    checkpoint = with_disambiguation(checkpoint, job)
    run = Run(step, step, recipe=recipe.name, is_continued=True)
    checkpoint, run = _with_flags(RunState(checkpoint, run), job, source)
    prepare_text(job, Preparer.like(checkpoint.model))
    return RunState(grow(checkpoint, job, ranks.device), run)


def _read_source(source: str, job: Job) -> Checkpoint:
    """Some flags can describe the source, or ask for a change to it. They describe it only if it needs that."""
    try:
        return read_checkpoint(source, job.checkpoint_version, Overrides(job.vocab_path))
    except DescriptionError:
        sizes = {name: job.flags.get(name) for name in ("n_attention_heads", *_THRESHOLDS)}
        description = Overrides(job.vocab_path, job.n_senses_file, **sizes)
        return read_checkpoint(source, job.checkpoint_version, description)


def _flags(job: Job) -> dict[str, Any]:
    return {**recipe_named(job.preset).flags, **job.flags}


def _with_flags(start: RunState, job: Job, source: Path | str) -> RunState:
    flags = _flags(job)
    # Neither has weights. But a prism layer changes what they compute, so it is not for a run that is under way.
    changeable = ["dropout"] if start.run.corpus else ["dropout", "prism"]
    _require_no_contradiction(start, job, changeable, source)

    model = start.checkpoint.model
    changes = {name: flags[name] for name in changeable if name in flags}
    config = with_flags(model.config, changes)
    network = build_network(config, model.vocabulary, model.weights)
    model = replace(model.for_training(), network=network)

    state = start.checkpoint.training
    options = with_flags(state.options, flags)
    # A new n_batches asks for the original's schedule again.
    restart = state.restart if options.n_batches == state.options.n_batches else None
    state = replace(state, options=options, restart=restart)
    return RunState(Checkpoint(model, state), start.run)


def _require_no_contradiction(start: RunState, job: Job, changeable: list[str], source: Path | str) -> None:
    model = start.checkpoint.model
    fixed = asdict(start.stage.final_config(model.config))
    fixed["token_stream"] = model.stream.name
    fixed["language"] = model.stream.language
    if not job.extend_vocab:
        for name in _THRESHOLDS:
            fixed[name] = getattr(start.checkpoint.training.options, name)
    asked = _flags(job)
    asked["token_stream"] = job.token_stream or model.stream.name
    asked["language"] = language_code(job.language or model.stream.language)
    for name, value in asked.items():
        if name in fixed and name not in changeable and value != fixed[name]:
            raise InputError(f"--{name}={value} contradicts the checkpoint in {source}, which has {fixed[name]}")


def _with_settings(run: Run, job: Job) -> Run:
    """What the job does not name stays as the run had it."""
    before = run.curriculum
    curriculum = Curriculum(
        order=job.curriculum or before.order,
        stages=job.stages or before.stages,
        cumulative=before.cumulative if job.cumulative is None else job.cumulative,
    )
    return replace(
        run,
        origin=run.origin or _origin(job),
        seed=run.seed if job.seed is None else job.seed,
        precision=job.precision or run.precision,
        compile=run.compile if job.compile is None else job.compile,
        curriculum=curriculum,
    )


def _on_new_text(start: RunState, corpus: Corpus, job: Job) -> Run:
    checkpoint, run = start
    if not job.allow_mismatch:
        require_suitable(job.corpus_path, corpus, checkpoint.model, "add its words with --extend_vocab")
    start.stage.check_corpus(checkpoint, run, corpus)
    if run.corpus:
        log.info("the corpus has changed since the last checkpoint: starting a new pass over it")
        run = replace(run, is_continued=not run.stages_left)
    needs_held_out_text = run.is_continued and not job.valid_path
    set_aside = examples_to_set_aside(corpus) if needs_held_out_text else 0
    return replace(run, corpus=corpus.digest, position=(0, 0), set_aside=set_aside)


def _with_towers(state: TrainingState, job: Job, n_ranks: int, is_under_way: bool) -> TrainingState:
    """A run keeps its number of towers on any number of ranks, unless --accumulate asks for another."""
    if job.accumulate or not state.towers:
        towers = n_ranks * (job.accumulate or 1)
    elif is_under_way:
        towers = state.towers
    else:
        towers = max(state.towers, n_ranks)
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
    origin = dict.fromkeys(("init_from", "preset", "extend_vocab", "vocab_path", "n_senses_file"), "")
    if job.init_from:
        folder = resolve(job.init_from).resolve()
        origin["init_from"] = _digest(str(folder))
    recipe = recipe_named(job.preset)
    if recipe.name != Run.recipe:
        origin["preset"] = recipe.name
    if job.extend_vocab:
        origin["extend_vocab"] = "yes"
    if job.vocab_path:
        counts = dict(read_counts(job.vocab_path))
        origin["vocab_path"] = _digest(counts)
    if job.n_senses_file:
        n_senses = read_n_senses(job.n_senses_file, max_senses=1 << 30)
        origin["n_senses_file"] = _digest(n_senses)
    return origin


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
