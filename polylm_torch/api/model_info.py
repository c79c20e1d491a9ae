"""What `info` and `convert` return."""

from dataclasses import asdict, dataclass
from pathlib import Path

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import Checkpoint, Restart
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.usage import SenseUsage, sense_usage
from polylm_torch.training.schedule import Rates, rates_at


@dataclass(frozen=True)
class ModelInfo:
    """A model's sizes, step, schedule and senses in use."""

    files: dict[str, Path]  # that it was read from, by role
    model: ModelConfig
    parameters: int
    tokens: int
    senses: int
    words_with_senses: int  # with several
    sense_usage: SenseUsage
    token_stream: str
    stream_description: str
    language: str
    reads_visible: bool
    has_map: bool  # for its meaning vectors
    encoder: str | None  # on the Hub, if the model is that with nothing added but senses
    global_step: int
    training: TrainingOptions
    towers: int | None
    restart: Restart | None
    next_rates: Rates
    has_moments: bool  # Adam's

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> ModelInfo:
        model = checkpoint.model
        state = checkpoint.training
        return cls(
            files=dict(checkpoint.sources),
            model=model.config,
            parameters=model.n_parameters,
            tokens=len(model.vocabulary),
            senses=sum(model.vocabulary.n_senses),
            words_with_senses=sum(n > 1 for n in model.vocabulary.n_senses),
            sense_usage=sense_usage(model.network),
            token_stream=model.stream.name,
            stream_description=model.stream.description,
            language=model.stream.language,
            reads_visible=model.reads_visible,
            has_map=model.has_map,
            encoder=checkpoint.base.name if checkpoint.base else None,
            global_step=state.global_step,
            training=state.options,
            towers=state.towers,
            restart=state.restart,
            next_rates=rates_at(state.options, state.global_step, state.restart),
            has_moments=state.adam is not None,
        )

    def figures(self) -> dict[str, object]:
        """What `--json` writes."""
        names = "global_step parameters tokens senses model training token_stream language reads_visible towers restart"
        fields = asdict(self)
        return {**{name: fields[name] for name in names.split()}, "senses_in_use": self.sense_usage.in_use}
