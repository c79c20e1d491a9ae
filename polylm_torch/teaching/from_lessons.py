"""Give words exactly the senses that their lessons name."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from polylm_torch.errors import InputError
from polylm_torch.induction.from_text import with_senses
from polylm_torch.induction.linear_rule import linear_rule
from polylm_torch.induction.naming import Example, Namer
from polylm_torch.induction.surgery import NewSenses
from polylm_torch.inference.likeness import likeness_for
from polylm_torch.inference.meaning import Vectors, space_of
from polylm_torch.model.centres import NO_SENSE
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.sampling import Sampler, luck_of
from polylm_torch.occurrences.vectors import cached_meanings
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel, numbered
from polylm_torch.teaching import examples
from polylm_torch.teaching.fitting import Evidence, fit
from polylm_torch.teaching.lessons import Lesson
from polylm_torch.teaching.names import MOST_SENSES, is_no_sense, name_key, number_in

log = logging.getLogger(__name__)

_LEFT_ROWS_READ = 500  # of each sense
_LEFT_ROWS_KEPT = 30  # with the model, so that teaching again knows where the sense was


class Course(NamedTuple):
    """All that there is to learn about one word."""

    lessons: list[Lesson]
    unlabelled: list[Occurrence]
    inherited: dict[str, int]  # senses that have a name and no examples, each with its coarse number in the model
    renamed: Mapping[str, str]  # the new names of senses, by the keys of their old ones


class _Learned(NamedTuple):
    senses: NewSenses
    kept: list[Lesson]  # for the model's table
    examples: list[Occurrence]  # that its centres know by heart


def teach(model: SenseModel, courses: Mapping[Entry, Course]) -> SenseModel:
    """A new model, on the CPU."""
    model = replace(model, space=space_of(model)).at_granularity("coarse")  # the centres will hold in this space alone
    courses = {entry: x._replace(lessons=_with_few_left(x.lessons, _LEFT_ROWS_READ)) for entry, x in courses.items()}
    names = {entry: _names_in_order(model, entry.name, course) for entry, course in courses.items()}
    read = cached_meanings(model)
    namer = Namer(model)
    learned = {}
    with Progress("teaching", sum(len(_occurrences(course)) for course in courses.values())) as progress:
        for entry, course in courses.items():
            learned[entry] = _learn(model, entry, course, names[entry], read, namer)
            progress.advance(len(_occurrences(course)))

    counts = {entry: len(_occurrences(course)) for entry, course in courses.items()}
    words = [lesson.occurrence for course in courses.values() for lesson in course.lessons]
    taught = with_senses(model, {entry: x.senses for entry, x in learned.items()}, counts, words, seed=0)
    if model.config.use_disambiguation_layer or not model.stream.has_pieces:
        taught = _with_examples_read_again(taught, {entry.name: x.examples for entry, x in learned.items()})
    kept = {entry.name: x.kept for entry, x in learned.items()}
    return replace(taught, examples=examples.with_lessons(model, kept))


def _occurrences(course: Course) -> list[Occurrence]:
    return [*(lesson.occurrence for lesson in course.lessons), *course.unlabelled]


def _with_few_left(lessons: Sequence[Lesson], most: int) -> list[Lesson]:
    """All that are firm, and of the others a sample for each name."""
    sampler = Sampler[Lesson]()
    for lesson in lessons:
        if not lesson.is_firm:
            sampler.offer(name_key(lesson.name), most, -luck_of(*lesson.place), lesson)
    sampled = {lesson.place for lesson in sampler.items()}
    return [lesson for lesson in lessons if lesson.is_firm or lesson.place in sampled]


def _names_in_order(model: SenseModel, word: str, course: Course) -> list[str]:
    """Senses keep the order that they had, under whatever name. New ones follow as the table has them."""
    before = {name_key(name): number for number, name in enumerate(model.vocabulary.names.get(word, ()), 1) if name}
    for old, new in course.renamed.items():
        if number := before.get(old) or number_in(old, word):
            before[name_key(new)] = min(number, before.get(name_key(new), number))
    spellings: dict[str, str] = {}
    for name in *course.inherited, *(lesson.name for lesson in course.lessons):
        if not is_no_sense(name):
            spellings.setdefault(name_key(name), name)
    if not spellings:
        raise InputError(f"no row gives {word!r} a sense")
    if len(spellings) > MOST_SENSES:
        raise InputError(f"{word!r} has {len(spellings):,} labels, and a word can have up to {MOST_SENSES} senses")
    return sorted(spellings.values(), key=lambda name: before.get(name_key(name)) or number_in(name, word) or torch.inf)


def _learn(
    model: SenseModel,
    entry: Entry,
    course: Course,
    names: list[str],
    read: Callable[[Sequence[Occurrence]], Vectors],
    namer: Namer,
) -> _Learned:
    numbers = defaultdict(lambda: NO_SENSE, {name_key(name): number for number, name in enumerate(names, 1)})
    occurrences = _occurrences(course)
    r, evidence = _evidence(model, entry.name, course, numbers, read(occurrences))
    centres, members, is_example, is_faded = fit(evidence, likeness_for(model))
    if faded := [name for name in compress(names, is_faded.tolist()) if number_in(name, entry.name) is not None]:
        log.info("%s is dropped, since its rows have gone to the senses that you named", " and ".join(faded))
        return _learn(model, entry, _without(course, faded), [x for x in names if x not in faded], read, namer)

    n_read = len(occurrences)
    substitutes = namer.names(entry.lemma, list(map(Example.of, occurrences)), r[:n_read], members[:n_read].T > 0)
    for name, old_number in course.inherited.items():
        index = numbers[name_key(name)] - 1
        substitutes[index] = substitutes[index] or model.stored_substitutes(entry.name)[old_number - 1]
    own_names = ["" if number_in(name, entry.name) is not None else name for name in names]
    has_sense = members.any(1)
    rule = linear_rule(r[has_sense], members[has_sense])
    new = NewSenses(*rule, centres, substitutes, list(range(len(names))), substitutes, own_names)

    spelled = [own or numbered(entry.name, number) for number, own in enumerate(own_names, 1)]
    kept = _lessons_to_keep(course.lessons, evidence.senses, members, spelled)
    return _Learned(new, kept, list(compress(occurrences, is_example.tolist())))


def _evidence(
    model: SenseModel, word: str, course: Course, numbers: Mapping[str, int], vectors: Vectors
) -> tuple[Tensor, Evidence]:
    """Each row's r, and what is known of it. `numbers` are those of the senses, by the keys of their names."""
    r, meanings = vectors
    senses = [numbers[name_key(lesson.name)] for lesson in course.lessons] + [NO_SENSE] * len(course.unlabelled)
    is_firm = [lesson.is_firm for lesson in course.lessons] + [False] * len(course.unlabelled)
    # An inherited sense's centre stands for it, as one more row that was left.
    for name, old_number in course.inherited.items():
        meanings = torch.cat([meanings, _old_centre(model, word, old_number)])
        r = torch.cat([r, r.mean(0, keepdim=True)])
        senses.append(numbers[name_key(name)])
        is_firm.append(False)
    return r, Evidence(meanings, torch.tensor(senses), torch.tensor(is_firm))


