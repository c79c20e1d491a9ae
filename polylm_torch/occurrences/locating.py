"""The occurrences that a question points at: by a word, by a span, or as all that have senses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from numbers import Integral
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from polylm_torch.corpus.paragraphs import Paragraph, paragraphs_of
from polylm_torch.errors import InputError
from polylm_torch.occurrences.entries import Entry, entry_for, entry_named
from polylm_torch.occurrences.lemmas import is_form_of, lemmas_at, plain_spelling
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.text.characters import lower_case
from polylm_torch.text.tokeniser import Span
from polylm_torch.text.words import UNIT, is_inside_word

if TYPE_CHECKING:
    from polylm_torch.sense_model import SenseModel

Text = str | Sequence[str]  # raw text, or prepared tokens
Focus = str | int | Span  # a word as it appears or its lemma, a token's index, or a character span

# Kept apart from the models, so that those can be pickled.
_OWN_LEXICONS: WeakKeyDictionary[SenseModel, Lexicon] = WeakKeyDictionary()


def locate(model: SenseModel, text: Text, focus: Focus, each: bool = False) -> list[Occurrence]:
    """The one occurrence that is meant; or with `each`, all those of a word that is named."""
    if not isinstance(text, str):
        return _among_tokens(model, text, focus, each)
    paragraphs = paragraphs_of(text, model.stream)
    if not isinstance(focus, str):
        return [_at_users_span(model, text, paragraphs, focus)]
    entry = entry_for(focus, model)
    found = list(Lexicon([entry], model).find_all(paragraphs))
    as_spelled = [] if entry.pos else _as_spelled(model, paragraphs, entry, found)
    if each:
        by_place = {(occurrence.paragraph, occurrence.start): occurrence for occurrence in as_spelled}
        found = [by_place.get((occurrence.paragraph, occurrence.start), occurrence) for occurrence in found]
    found = (found or as_spelled) if each else (as_spelled or found)
    if not found:
        raise InputError(f"{focus!r} is not in the sentence, in any inflection{_homograph_hint(model, text, entry)}")
    if len(found) > 1 and not each:
        spans = [users_span(occurrence) for occurrence in found[:10]]
        raise _more_than_once(focus, len(found), f"its character span, one of {spans}")
    return found


def with_senses_in(model: SenseModel, paragraph: Paragraph) -> Iterator[Occurrence]:
    """Each word of a paragraph that has several senses, once. A phrase takes the place of its words."""
    end = 0
    for start, rivals in groupby(_own_lexicon(model).find(paragraph), key=lambda occurrence: occurrence.start):
        best = _most_specific(model, rivals)
        if start >= end:
            end = best.end
            if model.n_senses(best.entry.name) > 1:
                yield best


def occurrence_at(model: SenseModel, paragraph: Paragraph, start: int, end: int) -> Occurrence:
    """Whichever word stands at a span: the one that `with_senses_in` gives there, if any has senses."""
    rivals = [x for x in _own_lexicon(model).starting_at(paragraph, start) if x.end == end]
    if rivals:
        return _most_specific(model, rivals)
    lemmas = lemmas_at(paragraph.text, start, end, model.stream.language)
    known = next((lemma for lemma in lemmas if lemma in model and not model.has_senses(lemma)), lemmas[0])
    return Occurrence(paragraph, start, end, Entry(model.vocabulary.spelling.normalise(known)))


def require_known(model: SenseModel, entry: Entry, is_about_senses: bool) -> None:
    """Pieces can spell any word. Whole words can spell any phrase, but have no senses for it until it gets some."""
    if not model.stream.has_pieces and (is_about_senses or " " not in entry.lemma):
        model.word_id(entry.word_in(model))


def in_paragraphs(paragraphs: Iterable[Paragraph], span: Span) -> tuple[Paragraph, int, int] | None:
    """From a span of the user's text to one of its paragraphs. None if no one paragraph holds it."""
    for paragraph in paragraphs:
        first, last = paragraph.edited.original_span((0, len(paragraph.text)))
        if span[0] < last and first < span[1]:
            start, end = paragraph.edited.edited_span(span)
            return (paragraph, start, end) if start < end <= len(paragraph.text) else None
    return None


def users_span(occurrence: Occurrence) -> Span:
    """Where it stands in the text as the user gave it."""
    return occurrence.paragraph.edited.original_span((occurrence.start, occurrence.end))


def _own_lexicon(model: SenseModel) -> Lexicon:
    """Of all the words that have senses in a model."""
    if model not in _OWN_LEXICONS:
        vocabulary = model.vocabulary
        words = [vocabulary.tokens[token] for token in model.word_ids if vocabulary.n_senses[token] > 1]
        _OWN_LEXICONS[model] = Lexicon(map(entry_named, dict.fromkeys([*words, *vocabulary.substitutes])), model)
    return _OWN_LEXICONS[model]


