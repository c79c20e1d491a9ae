"""The sizes of a model, under the names and with the defaults of the original's flags."""

from dataclasses import dataclass, fields

from polylm_torch.errors import InputError


@dataclass(frozen=True)
class ModelConfig:
    embedding_size: int = 128  # D
    bert_intermediate_size: int = 512  # F
    n_disambiguation_layers: int = 4
    n_prediction_layers: int = 8
    n_attention_heads: int = 8  # H
    max_seq_len: int = 128  # P, counting <S> and </S>
    max_senses_per_word: int = 8  # K
    use_disambiguation_layer: bool = True
    dropout: float = 0.1

    def __post_init__(self) -> None:
        for field in fields(self):
            least = 3 if field.name == "max_seq_len" else 1
            if field.name == "n_disambiguation_layers" and not self.use_disambiguation_layer:
                least = 0
            if field.type is int and getattr(self, field.name) < least:
                raise InputError(f"--{field.name} must be at least {least}, not {getattr(self, field.name)}")
        if self.embedding_size % self.n_attention_heads:
            raise InputError(
                f"--n_attention_heads={self.n_attention_heads} does not divide --embedding_size={self.embedding_size}"
            )
        if not 0 <= self.dropout < 1:
            raise InputError(f"--dropout must be at least 0 and below 1, not {self.dropout}")