def _lessons_to_keep(lessons: Sequence[Lesson], senses: Tensor, members: Tensor, names: Sequence[str]) -> list[Lesson]:
    """The firm ones, and a few of those that stayed in their sense."""
    kept = []
    for lesson, number, is_member in zip(lessons, senses.tolist(), members, strict=False):
        if number == NO_SENSE:
            kept += [lesson] if lesson.is_firm else []
        elif is_member[number - 1]:
            name = names[number - 1]
            kept.append(Lesson(lesson.occurrence, name, draft="" if lesson.is_firm else name))
    return _with_few_left(kept, _LEFT_ROWS_KEPT)


def _without(course: Course, names: Sequence[str]) -> Course:
    """The rows of these senses lose their labels."""
    keys = set(map(name_key, names))
    freed = [lesson.occurrence for lesson in course.lessons if name_key(lesson.name) in keys]
    lessons = [lesson for lesson in course.lessons if name_key(lesson.name) not in keys]
    return course._replace(lessons=lessons, unlabelled=course.unlabelled + freed)


def _old_centre(model: SenseModel, word: str, number: int) -> Tensor:
    """[1, M], of a coarse sense."""
    token = model.vocabulary.id(word)
    is_part = torch.tensor(model.vocabulary.groups_of(token)) == number - 1
    shares = model.network.mean_qp[token, : len(is_part)].float().cpu() * is_part
    return F.normalize(shares[None] @ F.normalize(model.centres[word].weights.float()))


def _with_examples_read_again(model: SenseModel, by_word: Mapping[str, Sequence[Occurrence]]) -> SenseModel:
    """Where new senses or words change how a text is read, an example must still be known for itself."""
    read = cached_meanings(model)
    centres = dict(model.centres)
    for word, occurrences in by_word.items():
        inherited = centres[word].examples[len(occurrences) :]
        centres[word] = centres[word]._replace(examples=torch.cat([read(occurrences).meaning.half(), inherited]))
    return replace(model, centres=centres)