def _most_specific(model: SenseModel, rivals: Iterable[Occurrence]) -> Occurrence:
    """A phrase comes before its first word, `port_vb` before `port`, and a form before its lemma."""

    def rank(occurrence: Occurrence) -> tuple[int, bool, bool]:
        entry = occurrence.entry
        # A model that was trained on lemmas read `is building` as `build`, so its `building` knows only the noun.
        is_trained = model.stream.has_lemmas and entry.name not in model.vocabulary.substitutes
        return occurrence.end, bool(entry.pos), not (is_trained and entry.lemma == occurrence.form.lower())

    return max(rivals, key=rank)  # of equals the first, which is the form itself


def _as_spelled(
    model: SenseModel, paragraphs: Sequence[Paragraph], entry: Entry, found: Sequence[Occurrence]
) -> list[Occurrence]:
    """The places where the word stands just as it was given.

    It is that word where it has senses and is among those `found`. Elsewhere it may be a form of another: `he left`.
    """
    language = model.stream.language

    def folded(form: str) -> str:
        return lower_case(plain_spelling(form), language)

    wanted = folded(entry.lemma)
    if not UNIT.fullmatch(wanted):
        return [occurrence for occurrence in found if folded(occurrence.form) == wanted]
    with_senses = set(found) if model.has_senses(entry.word_in(model)) else set()
    occurrences = []
    for paragraph in paragraphs:
        for unit in (unit for unit in UNIT.finditer(paragraph.text) if folded(unit[0]) == wanted):
            named = Occurrence(paragraph, unit.start(), unit.end(), entry)
            there = named if named in with_senses else occurrence_at(model, paragraph, *unit.span())
            occurrences.append(there if model.has_senses(there.entry.word_in(model)) else named)
    return occurrences


def _homograph_hint(model: SenseModel, text: str, entry: Entry) -> str:
    forms = (unit for unit in UNIT.finditer(text) if is_form_of(unit[0], entry.lemma, model.stream.language))
    form = next(forms, None)
    return f"; {form[0]!r} at {form.span()} is taken for another word there" if form else ""


def _at_users_span(model: SenseModel, text: str, paragraphs: Sequence[Paragraph], span: object) -> Occurrence:
    if not isinstance(span, tuple | list) or len(span) != 2 or not all(isinstance(x, Integral) for x in span):
        raise InputError(f"in a raw sentence the focus is a word or a (start, end) character span, not {span!r}")
    start, end = map(int, span)
    place = in_paragraphs(paragraphs, (start, end)) if 0 <= start < end <= len(text) else None
    if not place or not _is_whole(model, place[0].text, *place[1:]):
        touched = {x[0]: x.span() for x in UNIT.finditer(text) if x.start() < end and start < x.end()}
        raise InputError(f"the span {(start, end)} is no whole word or phrase; it overlaps {touched or 'nothing'}")
    return occurrence_at(model, *place)


def _is_whole(model: SenseModel, text: str, start: int, end: int) -> bool:
    if text[start].isspace() or text[end - 1].isspace():
        return False
    if not is_inside_word(text, start) and not is_inside_word(text, end):
        return True
    # A word can end with no space after it: `do` in `don't`, or for some models `5` in `5pm`.
    spans = {unit.span() for unit in UNIT.finditer(text)}
    spans.update((word.start, word.end) for word in model.stream.split(text))
    return (start, end) in spans


def _among_tokens(model: SenseModel, tokens: Sequence[str], focus: Focus, each: bool) -> list[Occurrence]:
    if isinstance(focus, str):
        wanted = plain_spelling(focus).lower()
        indices = [index for index, token in enumerate(tokens) if plain_spelling(token).lower() == wanted]
        if not indices:
            raise InputError(f"{focus!r} is not among the tokens")
        if len(indices) > 1 and not each:
            raise _more_than_once(focus, len(indices), f"its index, one of {indices[:10]}")
    elif isinstance(focus, Integral) and 0 <= int(focus) < len(tokens):
        indices = [int(focus)]
    else:
        raise InputError(f"in a list of {len(tokens)} tokens the focus is an index below {len(tokens)}, not {focus!r}")
    return [_at_token(model, tokens, index) for index in indices]


def _at_token(model: SenseModel, tokens: Sequence[str], index: int) -> Occurrence:
    """A whole word's token has its own senses. Pieces spell a form, which may have those of its lemma."""
    form, word = model.stream.word_at(tokens, index)
    following = index + 1 + len(word.suffixes)
    words = [*tokens[:index], form, *tokens[following:]]
    paragraph = Paragraph.of_sentence(words, list(tokens), [*range(index + 1), *range(following, len(tokens))])
    is_piece = model.stream.has_pieces and form not in model.vocabulary.spelling.special_tokens
    return Occurrence.of_word(paragraph, index, entry_for(form, model) if is_piece else Entry(form))


def _more_than_once(word: str, n: int, remedy: str) -> InputError:
    return InputError(f"{word!r} is in the sentence more than once ({n} times); give {remedy}, or each=True")
