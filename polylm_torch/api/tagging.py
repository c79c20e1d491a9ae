"""Label the words of raw text with their senses."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from polylm_torch.api.checks import PathName, as_path, as_words
from polylm_torch.api.opening import ModelLike, opened
from polylm_torch.corpus.documents import Reader


@dataclass(frozen=True)
class Tag:
    """A word of a text, with its sense."""

    text: str  # as it appears
    start: int
    end: int
    word: str  # as it was asked for, or else as the model knows it
    sense: int  # the likeliest, from 1; or 0 if it is far from them all
    probabilities: list[float]  # of the senses, if it has one of them
    name: str = ""  # of the sense, if it was taught one

    @property
    def label(self) -> str:
        """The sense's name, or else one such as `bank#2`."""
        from polylm_torch.sense_model import numbered

        return self.name or numbered(self.word, self.sense)


@dataclass(frozen=True)
class TaggedLine:
    """A line of a file; of a table, a row's text."""

    file: str  # empty for standard input
    line: int
    text: str
    tags: list[Tag]  # whose offsets count characters of `text`
    columns: Mapping[str, str]  # of its document


def tag_files(
    model: ModelLike,
    path: PathName | None,
    words: Iterable[str] | None = None,
    *,
    words_file: PathName | None = None,
    source: str = "prediction",
    pretokenized: bool = False,
    separately: bool = True,
    language: str | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    granularity: str | None = None,
) -> Iterator[TaggedLine]:
    """`polylm tag`: label the words of files, a line at a time. For strings there is `model.tag`.

    Args:
        model: One that is loaded, or its name or path.
        path: A file or folder of raw text. None is standard input.
        words: The words and phrases to label. By default, all that have several senses.
        words_file: A file with more of them, one on each line.
        source: `prediction` for qp, or `disambiguation` for qd.
        pretokenized: Whether the text is the model's own tokens, with spaces between them.
        separately: With False, a model that masks hides several words in one pass, which is faster and rougher.
        language: The text's ISO 639 code, if it is not the model's. `en` insists that it is English.
        text_format: One of those in docs/text.md, such as `wrapped`. By default it is recognised in each file.
        text_field: The column of a table that holds the text.
        granularity: `coarse` or `fine` senses. By default, those that the model was loaded with: `coarse`.

    Returns:
        Every line, blank ones too, as soon as it is labelled. A word that a line break divides is on its last line.

    Raises:
        InputError: If the text cannot be read or is in another language, or one of `words` has no senses.
    """
    reader = Reader([as_path(path, "path")], text_format, text_field, pretokenized, language)
    listed = None if words is None and words_file is None else as_words(words, words_file)
    reader.files()  # fail now, not after a download
    loaded = opened(model, "fast").at_granularity(granularity)

    from polylm_torch.api.tagger import Tagger

    return Tagger(loaded, listed, source, pretokenized, separately, language).tag_files(reader)
