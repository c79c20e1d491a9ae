"""The object at the centre: a network, its vocabulary and its token stream.

Reading and writing folders, inducing senses, training, analysing and evaluating all take one.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from polylm_torch.errors import InputError, require_choice
from polylm_torch.model import int8
from polylm_torch.model.centres import NO_SENSE, NO_SENSE_NAME, Centres
from polylm_torch.model.config import GRANULARITIES, WIDE, ModelConfig
from polylm_torch.model.devices import CPU, choose_precision
from polylm_torch.model.meaning import MeaningSpace
from polylm_torch.model.polylm import PolyLM
from polylm_torch.pickling import WithoutCaches
from polylm_torch.text.languages import checked_language, language_code
from polylm_torch.text.streams.base import TokenStream
from polylm_torch.text.streams.pieces import ATTACHED, PieceStream
from polylm_torch.text.vocabulary import Vocabulary

MAX_PARAMETERS = 20_000_000_000
BY_TOKEN = "sense_weights", "mean_qp", "mean_qd"  # the weights [V, K]
TABLES = "embeddings", "biases", *BY_TOKEN  # those that are no encoder's


@dataclass(frozen=True, eq=False, repr=False)
class SenseModel(WithoutCaches):
    network: PolyLM
    vocabulary: Vocabulary
    stream: TokenStream
    reads_visible: bool = False  # whether a word's sense is read with the word in its place, or with it masked
    space: MeaningSpace | None = field(default=None, kw_only=True)  # once it has a map, or senses that depend on it
    # For each word whose senses are read from meaning vectors. Those of the others are read from r.
    centres: Mapping[str, Centres] = field(default_factory=dict, kw_only=True)
    examples: bytes = field(default=b"", kw_only=True)  # the table of those that it was taught, as its file holds it
    granularity: str = field(default="coarse", kw_only=True)  # of the senses in its answers

    @property
    def parts(self) -> dict[str, Any]:
        """The fields above, from which a subclass makes the same model."""
        return {part.name: getattr(self, part.name) for part in fields(SenseModel)}

    @property
    def config(self) -> ModelConfig:
        return self.network.config

    @property
    def weights(self) -> dict[str, Tensor]:
        """The network's own tensors, by their keys in its state dict."""
        return self.network.state_dict()

    @property
    def device(self) -> torch.device:
        return self.network.embeddings.device

    @property
    def n_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    @property
    def fingerprint(self) -> str:
        """It changes with any training, and with any new sense or map, and is quick to take."""
        digest = hashlib.sha256(repr(sorted(self.vocabulary.names.items())).encode() if self.vocabulary.names else b"")
        of_space = vars(self.space).values() if self.space else ()
        centres = (tensor for word in sorted(self.centres) for tensor in self.centres[word])
        for tensor in self.network.biases, self.network.mean_qp, *of_space, *centres:
            if tensor is not None:
                digest.update(tensor.detach().float().cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    @property
    def has_map(self) -> bool:
        return self.space is not None and self.space.map is not None

    @property
    def judges_by_meaning(self) -> bool:
        """Whether meaning vectors tell its senses apart better than r, which they do not at a bare masked slot."""
        return self.reads_visible or self.has_map

    @property
    def is_untrained_encoder(self) -> bool:
        """Whether it is a pretrained encoder with nothing added but senses.

        The weights tell, however it was trained: the attention of its head's layer adds exactly 0 until the first step.
        """
        if not self.stream.has_pieces or self.config.use_disambiguation_layer:
            return False
        head = f"prediction.bert.encoder.layer_{self.config.n_prediction_layers - 1}"
        bias = self.weights.get(f"{head}.attention.output.dense.bias")
        return bias is not None and not bias.any()

    def on(self, device: torch.device = CPU, precision: torch.dtype | None = None, copy: bool = False) -> SenseModel:
        """The same model on a device and in a precision. Unless `copy`, it shares the tensors that need not move."""
        weights = {key: tensor.to(device, copy=copy) for key, tensor in self.weights.items()}
        return replace(self, network=build_network(self.config, self.vocabulary, weights, precision).to(device))

    def fast_precision(self, device: torch.device) -> torch.dtype:
        """A model that was trained here or by the original keeps float32, in which its parity is proved."""
        if not self.stream.has_pieces or self.config.embedding_size < WIDE:
            return torch.float32
        return torch.int8 if int8.pays(device) else choose_precision("auto", device)

    def in_language(self, language: str | None) -> Self:
        """The same model, finding lemmas in another language. None keeps its own."""
        if language is None or language_code(language) == self.stream.language:
            return self
        if self.stream.has_lemmas:
            raise InputError(
                f"this model reads lemmas of the language {self.stream.language!r}, not of {language!r}. "
                "For another language, use the model `multilingual`"
            )
        return replace(self, stream=replace(self.stream, language=checked_language(language)))

    def at_granularity(self, granularity: str | None) -> Self:
        """The same model, answering with its `coarse` or its `fine` senses. None keeps its own."""
        if granularity is None or granularity == self.granularity:
            return self
        require_choice("granularity", granularity, GRANULARITIES)
        return self._at_other_granularity

    @cached_property
    def _at_other_granularity(self) -> Self:
        """Kept, with all that it caches, for queries in a loop."""
        return replace(self, granularity="fine" if self.granularity == "coarse" else "coarse")

    def for_training(self) -> Self:
        """Training moves the embeddings and not the centres, so from then on every sense is read from r."""
        return replace(self, space=self.space if self.has_map else None, centres={})

    def __contains__(self, word: str) -> bool:
        return word in self.vocabulary and word not in self.vocabulary.spelling.special_tokens

    def word_id(self, word: str) -> int:
        """Never that of the unknown token, whose senses would say nothing about the word."""
        if word not in self:
            raise InputError(f"unknown word: {word!r} {self.stream.why_unknown(word)}")
        return self.vocabulary.id(word)

    def filler_id(self, word: str) -> int:
        """Of a word that is to fill a masked slot."""
        tokens = self.stream.corpus_tokens(f" {word}")
        if len(tokens) > 1:
            raise InputError(f"{word!r} is several pieces, {tokens}, and a slot holds one")
        return self.word_id(word)

    def n_senses(self, word: str) -> int:
        """At the model's granularity. It is 1 for an unknown word."""
        return 1 + max(self.sense_numbers(self.vocabulary.id(word))) if word in self else 1

    def sense_numbers(self, token: int) -> list[int]:
        """For each of a token's embeddings, the sense that it counts for at the model's granularity, from 0."""
        if self.granularity == "coarse":
            return self.vocabulary.groups_of(token)
        return list(range(self.vocabulary.n_senses[token]))

    def stored_substitutes(self, word: str) -> list[list[str]]:
        """Of each sense that was induced, at the model's granularity."""
        fine = self.vocabulary.substitutes.get(word, [])
        return self.vocabulary.coarse_substitutes.get(word, fine) if self.granularity == "coarse" else fine

    def sense_name(self, word: str, number: int) -> str:
        """The one that it was taught, or else none. A fine sense has the name of its coarse one."""
        if number == NO_SENSE:
            return NO_SENSE_NAME
        names = self.vocabulary.names.get(word)
        if not names:
            return ""
        index = number - 1
        if self.granularity == "fine":
            index = self.vocabulary.groups_of(self.vocabulary.id(word))[index]
        return names[index] if index < len(names) else ""  # training may have added a sense

    def has_senses(self, word: str) -> bool:
        """Several fine ones, or one that `induce` or `teach` made its only one."""
        has_several = word in self and self.vocabulary.n_senses[self.vocabulary.id(word)] > 1
        return has_several or word in self.vocabulary.substitutes

    @cached_property
    def word_ids(self) -> np.ndarray:
        """The ids of all but the special tokens and the suffixes."""
        special = self.vocabulary.spelling.special_tokens
        ids = self.vocabulary.ids.items()
        return np.array([i for token, i in ids if token not in special and not self.stream.is_suffix(token)], np.int64)

    @cached_property
    def unspaced_spellings(self) -> tuple[list[int], list[int]]:
        """The ids of the words that have another piece for where no space comes before them, and of those pieces."""
        ids = self.vocabulary.ids
        words = [self.vocabulary.tokens[token] for token in self.predicted_word_ids]
        words = [word for word in words if ATTACHED + word in ids]
        return [ids[word] for word in words], [ids[ATTACHED + word] for word in words]

    @cached_property
    def predicted_word_ids(self) -> np.ndarray:
        """Those that can fill a slot. A word of several pieces has an entry for its senses alone."""
        n_tokens = len(self.stream.pieces) if isinstance(self.stream, PieceStream) else len(self.vocabulary)
        return self.word_ids[self.word_ids < n_tokens]


def numbered(word: str, number: int) -> str:
    """What a sense is called if it has no name."""
    return f"{word}#{number}"


def empty_network(config: ModelConfig, vocabulary: Vocabulary, precision: torch.dtype | None = None) -> PolyLM:
    """A network whose parameters have shapes but no memory."""
    with torch.device("meta"):
        return PolyLM(config, vocabulary.n_senses, vocabulary.unpredictable_ids, precision)


def build_network(
    config: ModelConfig, vocabulary: Vocabulary, weights: Mapping[str, Tensor], precision: torch.dtype | None = None
) -> PolyLM:
    """A network in evaluation mode that shares the given tensors."""
    network = empty_network(config, vocabulary, precision)
    network.load_state_dict(weights, assign=True)
    if precision == torch.int8:
        int8.use_int8(network)
    return network.eval()


def new_network(config: ModelConfig, vocabulary: Vocabulary, generator: torch.Generator) -> PolyLM:
    """A network with random weights, as the original draws them."""
    size = sum(parameter.numel() for parameter in empty_network(config, vocabulary).parameters())
    if size > MAX_PARAMETERS:
        raise InputError(f"these sizes give {size:,} parameters, and the limit is {MAX_PARAMETERS:,}; check the flags")
    return PolyLM(config, vocabulary.n_senses, vocabulary.unpredictable_ids).initialise(generator).eval()
