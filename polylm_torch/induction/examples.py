"""The occurrences that a word's senses are made from: spread over the text, and in few passages."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.occurrences.sampling import Sampler, luck_of
from polylm_torch.text.tokeniser import Span
from polylm_torch.text.words import opens_sentence

LEAST_OCCURRENCES = 20
PER_WORD = 400  # occurrences that are sampled
PER_FREQUENT_WORD = 200
MOST_PER_WORD = 4000
MOST_FOR_FREE = 600  # occurrences of a word that are used if the passages hold them anyway
MOST_GIVEN = 5000  # of one word, since clustering compares every pair
# Its use in names is a sense of `apple`, but would swamp the senses of `university`. So it is limited:
OTHERS_A_NAME = 3
NAMES_ALLOWED = 30

_STRETCH = 5000  # characters, within which a word probably keeps its sense
_LEAST_CHARACTERS = 12  # less is a title, and no context

Passage = list[Occurrence]  # one or more, in a paragraph that has been cut down to their passage or its context


def sample_passages(
    occurrences: Iterable[Occurrence], sizes: Mapping[Entry, int], seed: int, in_context: bool = False
) -> list[Passage]:
    """Passages that hold the wanted number of each entry's occurrences, or all that there are.

    A passage is quicker to read alone. `in_context`, its vectors are those that label its words, and can be used again.
    """
    passages = (x for x in _by_passage(occurrences, in_context) if len(x[0].paragraph.text) >= _LEAST_CHARACTERS)
    read = [whole for whole, _ in _best(passages, sizes, seed)]
    # These passages are read whole, so further occurrences in them cost nothing.
    larger_sizes = {entry: max(size, MOST_FOR_FREE) for entry, size in sizes.items()}
    return [chosen for _, chosen in _best(read, larger_sizes, seed)]


def given_passages(occurrences: Iterable[Occurrence], seed: int) -> list[Passage]:
    """Of occurrences that the user has picked already, as in a table."""
    sampler = Sampler[Occurrence]()
    for occurrence in occurrences:
        sampler.offer(occurrence.entry, MOST_GIVEN, luck_of(seed, occurrence.paragraph.text), occurrence)
    return list(_by_passage(sampler.items(), in_context=True))


def _by_passage(occurrences: Iterable[Occurrence], in_context: bool) -> Iterator[Passage]:
    def place(occurrence: Occurrence) -> tuple[Paragraph, Span]:
        return occurrence.paragraph, occurrence.context if in_context else occurrence.passage

    for (paragraph, span), group in groupby(occurrences, key=place):
        part = paragraph if paragraph.sentence else paragraph.part(*span)
        yield [occurrence.within(part) for occurrence in group]


def _best(passages: Iterable[Passage], sizes: Mapping[Entry, int], seed: int) -> list[tuple[Passage, Passage]]:
    """The passages in which some occurrences are chosen, each with those, in the order of the text.

    A passage's luck is the same for all words, so that their samples share passages as far as they can. A word's first
    occurrence in a stretch of text beats any second one, or one article about banks would crowd out every river.
    Text that is repeated counts once.
    """
    sampler = Sampler[tuple[int, int, Passage]]()  # a passage's number, an occurrence's index in it, and the passage
    for _, in_stretch in groupby(enumerate(passages), key=lambda numbered: _stretch_of(numbered[1])):
        seen: Counter[Entry] = Counter()
        for number, passage in in_stretch:
            text = passage[0].paragraph.text
            luck = luck_of(seed, text)
            for index, occurrence in enumerate(passage):
                entry = occurrence.entry
                key = entry, _is_name(occurrence)
                identity = text, occurrence.start, entry
                sampler.offer(key, sizes[entry], luck - seen[entry], (number, index, passage), identity)
                seen[entry] += 1

    chosen = []
    for entry, size in sizes.items():
        others = sampler.luckiest((entry, False))
        names = sampler.luckiest((entry, True))[: max(NAMES_ALLOWED, len(others) // OTHERS_A_NAME)]
        chosen += [item for _, item in sorted(others + names, key=lambda pair: -pair[0])[:size]]
    chosen.sort(key=lambda item: item[:2])
    groups = (list(items) for _, items in groupby(chosen, key=lambda item: item[0]))
    return [(items[0][2], [passage[index] for _, index, passage in items]) for items in groups]


def _stretch_of(passage: Passage) -> tuple[object, int]:
    paragraph = passage[0].paragraph
    return paragraph.document.key, paragraph.position // _STRETCH


def _is_name(occurrence: Occurrence) -> bool:
    text = occurrence.paragraph.text
    has_capital = text[occurrence.start].isupper() and occurrence.entry.lemma.islower()
    return has_capital and not opens_sentence(text, occurrence.start)
