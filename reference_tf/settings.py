"""The numbers that define a model and its training, under the names of the original's flags."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    embedding_size: int
    bert_intermediate_size: int
    n_disambiguation_layers: int
    n_prediction_layers: int
    n_attention_heads: int
    max_seq_len: int
    max_senses_per_word: int
    use_disambiguation_layer: bool
    dropout: float


@dataclass(frozen=True)
class Schedule:
    n_batches: int
    learning_rate: float
    lr_warmup_steps: int
    anneal_lr: bool
    dl_r: float
    dl_warmup_steps: int
    ml_coeff: float
    ml_warmup_steps: int
    max_gradient_norm: float

    def values(self, global_step: int) -> dict[str, float]:
        s = global_step + 1
        lr = self.learning_rate
        dl_r = self.dl_r
        ml_coeff = self.ml_coeff
        if s < self.lr_warmup_steps:
            lr *= (s + 1) / self.lr_warmup_steps
        elif self.anneal_lr:
            lr *= (self.n_batches - s) / self.n_batches
        if s < self.dl_warmup_steps:
            dl_r = 1 + (dl_r - 1) * s / self.dl_warmup_steps
        if s < self.ml_warmup_steps:
            ml_coeff *= s / self.ml_warmup_steps
        return {"lr": lr, "dl_r": dl_r, "ml_coeff": ml_coeff}
