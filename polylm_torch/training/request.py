"""What `polylm train` was asked to do."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "small": {
        "embedding_size": 128,
        "bert_intermediate_size": 512,
        "n_disambiguation_layers": 4,
        "n_prediction_layers": 8,
        "batch_size": 32,
    },
    "base": {
        "embedding_size": 256,
        "bert_intermediate_size": 1024,
        "n_disambiguation_layers": 4,
        "n_prediction_layers": 12,
        "batch_size": 32,
    },
    "quick": {
        "embedding_size": 192,
        "bert_intermediate_size": 768,
        "n_disambiguation_layers": 1,
        "n_prediction_layers": 4,
        "n_attention_heads": 6,
        "max_seq_len": 64,
        "dropout": 0.0,
        "batch_size": 64,
        "max_gradient_norm": 1.0,
        "masking_policy": "0.9 0.05 0.05",
        "save_every": 500,
        # These five govern the steps after the split.
        "learning_rate": 3e-4,
        "dl_r": 1.0,
        "dl_warmup_steps": 0,
        "ml_warmup_steps": 0,
        "lr_warmup_steps": 0,
    },
}


@dataclass(frozen=True)
class Request:
    model_dir: Path
    corpus_path: Path
    flags: dict[str, Any] = field(default_factory=dict)  # the fields of ModelConfig and TrainingOptions given
    preset: str | None = None
    steps: int | None = None
    init_from: str | None = None
    checkpoint_version: int | None = None
    vocab_path: Path | None = None
    n_senses_file: Path | None = None
    extend_vocab: bool = False
    valid_path: Path | None = None
    seed: int | None = None  # None, like precision, keeps that of the run being resumed
    precision: str | None = None
    device: str = "auto"
    gpus: tuple[int, ...] = ()
    accumulate: int = 1

    @property
    def all_flags(self) -> dict[str, Any]:
        return {**PRESETS.get(self.preset or "", {}), **self.flags}

    @property
    def cache(self) -> Path:
        return self.model_dir / ".token-ids"
