"""A model's answers about what a word means in a text, whether or not it has senses for that word."""

from collections.abc import Iterable
from typing import Literal, overload

import numpy as np

from polylm_torch.api.checks import Errors, as_list
from polylm_torch.api.questions import Foci, Questions, only_answer
from polylm_torch.errors import InputError
from polylm_torch.inference.meaning import space_of
from polylm_torch.occurrences.locating import Focus, Text
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.vectors import meanings_of


class MeaningQuestions(Questions):
    """They take `text` and `word` as the other questions do."""

    @overload
    def meaning(self, text: Text, word: Focus, *, each: Literal[False] = ...) -> np.ndarray: ...
    @overload
    def meaning(self, text: Text, word: Focus, *, each: Literal[True]) -> list[np.ndarray]: ...
    def meaning(self, text: Text, word: Focus, *, each: bool = False) -> np.ndarray | list[np.ndarray]:
        """A word's meaning vector in a text. Occurrences with the same meaning have near vectors.

        Args:
            text: Raw text, or a list of prepared tokens.
            word: The word or phrase, its (start, end) character span, or its index among the tokens.
            each: Answer with a list, for every occurrence of the word in any inflection.

        Returns:
            An array of length 1, so that a dot product is a cosine.

        Raises:
            InputError: If the word is unknown, absent, or there more than once.
        """
        return only_answer(self.meaning_batch([text], [word], each=each))

    @overload
    def meaning_batch(self, texts: Iterable[Text], words: Foci) -> np.ndarray: ...
    @overload
    def meaning_batch(
        self, texts: Iterable[Text], words: Foci, *, errors: Errors = ..., each: bool = ...
    ) -> np.ndarray | list[np.ndarray | list[np.ndarray] | None]: ...
    def meaning_batch(
        self, texts: Iterable[Text], words: Foci, *, errors: Errors = "raise", each: bool = False
    ) -> np.ndarray | list[np.ndarray | list[np.ndarray] | None]:
        """`meaning` for many texts.

        Args:
            texts: A list, or a data frame's column.
            words: One for each text, or one word for all of them.
            errors: With `skip`, a bad row gets None.
            each: As for `meaning`.

        Returns:
            An array [texts, width]; or with `errors="skip"` or `each`, a list.

        Raises:
            InputError: For the first bad row, which it names, counting from 0.
        """

        def vectors(asked: list[Occurrence]) -> np.ndarray:
            return meanings_of(self, asked).meaning.numpy()

        answers = self._answers(texts, words, errors, each, vectors)
        if errors == "skip" or each:
            return answers
        return np.array(answers, np.float32).reshape(-1, space_of(self).width)

    def similarity(self, text: Text, word: Focus, other_text: Text, other_word: Focus | None = None) -> float:
        """How alike two occurrences are in meaning.

        Args:
            text: Raw text, or a list of prepared tokens.
            word: The word or phrase, its (start, end) character span, or its index among the tokens.
            other_text: That of the other occurrence.
            other_word: Its word, span or index. By default, the same as `word`.

        Returns:
            The cosine of their meaning vectors, from -1 to 1.

        Raises:
            InputError: If a word is unknown, absent, or there more than once.
        """
        other_word = word if other_word is None else other_word
        return float(self.similarity_batch([text], [word], [other_text], [other_word])[0])

    def similarity_batch(
        self, texts: Iterable[Text], words: Foci, other_texts: Iterable[Text], other_words: Foci | None = None
    ) -> np.ndarray:
        """`similarity` for many pairs.

        Args:
            texts: A list, or a data frame's column.
            words: One for each text, or one word for all of them.
            other_texts: One for each text.
            other_words: As `words`. By default, the same.

        Returns:
            A cosine for each pair.

        Raises:
            InputError: For the first bad row, which it names, counting from 0.
        """
        texts = as_list(texts)
        other_texts = as_list(other_texts)
        if len(texts) != len(other_texts):
            raise InputError(f"there are {len(texts)} texts, but {len(other_texts)} other texts")
        words = words if isinstance(words, str | int) else as_list(words)  # which may be needed twice
        meanings = self.meaning_batch(texts, words)
        other_meanings = self.meaning_batch(other_texts, words if other_words is None else other_words)
        return (meanings * other_meanings).sum(1).clip(-1, 1)
