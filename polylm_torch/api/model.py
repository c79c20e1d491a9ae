"""A model that answers questions in plain strings. docs/python.md has examples."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np
import torch

from polylm_torch.api.checks import Errors, PathName, as_path, as_string, as_words, each_row
from polylm_torch.api.display import SenseList
from polylm_torch.api.find import find
from polylm_torch.api.opening import ModelSource, checkpoint_of, opened
from polylm_torch.api.questions import as_text
from polylm_torch.api.senses import sense_token
from polylm_torch.api.teach import Rows, teach
from polylm_torch.api.usage import usage
from polylm_torch.api.whole_texts import TextQuestions
from polylm_torch.checkpoint.folder import fits_its_base, write_folder
from polylm_torch.checkpoint.state import Base, TrainingState
from polylm_torch.checkpoint.tensorflow.overrides import Overrides
from polylm_torch.corpus.documents import Texts
from polylm_torch.corpus.prepare import split_examples
from polylm_torch.errors import InputError, require_whole
from polylm_torch.inference.fit import Event, fit_scores, unknown_words
from polylm_torch.inference.senses import Sense, senses_of
from polylm_torch.model.batch import Batch
from polylm_torch.model.devices import choose_device
from polylm_torch.model.polylm import PolyLM
from polylm_torch.occurrences.locating import Text
from polylm_torch.sense_model import SenseModel
from polylm_torch.training.masking import Masker

if TYPE_CHECKING:
    from polylm_torch.api.new_models import TaughtModel


@dataclass(frozen=True, eq=False, repr=False)
class LoadedModel(TextQuestions):
    """What `load` returns. `word in model` says whether a word is in its vocabulary. Threads can share it."""

    name: str = "model"
    training: TrainingState = field(default_factory=TrainingState)
    base: Base | None = None  # the encoder on the Hub that it was made from

    find = find
    usage = usage

    @classmethod
    def of(
        cls, model: SenseModel, name: str = "model", training: TrainingState | None = None, base: Base | None = None
    ) -> LoadedModel:
        return cls(**model.parts, name=name, training=training or TrainingState(), base=base)

    def __repr__(self) -> str:
        n_words = sum(n > 1 for n in self.vocabulary.n_senses)
        return f"<PolyLM {self.name}: {n_words:,} words with senses, on {self.device}>"

    @property
    def model(self) -> PolyLM:
        """The `nn.Module`."""
        return self.network

    def to(self, device: str | torch.device) -> LoadedModel:
        """Move the model, in place as a module does.

        Args:
            device: `cpu`, `cuda`, `cuda:1` and so on, or `auto`.

        Returns:
            The same model.

        Raises:
            InputError: If the device cannot be used.
        """
        self.network.to(choose_device(device))
        return self

    def save(self, path: PathName, *, slim: bool = True) -> None:
        """Write the model, with its weights as they now are.

        Args:
            path: A new or empty folder.
            slim: Where it is an `hf://` encoder or a built-in model with only senses added, save only those.

        Raises:
            InputError: If the folder is not empty, or a weight is not finite.
        """
        checkpoint = replace(checkpoint_of(self), base=self.base)
        has_additions = self.base and (self.base.parent.own_words if self.base.parent else self.vocabulary.substitutes)
        write_folder(
            checkpoint, as_path(path, "path"), is_slim=slim and bool(has_additions) and fits_its_base(checkpoint)
        )

    def teach(
        self,
        rows: Rows | None = None,
        *,
        names: Mapping[str, str] | None = None,
        text: Texts | None = None,
        **options: Any,
    ) -> TaughtModel:
        """A new model, in which words have the senses that you name. This one is not changed.

        Args:
            rows: A table with `word`, `sentence` and `label`, or the corrected rows of `usage`.
            names: Names for senses that it has, such as `{"bank#2": "river"}`. Senses with one name are merged.
            text: Raw text, whose occurrences refine the senses and give their shares.
            **options: The others of `polylm_torch.teach`, such as `out`.

        Returns:
            The new model.

        Raises:
            InputError: If no row can be read, or a sense that is to be named does not exist.
        """
        return teach(self, rows, names=names, text=text, **options)

    def senses(self, word: str, n_neighbours: int = 9, *, granularity: str | None = None) -> list[Sense]:
        """A word's senses.

        Args:
            word: A word or phrase of the vocabulary. An inflected form with no senses of its own has its lemma's.
            n_neighbours: How many of the nearest other words to give for each.
            granularity: `coarse` or `fine` senses. By default, those that the model was loaded with: `coarse`.

        Returns:
            The senses, in order of number.

        Raises:
            InputError: If the word is unknown.
        """
        return self.senses_batch([word], n_neighbours, granularity=granularity)[0]

    @overload
    def senses_batch(
        self, words: Iterable[str], n_neighbours: int = ..., *, granularity: str | None = ...
    ) -> list[list[Sense]]: ...
    @overload
    def senses_batch(
        self, words: Iterable[str], n_neighbours: int = ..., *, errors: Errors, granularity: str | None = ...
    ) -> list[list[Sense] | None]: ...
    def senses_batch(
        self, words: Iterable[str], n_neighbours: int = 9, *, errors: Errors = "raise", granularity: str | None = None
    ) -> Sequence[list[Sense] | None]:
        """`senses` for many words.

        Args:
            words: A list, or a data frame's column.
            n_neighbours: As for `senses`.
            errors: With `skip`, an unknown word gets None.
            granularity: As for `senses`.

        Returns:
            An answer for each word.

        Raises:
            InputError: For the first bad row, which it names, counting from 0.
        """
        require_whole("n_neighbours", n_neighbours)
        tokens = each_row(lambda word: sense_token(self, as_string(word, "word")), errors, words)
        model = self.at_granularity(granularity)
        answers = iter(senses_of(model, [token for token in tokens if token is not None], n_neighbours))
        return [None if token is None else SenseList(next(answers)) for token in tokens]

    def fit(self, verb: str, role: str, fillers: Iterable[str], agent: str | None = None) -> np.ndarray:
        """How well nouns fill a role of a verb.

        Args:
            verb: In its dictionary form, as are the nouns.
            role: `agent`, `patient`, `recipient`, `instrument` or `location`, or PropBank's name for one.
            fillers: The nouns.
            agent: Who acts, for the other roles. By default, someone.

        Returns:
            A score for each noun. Higher is better.

        Raises:
            InputError: If a word or the role is unknown, or the model is not English.
        """
        verb = as_string(verb, "verb")
        role = as_string(role, "role")
        agent = None if agent is None else as_string(agent, "agent")
        events = [Event(verb, role, filler, agent).checked() for filler in as_words(fillers)]
        for event in events:
            if unknown := unknown_words(self, event):
                raise InputError(f"unknown word: {unknown[0]!r} is not in the model's vocabulary")
        return fit_scores(self, events)[0] if events else np.empty(0)

    def probe(self, name: str, data: PathName, **options: int | str | PathName | None) -> dict[str, object]:
        """The figures of `polylm_torch.probe`.

        Args:
            name: `layers`, `bands`, `fit` or `paraphrase`.
            data: The probe's file or folder.
            **options: Those of `polylm_torch.probe`.

        Returns:
            What `polylm probe --json` writes.

        Raises:
            InputError: If an option or the data does not suit the probe.
        """
        from polylm_torch.api.probe import probe  # whose libraries are slow to import

        return probe(self, name, data, **cast(dict[str, Any], options)).figures()

    def batch(self, texts: Iterable[Text], mask_prob: float | None = None, seed: int | None = None) -> Batch:
        """Texts as the module takes them, masked as in training, with at least one target in each row.

        Args:
            texts: Raw texts, or lists of prepared tokens. A long one becomes several rows.
            mask_prob: The share of tokens that are targets. By default, the model's own.
            seed: For the same targets each time.

        Returns:
            A batch on the model's device.

        Raises:
            InputError: If a text is of another type, or none holds a word.
        """

        def examples_of(given: object) -> list[list[str]]:
            text = as_text(given)
            tokens = self.stream.tokens(text) if isinstance(text, str) else list(text)
            return list(split_examples(tokens, self.config.max_seq_len - 2, self.stream))

        examples = [example for of_text in each_row(examples_of, "raise", texts) for example in of_text or ()]
        options = self.training.options if mask_prob is None else replace(self.training.options, mask_prob=mask_prob)
        rows = [self.vocabulary.encode(example) for example in examples]
        return Masker(self.vocabulary, options).batch_of(rows, np.random.default_rng(seed)).to(self.device)


def load(
    path: PathName,
    device: str | torch.device = "cpu",
    precision: str = "float32",
    checkpoint_version: int | None = None,
    *,
    granularity: str = "coarse",
    vocab_path: PathName | None = None,
    n_senses_file: PathName | None = None,
    n_attention_heads: int | None = None,
    min_occurrences_for_vocab: int | None = None,
    min_occurrences_for_polysemy: int | None = None,
) -> LoadedModel:
    """Open a model.

    Args:
        path: A folder of ours, the original's or Hugging Face's; `hf://org/name`; or one of the names `wiki-bert`,
            `multilingual`, `wiki-mini`, `base` and `large`.
        device: `cpu`, `cuda`, `cuda:1` and so on, or `auto`.
        precision: `float32`, `bfloat16`, `auto` for bfloat16 where that is faster, on a CPU `int8`, or `fast`
            for what the commands choose. In int8, which `fast` can be, the model cannot be trained.
        checkpoint_version: The step to open, of a run that has several. By default, the newest.
        granularity: `coarse` or `fine`: the senses with which it answers, where they were induced.
        vocab_path: This and the rest supply what an original folder does not say, or says wrongly.
        n_senses_file: Its senses file.
        n_attention_heads: Its number of heads, which no tensor shows.
        min_occurrences_for_vocab: The count from which a token is in its vocabulary.
        min_occurrences_for_polysemy: The count from which a token has several senses.

    Returns:
        The model, in evaluation mode.

    Raises:
        InputError: If it cannot be found, fetched or read, or the device or precision cannot be used.
    """
    overrides = Overrides(
        as_path(vocab_path, "vocab_path"),
        as_path(n_senses_file, "n_senses_file"),
        n_attention_heads,
        min_occurrences_for_vocab,
        min_occurrences_for_polysemy,
    )
    return opened(ModelSource(path, device, precision, checkpoint_version, overrides, granularity))
