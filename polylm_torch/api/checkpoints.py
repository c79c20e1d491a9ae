"""`polylm convert`, `export`, `info` and `download`. docs/checkpoints.md describes the formats."""

from dataclasses import asdict, dataclass
from pathlib import Path

from polylm_torch.api.checks import PathName, as_path
from polylm_torch.api.opening import ModelLike, ModelSource, checkpoint_of, name_of, source_of
from polylm_torch.api.outputs import guarding
from polylm_torch.checkpoint import published, source
from polylm_torch.checkpoint.folder import write_folder
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.pretrained.hub import SCHEME
from polylm_torch.checkpoint.state import Checkpoint, Restart
from polylm_torch.checkpoint.tensorflow.write import export_original
from polylm_torch.checkpoint.word2vec import export_word2vec
from polylm_torch.errors import InputError, require_choice
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.usage import SenseUsage, sense_usage
from polylm_torch.training.schedule import Rates, rates_at
from polylm_torch.writing import require_empty

FORMATS = "tf", "word2vec", "compact"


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
    def of(cls, checkpoint: Checkpoint) -> "ModelInfo":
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


def info(model: ModelLike) -> ModelInfo:
    """`polylm info`: describe a model.

    Args:
        model: One that is loaded, or its name or path.

    Returns:
        Its sizes, step, schedule and senses in use.

    Raises:
        InputError: If it cannot be found, fetched or read.
    """
    return ModelInfo.of(checkpoint_of(model, with_optimizer=True))


def convert(model: ModelLike, out: PathName) -> ModelInfo:
    """`polylm convert`: write a checkpoint of the original, or any other model, as a self-contained folder of ours.

    Args:
        model: Its name or path. One that is loaded already has no optimiser state.
        out: A new folder.

    Returns:
        A description of what was read.

    Raises:
        InputError: If the model cannot be read, or `out` is not empty.
    """
    folder = as_path(out, "out")
    require_empty(folder)
    with guarding(folders=[folder]):
        checkpoint = checkpoint_of(model, with_optimizer=True)
        write_folder(checkpoint, folder)
    return ModelInfo.of(checkpoint)


def export(model: ModelLike, out: PathName, format: str, *, granularity: str | None = None) -> TrainingOptions | None:
    """`polylm export`: write a model in another format.

    Args:
        model: One that is loaded, or its name or path.
        out: A new folder, or for word2vec a new file.
        format: `tf`, a folder for the original program; `word2vec`, sense vectors with keys such as `bank#2`, binary
            if the name has `.bin`; or `compact`, our folder with float16 weights and no optimiser state.
        granularity: For `word2vec`, `coarse` or `fine` senses. By default, those that the model was loaded with.

    Returns:
        For `tf`, the options with which the original goes on training it, as its `flags` file has them.

    Raises:
        InputError: If `out` exists, or the format cannot hold this model.
    """
    require_choice("format", format, FORMATS)
    path = as_path(out, "out")
    if format != "word2vec":
        require_empty(path)
    elif path.is_file():
        raise InputError(f"{path} exists; choose a new file")
    with guarding([path]) if format == "word2vec" else guarding(folders=[path]):
        checkpoint = checkpoint_of(model, with_optimizer=format == "tf")
        checkpoint.require_whole_model(name_of(model))
        if format == "tf":
            return export_original(checkpoint, path)
        if format == "word2vec":
            export_word2vec(checkpoint.model.at_granularity(granularity), path)
        else:
            write_folder(checkpoint, path, compact=True)
    return None


def download(name: str | ModelSource) -> Path:
    """`polylm download`: fetch a model into the cache, so that it opens with no network.

    Args:
        name: `wiki-bert`, `multilingual`, `hf://org/name`, or the authors' `base` or `large`.

    Returns:
        Its folder.

    Raises:
        InputError: If the name is none of those, or the model cannot be fetched or used.
    """
    named = source_of(name)
    if named.path in published.URLS:
        return source.download(str(named.path), named.overrides)
    if named.path in source.SHIPPED or str(named.path).startswith(SCHEME):
        return named.read().sources["config"].parent
    raise InputError(f"{named.path!r} is not wiki-bert, multilingual, base, large or of the form {SCHEME}org/name")
