"""A stage of a recipe: a stretch of steps with its own batches, optimiser and schedule."""

import logging
from dataclasses import replace

import torch

from polylm_torch.checkpoint.state import CONTINUING_RATE, Checkpoint, Restart, Run, TrainingState
from polylm_torch.corpus.store import Corpus
from polylm_torch.errors import InputError
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.polylm import PolyLM
from polylm_torch.training.adam import TensorFlowAdam
from polylm_torch.training.batches import Batches
from polylm_torch.training.curriculum import Portion
from polylm_torch.training.schedule import Rates, rates_at, reason_to_restart

log = logging.getLogger(__name__)


class Stage:
    """As it stands, this is how the paper trains. A recipe overrides what it does differently."""

    def enter(self, checkpoint: Checkpoint, run: Run, corpus: Corpus, device: torch.device) -> Checkpoint:
        """Turn the previous stage's result into this one's start. It is not called for a recipe's first stage."""
        return checkpoint

    def batches(self, checkpoint: Checkpoint, portion: Portion, seed: int) -> Batches:
        return Batches(portion, checkpoint.model.vocabulary, checkpoint.training.options, seed)

    def optimiser(self, network: PolyLM, state: TrainingState) -> TensorFlowAdam:
        return TensorFlowAdam(dict(network.named_parameters()), state.adam)

    def rates(self, state: TrainingState, global_step: int) -> Rates:
        return rates_at(state.options, global_step, state.restart)

    def last_step(self, state: TrainingState, run: Run) -> int:
        return run.last_step

    def final_config(self, config: ModelConfig) -> ModelConfig:
        """The sizes that a model of this stage ends the recipe with. Flags describe those."""
        return config

    def check_corpus(self, checkpoint: Checkpoint, run: Run, corpus: Corpus) -> None:
        """Refuse now a corpus that a later stage could not use."""

    def scheduled(self, state: TrainingState, run: Run, steps: int | None, gently: bool) -> tuple[TrainingState, int]:
        """The state with a schedule that reaches the run's last step, and that step.

        `gently` is for a trained model on new text or with no moments, when the user has named no rate.
        """
        step = state.global_step
        options = state.options
        restart = state.restart
        if steps:
            last_step = run.first_step + steps
        else:
            last_step = restart.start + restart.steps if restart else options.n_batches
            if last_step <= run.first_step:
                raise InputError(f"the model's schedule ended at step {last_step:,}; say how far to go on with --steps")
        lacks_moments = gently and step > 0 and state.adam is None
        # The same end as before is the same run, whose schedule must not change under it.
        if (last_step == run.last_step and not lacks_moments) or last_step <= step:
            return state, last_step
        if reason := reason_to_restart(options, step, last_step, restart):
            reason = f"the model's schedule is used up: {reason}"
        elif lacks_moments:
            reason = "without Adam's moments the schedule's own rate would jolt the model"
        else:
            return state, last_step
        if gently:
            present_rate = self.rates(state, step).lr if state.adam else 0.0
            options = replace(options, learning_rate=min(options.learning_rate, max(CONTINUING_RATE, present_rate)))
        restart = Restart(step, last_step - step)
        log.info(
            "%s. A new one warms up over %d steps to a rate of %g, and decays linearly. --learning_rate sets another.",
            *(reason, restart.warmup_steps, options.learning_rate),
        )
        return replace(state, options=options, restart=restart), last_step
