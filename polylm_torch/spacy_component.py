"""The spaCy component `polylm`. spaCy imports this module for every pipeline, so it imports no torch until it runs."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import regex
from spacy.language import Language
from spacy.tokens import Doc, Token
from spacy.util import minibatch

import polylm_torch
from polylm_torch.checkpoint.locate import SHIPPED
from polylm_torch.pickling import WithoutCaches
from polylm_torch.writing import partial_name

if TYPE_CHECKING:
    from polylm_torch.api.model import LoadedModel
    from polylm_torch.api.tagger import Tagger

_WORD_IN_TOKEN = regex.compile(r"\w(?:.*\w)?", regex.DOTALL)  # a token can hold signs too, as `bank.` does

for _name in "sense", "sense_number", "sense_probabilities":
    if not Token.has_extension(_name):
        Token.set_extension(_name, default=None)


@Language.factory(
    "polylm",
    default_config={"model": "wiki-bert", "words": None, "granularity": "coarse", "device": "cpu", "precision": "fast"},
    assigns=["token._.sense", "token._.sense_number", "token._.sense_probabilities"],
)
def make_component(
    nlp: Language, name: str, model: str, words: list[str] | None, granularity: str, device: str, precision: str
) -> SenseComponent:
    """`nlp.add_pipe("polylm", config={...})` labels the tokens that have several senses, as `model.tag` does.

    `token._.sense` is the sense's name, or else such as `bank#2`, or `none of these`. `token._.sense_number` counts
    from 1, with 0 for none of these, and `token._.sense_probabilities` is a list. All are None on other tokens. Each
    token of a phrase gets the phrase's sense. The text is taken to be in the pipeline's language.

    `nlp.to_disk` saves the model with the pipeline, unless it is built in.

    Args:
        nlp: The pipeline. spaCy gives this and the next.
        name: The component's name in it.
        model: A model's name or path. By default `wiki-bert`.
        words: Label only these words and phrases.
        granularity: `coarse` or `fine` senses.
        device: As for `load`.
        precision: As for `load`. By default `fast`.
    """
    language = None if nlp.lang == "xx" else nlp.lang  # which is spaCy's code for any
    return SenseComponent(model, words, granularity, device, precision, language)


class SenseComponent(WithoutCaches):
    """The model is opened on first use, since `from_disk` may yet say where it is.

    No attribute is named `model`, which spaCy would look at as soon as the component is added.
    """

    def __init__(
        self, source: str, words: list[str] | None, granularity: str, device: str, precision: str, language: str | None
    ) -> None:
        self._source = source
        self._words = words
        self._granularity = granularity
        self._device = device
        self._precision = precision
        self._language = language

    @cached_property
    def _loaded(self) -> LoadedModel:
        return polylm_torch.load(self._source, self._device, self._precision, granularity=self._granularity)

    @cached_property
    def _tagger(self) -> Tagger:
        from polylm_torch.api.tagger import Tagger

        return Tagger(self._loaded, self._words, "prediction", False, True, self._language)

    def __call__(self, doc: Doc) -> Doc:
        self._label([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            self._label(batch)
            yield from batch

    def _label(self, docs: Sequence[Doc]) -> None:
        spans = [list(_word_spans(doc)) for doc in docs]
        for doc, tags in zip(docs, self._tagger.tag_tokens([doc.text for doc in docs], spans), strict=True):
            for tag in sorted(tags, key=lambda tag: tag.end - tag.start):  # so a phrase wins over its words
                for token in doc.char_span(tag.start, tag.end, alignment_mode="expand") or ():
                    token._.sense = tag.label
                    token._.sense_number = tag.sense
                    token._.sense_probabilities = tag.probabilities

    def to_disk(self, path: Path | str, exclude: Iterable[str] = ()) -> None:
        folder = Path(path)
        is_built_in = self._source in SHIPPED and not Path(self._source).exists()
        new = partial_name(folder)
        if not is_built_in:
            self._loaded.save(new)
        if folder.exists():  # spaCy saves over a pipeline
            shutil.rmtree(folder)
        if not is_built_in:
            new.rename(folder)

    def from_disk(self, path: Path | str, exclude: Iterable[str] = ()) -> SenseComponent:
        if Path(path).exists():
            self._source = str(Path(path).resolve())
            vars(self).pop("_loaded", None)
            vars(self).pop("_tagger", None)
        return self


def _word_spans(doc: Doc) -> Iterator[tuple[int, int]]:
    for token in doc:
        if word := _WORD_IN_TOKEN.search(token.text):
            yield token.idx + word.start(), token.idx + word.end()
