"""Tokens with their ids, counts and numbers of senses, and the original's two files that define them."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from polylm_torch.errors import InputError
from polylm_torch.files import read_lines
from polylm_torch.text.stream import INFLECTION_TOKENS

log = logging.getLogger(__name__)

UNK, PAD, MASK, BOS, EOS = SPECIAL_TOKENS = ("<UNK>", "<PAD>", "<MASK>", "<S>", "</S>")
_PIECE = re.compile(r".{1,100000}\S*", re.DOTALL)


def normalise(token: str) -> str:
    return token if token in SPECIAL_TOKENS else token.lower()


@dataclass(frozen=True, repr=False)
class Vocabulary:
    """The three lists are indexed by token id."""

    tokens: list[str]
    counts: list[int]
    n_senses: list[int]

    @classmethod
    def from_counts(cls, counts: Mapping[str, int], min_count: int) -> "Vocabulary":
        """Give ids as the original does, and one sense to each token. The order of `counts` breaks ties."""
        counts = dict(counts)
        for token in SPECIAL_TOKENS:
            counts.setdefault(token, 0)
        kept = [token for token, count in counts.items() if count >= min_count or token in SPECIAL_TOKENS]
        for token in counts:
            # Also for <UNK> itself, whose running count the original so doubles. That can move ids.
            if counts[token] < min_count:
                counts[UNK] += counts[token]
        kept.sort(key=lambda token: -counts[token])
        return cls(kept, [counts[token] for token in kept], [1] * len(kept))

    def with_tokens(self, counts: Mapping[str, int]) -> "Vocabulary":
        """Append tokens with one sense each. No id changes."""
        return Vocabulary([*self.tokens, *counts], [*self.counts, *counts.values()], self.n_senses + [1] * len(counts))

    def with_senses_by_count(self, min_count: int, n_senses: int) -> "Vocabulary":
        return replace(self, n_senses=[n_senses if count >= min_count else 1 for count in self.counts])

    def with_senses(self, n_senses: Mapping[str, int]) -> "Vocabulary":
        """Set the senses of some tokens. As in the original, an unknown one gives its number to <UNK>."""
        by_id = {self.id(token): n for token, n in n_senses.items()}
        return replace(self, n_senses=[by_id.get(index, n) for index, n in enumerate(self.n_senses)])

    @cached_property
    def ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens)}

    def __len__(self) -> int:
        return len(self.tokens)

    def __contains__(self, token: str) -> bool:
        return normalise(token) in self.ids

    def id(self, token: str) -> int:
        return self.encode([token])[0]

    def encode(self, tokens: Iterable[str]) -> list[int]:
        ids, unknown = self.ids, self.ids[UNK]
        return [ids.get(normalise(token), unknown) for token in tokens]

    @property
    def n_sense_rows(self) -> int:
        """S: all senses of all tokens, and the dummy row."""
        return 1 + sum(self.n_senses)

    @cached_property
    def sense_names(self) -> list[tuple[str, int]]:
        """The word and sense number of each row of the embedding table. Row 0 is the dummy."""
        pairs = zip(self.tokens, self.n_senses, strict=True)
        return [("", 0), *((token, number + 1) for token, n in pairs for number in range(n))]

    @property
    def unpredictable_ids(self) -> list[int]:
        return self.encode([PAD, MASK, BOS, EOS])

    @cached_property
    def lemmatised(self) -> bool:
        return any(token in self.ids for token in INFLECTION_TOKENS)


def pieces(line: str) -> Iterator[str]:
    """Cut a line at white space into pieces small enough to handle as lists of words."""
    return (match.group() for match in _PIECE.finditer(line))


def count_tokens(corpus: Path) -> Counter[str]:
    """The counts of a pre-tokenised corpus, in order of first appearance."""
    counts: Counter[str] = Counter()
    for _, line in read_lines(corpus):
        for piece in pieces(line):
            counts.update(piece.lower().split())
    if not counts:
        raise InputError(f"{corpus} holds no text")
    return counts


def format_counts(counts: Mapping[str, int]) -> str:
    """The content of a vocab.txt."""
    entries = {**counts, **{token: 0 for token in SPECIAL_TOKENS if token not in counts}}
    lines = [f"{len(entries)} {sum(entries.values())}", *(f"{token} {n}" for token, n in entries.items())]
    return "\n".join(lines) + "\n"


def read_counts(path: Path) -> dict[str, int]:
    """The entries of a vocab.txt that the original would read, in file order."""
    lines = read_lines(path)
    number, line = next(lines, (1, ""))
    header = line.split()
    if len(header) != 2 or not all(map(_is_count, header)):
        raise InputError(f"{path}, line {number}: expected '<entries> <tokens in the corpus>', not {line[:60]!r}")
    counts: dict[str, int] = {}
    for number, line in islice(lines, int(header[0])):
        fields = line.split()
        if len(fields) != 2:
            log.warning("%s, line %d: skipped, as by the original: it is not '<token> <count>'", path, number)
        elif not _is_count(fields[1]):
            raise InputError(f"{path}, line {number}: the count {fields[1][:60]!r} is not a whole number")
        elif fields[0] in counts:
            raise InputError(f"{path}, line {number}: {fields[0]!r} is listed twice")
        else:
            counts[fields[0]] = int(fields[1])
    if unread := sum(1 for _ in lines):
        log.warning("%s: %d lines past the %s that its header states are ignored", path, unread, header[0])
    elif len(counts) < int(header[0]):
        log.warning("%s has %d entries, but its header states %s", path, len(counts), header[0])
    return counts


def read_n_senses(path: Path, max_senses: int) -> dict[str, int]:
    """The lines of an n_senses file, in the order in which they take effect."""
    n_senses: dict[str, int] = {}
    for number, line in read_lines(path):
        fields = line.split()
        if len(fields) != 2 or not _is_count(fields[1]):
            raise InputError(f"{path}, line {number}: expected '<token> <senses>', not {line[:60]!r}")
        token, count = normalise(fields[0]), int(fields[1])
        if not 1 <= count <= max_senses:
            raise InputError(
                f"{path}, line {number}: {count} senses for {token!r}, but the range is 1 to {max_senses} "
                "(--max_senses_per_word)"
            )
        n_senses.pop(token, None)
        n_senses[token] = count
    return n_senses


def _is_count(field: str) -> bool:
    return field.isdecimal() and len(field) <= 18
