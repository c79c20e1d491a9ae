"""A model's answers about one word in a text: its sense, its vector, and what else could stand there."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Literal, overload

import numpy as np

from polylm_torch.api.checks import Errors, as_list, as_words, each_row
from polylm_torch.errors import InputError, require_whole
from polylm_torch.inference.passes import MASKED, VISIBLE, layer_views, read_vectors
from polylm_torch.inference.predictions import word_probabilities
from polylm_torch.occurrences.locating import Focus, Text, locate, require_known
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.vectors import queries_of, sense_probabilities
from polylm_torch.sense_model import SenseModel

Foci = str | Iterable[Focus]  # one for each text, or one word for all of them


@dataclass(frozen=True)
class Substitute:
    """A word that could fill a slot."""

    word: str
    probability: float


class Questions(SenseModel):
    """Those of a loaded model's methods that ask about one word.

    Each takes `text` and `word` in one of two forms:

    - raw text, with the word as it appears there, as its lemma, as a phrase, with a part of speech as in `port_vb`,
      or as a (start, end) character span;
    - a list of prepared tokens, with the word as an index or as one of them.

    Each raises InputError for a word that is unknown to the model, is not in the text, or is there more than once.
    """

    @overload
    def disambiguate(
        self, text: Text, word: Focus, source: str = ..., *, each: Literal[False] = ..., granularity: str | None = ...
    ) -> np.ndarray: ...
    @overload
    def disambiguate(
        self, text: Text, word: Focus, source: str = ..., *, each: Literal[True], granularity: str | None = ...
    ) -> list[np.ndarray]: ...
    def disambiguate(
        self, text: Text, word: Focus, source: str = "prediction", *, each: bool = False, granularity: str | None = None
    ) -> np.ndarray | list[np.ndarray]:
        """Which sense a word has in a text.

        Args:
            text: Raw text, or a list of prepared tokens.
            word: The word or phrase, its (start, end) character span, or its index among the tokens.
            source: `prediction` for qp, or `disambiguation` for qd.
            each: Answer with a list, for every occurrence of the word in any inflection.
            granularity: `coarse` or `fine` senses. By default, those that the model was loaded with: `coarse`.

        Returns:
            The probability of each of the word's senses. Element 0 is sense 1.

        Raises:
            InputError: If the word is unknown, absent, or there more than once.
        """
        return only_answer(self.disambiguate_batch([text], [word], source, each=each, granularity=granularity))

    @overload
    def disambiguate_batch(
        self, texts: Iterable[Text], words: Foci, source: str = ..., *, granularity: str | None = ...
    ) -> list[np.ndarray]: ...
    @overload
    def disambiguate_batch(
        self,
        texts: Iterable[Text],
        words: Foci,
        source: str = ...,
        *,
        errors: Errors = ...,
        each: bool = ...,
        granularity: str | None = ...,
    ) -> list[np.ndarray | list[np.ndarray] | None]: ...
    def disambiguate_batch(
        self,
        texts: Iterable[Text],
        words: Foci,
        source: str = "prediction",
        *,
        errors: Errors = "raise",
        each: bool = False,
        granularity: str | None = None,
    ) -> Sequence[np.ndarray | list[np.ndarray] | None]:
        """`disambiguate` for many texts, which is much faster than a loop.

        Args:
            texts: A list, or a data frame's column.
            words: One for each text, or one word for all of them.
            source: As for `disambiguate`.
            errors: With `skip`, a bad row gets None.
            each: As for `disambiguate`.
            granularity: As for `disambiguate`.

        Returns:
            An answer for each text.

        Raises:
            InputError: For the first bad row, which it names, counting from 0.
        """
        model = self.at_granularity(granularity)
        return self._answers(texts, words, errors, each, lambda asked: sense_probabilities(model, asked, source), True)

    @overload
    def encode(
        self,
        text: Text,
        word: Focus,
        layer: int = ...,
        encoder: str = ...,
        *,
        masked: bool = ...,
        band: str | None = ...,
        each: Literal[False] = ...,
    ) -> np.ndarray: ...
    @overload
    def encode(
        self,
        text: Text,
        word: Focus,
        layer: int = ...,
        encoder: str = ...,
        *,
        masked: bool = ...,
        band: str | None = ...,
        each: Literal[True],
    ) -> list[np.ndarray]: ...
    def encode(
        self,
        text: Text,
        word: Focus,
        layer: int = -1,
        encoder: str = "prediction",
        *,
        masked: bool = True,
        band: str | None = None,
        each: bool = False,
    ) -> np.ndarray | list[np.ndarray]:
        """The contextual vector of a word's slot.

        Args:
            text: Raw text, or a list of prepared tokens.
            word: The word or phrase, its (start, end) character span, or its index among the tokens.
            layer: From 0, or from the end if negative.
            encoder: `prediction` or `disambiguation`.
            masked: With False the word stays visible, so that the vector depends on it.
            band: A frequency band to filter it to: `low`, `mid-low`, `mid`, `mid-high` or `high`.
            each: Answer with a list, for every occurrence of the word in any inflection.

        Returns:
            An array [width].

        Raises:
            InputError: If the word is unknown, absent, or there more than once; or there is no such layer or band.
        """
        return only_answer(self.encode_batch([text], [word], layer, encoder, masked=masked, band=band, each=each))

    @overload
    def encode_batch(
        self,
        texts: Iterable[Text],
        words: Foci,
        layer: int = ...,
        encoder: str = ...,
        *,
        masked: bool = ...,
        band: str | None = ...,
    ) -> np.ndarray: ...
    @overload
    def encode_batch(
        self,
        texts: Iterable[Text],
        words: Foci,
        layer: int = ...,
        encoder: str = ...,
        *,
        masked: bool = ...,
        band: str | None = ...,
        errors: Errors = ...,
        each: bool = ...,
    ) -> np.ndarray | list[np.ndarray | list[np.ndarray] | None]: ...
    def encode_batch(
        self,
        texts: Iterable[Text],
        words: Foci,
        layer: int = -1,
        encoder: str = "prediction",
        *,
        masked: bool = True,
        band: str | None = None,
        errors: Errors = "raise",
        each: bool = False,
    ) -> np.ndarray | list[np.ndarray | list[np.ndarray] | None]:
        """`encode` for many texts.

        Args:
            texts: A list, or a data frame's column.
            words: One for each text, or one word for all of them.
            layer: As for `encode`.
            encoder: As for `encode`.
            masked: As for `encode`.
            band: As for `encode`.
            errors: With `skip`, a bad row gets None.
            each: As for `encode`.

        Returns:
            An array [texts, width]; or with `errors="skip"` or `each`, a list.

        Raises:
            InputError: For the first bad row, which it names, counting from 0.
        """
        reading = MASKED if masked else VISIBLE
        views = layer_views(self, [layer], encoder, band)

        def vectors(asked: list[Occurrence]) -> np.ndarray:
            return read_vectors(self, queries_of(self, asked, reading), reading, views)[:, 0].numpy()

        answers = self._answers(texts, words, errors, each, vectors)
        if errors == "skip" or each:
            return answers
        return np.array(answers, np.float32).reshape(-1, self.config.embedding_size)

    @overload
    def substitutes(
        self, text: Text, word: Focus, top: int = ..., candidates: Iterable[str] | None = ...
    ) -> list[Substitute]: ...
    @overload
    def substitutes(
        self, text: Text, word: Focus, top: int = ..., candidates: Iterable[str] | None = ..., *, each: bool
    ) -> list[Substitute] | list[list[Substitute]]: ...
    def substitutes(
        self, text: Text, word: Focus, top: int = 10, candidates: Iterable[str] | None = None, *, each: bool = False
    ) -> list[Substitute] | list[list[Substitute]]:
        """What else could stand in a word's place.

        Args:
            text: Raw text, or a list of prepared tokens.
            word: The word or phrase, its (start, end) character span, or its index among the tokens.
            top: How many to give.
            candidates: Words of the vocabulary to score, in place of the likeliest.
            each: Answer with a list, for every occurrence of the word in any inflection.

        Returns:
            The likeliest first; or the candidates, in their order.

        Raises:
            InputError: If the word is unknown, absent, or there more than once; or a candidate is not one token.
        """
        return only_answer(self.substitutes_batch([text], [word], top, candidates, each=each))

    @overload
    def substitutes_batch(
        self, texts: Iterable[Text], words: Foci, top: int = ..., candidates: Iterable[str] | None = ...
    ) -> list[list[Substitute]]: ...
    @overload
    def substitutes_batch(
        self,
        texts: Iterable[Text],
        words: Foci,
        top: int = ...,
        candidates: Iterable[str] | None = ...,
        *,
        errors: Errors = ...,
        each: bool = ...,
    ) -> list[list[Substitute] | list[list[Substitute]] | None]: ...
    def substitutes_batch(
        self,
        texts: Iterable[Text],
        words: Foci,
        top: int = 10,
        candidates: Iterable[str] | None = None,
        *,
        errors: Errors = "raise",
        each: bool = False,
    ) -> Sequence[list[Substitute] | list[list[Substitute]] | None]:
        """`substitutes` for many texts.

        Args:
            texts: A list, or a data frame's column.
            words: One for each text, or one word for all of them.
            top: As for `substitutes`.
            candidates: As for `substitutes`.
            errors: With `skip`, a bad row gets None.
            each: As for `substitutes`.

        Returns:
            An answer for each text.

        Raises:
            InputError: For the first bad row, which it names, counting from 0.
        """
        require_whole("top", top)
        given = None if candidates is None else [self.filler_id(word) for word in as_words(candidates)]
        fillers = self.predicted_word_ids

        def best(p: np.ndarray) -> list[Substitute]:
            ids = fillers[np.argsort(-p[fillers], kind="stable")[:top]] if given is None else given
            return [Substitute(self.vocabulary.tokens[token], float(p[token])) for token in ids]

        def substitutes(asked: list[Occurrence]) -> Iterable[list[Substitute]]:
            return map(best, word_probabilities(self, queries_of(self, asked, MASKED)))

        return self._answers(texts, words, errors, each, substitutes)

    def _answers[Answer](
        self,
        texts: Iterable[Text],
        words: Foci,
        errors: Errors,
        each: bool,
        answer: Callable[[list[Occurrence]], Iterable[Answer]],
        is_about_senses: bool = False,
    ) -> list[Answer | list[Answer] | None]:
        def occurrences(text: Text, word: Focus) -> list[Occurrence]:
            found = locate(self, as_text(text), word, each)
            for occurrence in found:
                require_known(self, occurrence.entry, is_about_senses)
            return found

        texts = as_list(texts)
        rows = each_row(
            occurrences, errors, texts, [words] * len(texts) if isinstance(words, str | Integral) else words
        )
        answers = iter(answer([occurrence for row in rows if row for occurrence in row]))
        results: list[Answer | list[Answer] | None] = []
        for row in rows:
            if row is None:
                results.append(None)
            else:
                results.append(list(islice(answers, len(row))) if each else next(answers))
        return results


def as_text(text: object) -> Text:
    if isinstance(text, str):
        return text
    tokens = list(text) if isinstance(text, Iterable) else [None]
    if not all(isinstance(token, str) for token in tokens):
        raise InputError(f"the text is {text!r:.40}, and neither a string nor a list of tokens")
    return list(map(str, tokens))


def only_answer[Answer](answers: Iterable[Answer | None]) -> Answer:
    """That of a batch of one, in which no row is skipped."""
    (answer,) = answers
    assert answer is not None
    return answer
