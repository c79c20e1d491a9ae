"""A sample of the passages in which some words occur, taken in one reading and in bounded memory."""

import hashlib
import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import regex

from polylm_torch.corpus.passages import split_passages
from polylm_torch.errors import InputError
from polylm_torch.text.content_words import content_words, stop_words
from polylm_torch.text.forms import lemma_of
from polylm_torch.text.words import WORD, Finder, Mention

MOST_FOR_FREE = 600  # occurrences of a word that are used if the passages hold them anyway
# Its use in names is a sense of `apple`, but would swamp the senses of `university`. So it is limited:
OTHERS_A_NAME, NAMES_ALLOWED = 3, 30

_STRETCH = 5000  # characters, within which a word probably keeps its sense
_MOST_FORMS = 500_000  # that are counted at a time
_LEAST_CHARACTERS = 12  # less is a title, and no context
_OPENS_SENTENCE = regex.compile(r"""(?<=(?:^|[.!?:…])[\s\p{P}]{0,4})""")


class Passage(NamedTuple):
    text: str
    mentions: list[Mention]


class Sample(NamedTuple):
    passages: list[Passage]
    counts: Counter[str]  # of each word in the whole text


class _Occurrence(NamedTuple):
    merit: float
    text: str
    offset: int  # of the passage in the corpus
    mention: Mention


def frequent_words(counts: Counter[str], n: int, least: int, language: str) -> list[str]:
    """The n commonest content words that occur `least` times."""
    if not stop_words(language):
        raise InputError(f"there is no list of stop words for the language {language!r}; name words with --words")
    return list(islice(content_words((word for word, count in counts.most_common() if count >= least), language), n))


def count_lemmas(paragraphs: Iterable[str], language: str) -> Counter[str]:
    """Their use as names does not count."""
    forms: Counter[str] = Counter()
    for paragraph in paragraphs:
        forms.update(WORD.findall(paragraph))
        if len(forms) > _MOST_FORMS:  # the rarer half can no longer catch up
            forms = Counter(dict(forms.most_common(_MOST_FORMS // 2)))
    lemmas: Counter[str] = Counter()
    for form, count in forms.items():
        lemma = lemma_of(form, language)
        if not form[0].isupper() or (language in ("de", "lb") and lemma[0].isupper()):
            lemmas[lemma] += count
    return lemmas


def sample_passages(paragraphs: Iterable[str], finder: Finder, wanted: Mapping[str, int], seed: int) -> Sample:
    """Passages that hold the wanted number of each word's occurrences, or all that there are."""
    counts: Counter[str] = Counter()
    chosen = _best(_occurrences(_passages(paragraphs, finder), finder, seed, counts), wanted)
    # These passages are read whole, so further occurrences in them cost nothing.
    read = sorted({(occurrence.offset, occurrence.text) for occurrence in chosen})
    most = {word: max(n, MOST_FOR_FREE) for word, n in wanted.items()}
    mentions = defaultdict(list)
    for occurrence in _best(_occurrences(read, finder, seed, Counter()), most):
        mentions[occurrence.text].append(occurrence.mention)
    return Sample([Passage(text, sorted(found)) for text, found in sorted(mentions.items())], counts)


def luck_of(key: str) -> float:
    """A number from 0 to 1 that looks random, and is the same in every run."""
    return int.from_bytes(hashlib.blake2b(key.encode(errors="replace"), digest_size=6).digest(), "big") / 256**6


def _passages(paragraphs: Iterable[str], finder: Finder) -> Iterator[tuple[int, str]]:
    offset = 0
    for paragraph in paragraphs:
        if len(paragraph) >= _LEAST_CHARACTERS and finder.is_any_in(paragraph):
            for passage in split_passages(paragraph):
                yield offset, passage
                offset += len(passage)
        else:
            offset += len(paragraph)


def _occurrences(
    passages: Iterable[tuple[int, str]], finder: Finder, seed: int, counts: Counter[str]
) -> Iterator[_Occurrence]:
    """A passage's luck is the same for all words, so that their samples share passages as far as they can.

    A word's first occurrence in a stretch of text beats any second one. Otherwise one article about banks would
    crowd out every river.
    """
    stretch, seen = 0, Counter[str]()
    for offset, text in passages:
        if offset // _STRETCH != stretch:
            stretch, seen = offset // _STRETCH, Counter()
        luck = luck_of(f"{seed} {text}")
        for mention in finder.find(text):
            yield _Occurrence(luck - seen[mention.word], text, offset, mention)
            seen[mention.word] += 1
            counts[mention.word] += 1


def _best(occurrences: Iterable[_Occurrence], wanted: Mapping[str, int]) -> list[_Occurrence]:
    """Text that is repeated counts once."""
    heaps: dict[tuple[str, bool], list[_Occurrence]] = defaultdict(list)
    kept: set[tuple[str, Mention]] = set()
    for occurrence in occurrences:
        merit, text, _, mention = occurrence
        heap, room = heaps[mention.word, _is_name(text, mention)], wanted[mention.word]
        if (len(heap) < room or merit > heap[0].merit) and (text, mention) not in kept:
            kept.add((text, mention))
            heapq.heappush(heap, occurrence)
            if len(heap) > room:
                dropped = heapq.heappop(heap)
                kept.remove((dropped.text, dropped.mention))
    best = []
    for word, room in wanted.items():
        others = heaps[word, False]
        names = heapq.nlargest(max(NAMES_ALLOWED, len(others) // OTHERS_A_NAME), heaps[word, True])
        best += heapq.nlargest(room, others + names)
    return best


def _is_name(text: str, mention: Mention) -> bool:
    return text[mention.start].isupper() and mention.word.islower() and not _OPENS_SENTENCE.match(text, mention.start)
