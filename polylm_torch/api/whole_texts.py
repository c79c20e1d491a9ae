"""A model's answers about all the words of a text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, overload

import numpy as np

from polylm_torch.api.checks import Errors, as_string, as_words, each_row
from polylm_torch.api.display import TagList
from polylm_torch.api.meaning import MeaningQuestions
from polylm_torch.api.tagger import Tagger
from polylm_torch.api.tagging import Tag
from polylm_torch.corpus.edits import EditedText
from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.inference.passes import VISIBLE, layer_views, read_vectors
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.vectors import queries_of
from polylm_torch.text.tokeniser import Span


class WordVectors(NamedTuple):
    """Every word of a text, in every layer."""

    words: list[str]  # as they appear
    spans: list[Span]
    vectors: np.ndarray  # [layers, words, width]


class TextQuestions(MeaningQuestions):
    """They take raw text, and no word."""

    def word_vectors(self, text: str, encoder: str = "prediction", *, band: str | None = None) -> WordVectors:
        """Every word's vector in every layer, with nothing masked. A word's is that of its first token.

        Args:
            text: Raw text.
            encoder: `prediction` or `disambiguation`.
            band: A frequency band to filter them to, as for `encode`.

        Returns:
            The words, their character spans, and their vectors [layers, words, width].

        Raises:
            InputError: If there is no such encoder or band.
        """
        return self.word_vectors_batch([text], encoder, band=band)[0]

    @overload
    def word_vectors_batch(
        self, texts: Iterable[str], encoder: str = ..., *, band: str | None = ...
    ) -> list[WordVectors]: ...
    @overload
    def word_vectors_batch(
        self, texts: Iterable[str], encoder: str = ..., *, band: str | None = ..., errors: Errors
    ) -> list[WordVectors | None]: ...
    def word_vectors_batch(
        self, texts: Iterable[str], encoder: str = "prediction", *, band: str | None = None, errors: Errors = "raise"
    ) -> Sequence[WordVectors | None]:
        """`word_vectors` for many texts.

        Args:
            texts: A list, or a data frame's column.
            encoder: As for `word_vectors`.
            band: As for `word_vectors`.
            errors: With `skip`, a row that is no string gets None.

        Returns:
            An answer for each text.

        Raises:
            InputError: For the first bad row, which it names, counting from 0.
        """

        def words_of(text: str) -> list[Occurrence]:
            paragraph = Paragraph(EditedText(as_string(text, "text")))
            words = self.stream.split(text)
            return [Occurrence(paragraph, start, end, Entry(form)) for form, start, end in words if start < end]

        views = layer_views(self, range(self.config.encoders.get(encoder, 0)), encoder, band)
        rows = each_row(words_of, errors, texts)
        queries = queries_of(self, (word for row in rows if row for word in row), VISIBLE)
        shape = len(queries), self.config.encoders[encoder], self.config.embedding_size
        vectors = read_vectors(self, queries, VISIBLE, views).numpy().reshape(shape).swapaxes(0, 1)
        answers: list[WordVectors | None] = []
        done = 0
        for row in rows:
            if row is None:
                answers.append(None)
                continue
            spans = [(word.start, word.end) for word in row]
            answers.append(WordVectors([word.form for word in row], spans, vectors[:, done : done + len(row)]))
            done += len(row)
        return answers

    def tag(
        self,
        text: str,
        source: str = "prediction",
        words: Iterable[str] | None = None,
        pretokenized: bool = False,
        *,
        separately: bool = True,
        language: str | None = None,
        granularity: str | None = None,
    ) -> list[Tag]:
        """Label the words of a text with their senses.

        Args:
            text: Raw text.
            source: `prediction` for qp, or `disambiguation` for qd.
            words: The words and phrases to label. By default, all that have several senses.
            pretokenized: Whether the text is the model's own tokens, with spaces between them.
            separately: With False, a model that masks hides several words in one pass. That is several times as fast,
                and about one label in ten then differs from that of `disambiguate`.
            language: The text's ISO 639 code, if it is not the model's. `en` insists that it is English.
            granularity: `coarse` or `fine` senses. By default, those that the model was loaded with: `coarse`.

        Returns:
            A tag for each word, in the order of the text.

        Raises:
            InputError: If one of `words` has no senses, or the model is English and the text plainly is not.
        """
        model = self.at_granularity(granularity)
        return model.tag_batch([text], source, words, pretokenized, separately=separately, language=language)[0]

    @overload
    def tag_batch(
        self,
        texts: Iterable[str],
        source: str = ...,
        words: Iterable[str] | None = ...,
        pretokenized: bool = ...,
        *,
        separately: bool = ...,
        language: str | None = ...,
        granularity: str | None = ...,
    ) -> list[list[Tag]]: ...
    @overload
    def tag_batch(
        self,
        texts: Iterable[str],
        source: str = ...,
        words: Iterable[str] | None = ...,
        pretokenized: bool = ...,
        *,
        separately: bool = ...,
        language: str | None = ...,
        errors: Errors,
        granularity: str | None = ...,
    ) -> list[list[Tag] | None]: ...
    def tag_batch(
        self,
        texts: Iterable[str],
        source: str = "prediction",
        words: Iterable[str] | None = None,
        pretokenized: bool = False,
        *,
        separately: bool = True,
        language: str | None = None,
        errors: Errors = "raise",
        granularity: str | None = None,
    ) -> Sequence[list[Tag] | None]:
        """`tag` for many texts. Their language is judged from the first of them together, as a file's is.

        Args:
            texts: A list, or a data frame's column.
            source: As for `tag`.
            words: As for `tag`.
            pretokenized: As for `tag`.
            separately: As for `tag`.
            language: As for `tag`.
            errors: With `skip`, a row that is no string gets None.
            granularity: As for `tag`.

        Returns:
            An answer for each text.

        Raises:
            InputError: As `tag` does, and for the first bad row, which it names, counting from 0.
        """
        listed = None if words is None else as_words(words)
        tagger = Tagger(self.at_granularity(granularity), listed, source, pretokenized, separately, language)
        rows = each_row(lambda text: as_string(text, "raw text"), errors, texts)
        tags = tagger.tag_strings([row or "" for row in rows])
        return [None if row is None else TagList(of_row) for row, of_row in zip(rows, tags, strict=True)]
