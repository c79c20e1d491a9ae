"""What `polylm train` was asked to do."""

import shlex
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from polylm_torch.checkpoint import locate

PREPARED_FOLDER = ".prepared"  # in the run's, for --text


@dataclass(frozen=True)
class Job:
    """Its fields are named as the flags are. None keeps the value of the run that is resumed."""

    model_dir: Path
    corpus_path: Path
    flags: dict[str, Any] = field(default_factory=dict)  # the fields of ModelConfig and TrainingOptions given
    text: tuple[Path, ...] = ()  # raw text, from which corpus_path is made
    text_format: str | None = None
    text_field: str = "text"
    language: str | None = None
    preset: str | None = None
    steps: int | None = None
    init_from: str | None = None
    checkpoint_version: int | None = None
    vocab_path: Path | None = None
    n_senses_file: Path | None = None
    token_stream: str | None = None
    extend_vocab: bool = False
    allow_mismatch: bool = False
    valid_path: Path | None = None
    seed: int | None = None
    precision: str | None = None
    device: str = "auto"
    gpus: tuple[int, ...] = ()
    accumulate: int | None = None

    @property
    def cache(self) -> Path:
        return self.model_dir / ".token-ids"

    def command(self) -> str:
        """The command line that asks for this job."""
        given = {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}
        words = ["polylm", "train"]
        for name, value in (given | self.flags).items():
            if isinstance(value, bool):
                words.append(f"--{'' if value else 'no'}{name}")
            elif name == "text":
                words += "--text", *map(str, value)
            elif name != "flags" and not (name == "corpus_path" and self.text):
                words += f"--{name}", ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        return shlex.join(words)

    def continuing(self, source: Path, version: int | None = None) -> "Job":
        """The job that trains a copy of `source` in the same way, in a new folder."""
        job = replace(self, init_from=str(source), checkpoint_version=version, preset=None, steps=self.steps or 1000)
        vocab_path = None if locate.is_ours(source) else self.vocab_path
        return replace(job, model_dir=Path(f"{self.model_dir}-continued"), vocab_path=vocab_path)
