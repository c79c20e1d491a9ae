"""The sizes of a model, under the names and with the defaults of the original's flags."""

from dataclasses import dataclass

from polylm_torch.errors import InputError

# Far above any real model's, so that a mistyped size is refused before it takes all the memory.
_LIMITS = {
    "embedding_size": 16_384,
    "bert_intermediate_size": 131_072,
    "n_disambiguation_layers": 256,
    "n_prediction_layers": 256,
    "n_attention_heads": 16_384,
    "max_seq_len": 65_536,
    "max_senses_per_word": 1024,
}

GRANULARITIES = "coarse", "fine"
SOURCES = "prediction", "disambiguation"  # of a word's sense probabilities: qp and qd
WIDE = 512  # from this width on, most of the time goes into the dense layers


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
    contextualiser: str = "bert"  # the original has neither this flag nor the next
    prism: bool = False  # whether the prediction encoder ends in a prism layer

    def __post_init__(self) -> None:
        floors = {"max_seq_len": 3, "n_disambiguation_layers": int(self.use_disambiguation_layer)}
        for name, most in _LIMITS.items():
            least = floors.get(name, 1)
            if not least <= getattr(self, name) <= most:
                raise InputError(f"--{name} must be from {least} to {most:,}, not {getattr(self, name)}")
        if self.contextualiser == "bert" and self.embedding_size % self.n_attention_heads:
            raise InputError(
                f"--n_attention_heads={self.n_attention_heads} does not divide --embedding_size={self.embedding_size}"
            )
        if not 0 <= self.dropout < 1:
            raise InputError(f"--dropout must be at least 0 and below 1, not {self.dropout}")

    @property
    def kind(self) -> str:
        return self.contextualiser + " with a prism layer" * self.prism

    @property
    def encoders(self) -> dict[str, int]:
        """The number of layers of each encoder that the model has."""
        first = {"disambiguation": self.n_disambiguation_layers} if self.use_disambiguation_layer else {}
        return first | {"prediction": self.n_prediction_layers}
