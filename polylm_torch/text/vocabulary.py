"""Tokens with their ids, counts and numbers of senses."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from polylm_torch.pickling import WithoutCaches
from polylm_torch.text.characters import canonical

TokenCount = tuple[str, int]

NEVER_PREDICTED = -20.0  # the bias of an entry that stands for several tokens

_DESCRIPTIONS = "substitutes", "groups", "coarse_substitutes", "names"


@dataclass(frozen=True)
class Spelling(WithoutCaches):
    """How a token stream writes the special tokens, and whether look-up ignores case."""

    unknown: str = "<UNK>"
    pad: str = "<PAD>"
    mask: str = "<MASK>"
    start: str = "<S>"
    end: str = "</S>"
    lower_case: bool = True

    @cached_property
    def special_tokens(self) -> tuple[str, ...]:
        return self.unknown, self.pad, self.mask, self.start, self.end

    def normalise(self, token: str) -> str:
        return token.lower() if self.lower_case and token not in self.special_tokens else token


ORIGINAL_SPELLING = Spelling()


def with_special_tokens(entries: Iterable[TokenCount], spelling: Spelling) -> list[TokenCount]:
    listed = list(entries)
    present = {token for token, _ in listed if token in spelling.special_tokens}
    return listed + [(token, 0) for token in spelling.special_tokens if token not in present]


@dataclass(frozen=True, repr=False)
class Vocabulary(WithoutCaches):
    """The first three lists are indexed by token id."""

    tokens: list[str]
    counts: list[int]
    n_senses: list[int]
    shadowed: list[int] = field(default_factory=list)  # ids that look-up never finds: their token came again
    spelling: Spelling = ORIGINAL_SPELLING
    substitutes: dict[str, list[list[str]]] = field(default_factory=dict)  # typical of each sense that was induced
    # Of each such word of a pretrained encoder, the bias that it had there.
    word_biases: dict[str, float] = field(default_factory=dict)
    # Of each word with fewer coarse senses than fine ones: the coarse one of each, from 0; and their substitutes.
    groups: dict[str, list[int]] = field(default_factory=dict)
    coarse_substitutes: dict[str, list[list[str]]] = field(default_factory=dict)
    # Of each word that was taught: its coarse senses' names. A sense that has none has an empty one.
    names: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def from_counts(
        cls, entries: Iterable[TokenCount], min_count: int, spelling: Spelling = ORIGINAL_SPELLING
    ) -> Vocabulary:
        """Give ids as the original does, and one sense to each token. The order of the entries breaks ties."""
        listed = with_special_tokens(entries, spelling)
        tokens = [token for token, _ in listed]
        counts = [count for _, count in listed]
        kept = [
            line for line, token in enumerate(tokens) if counts[line] >= min_count or token in spelling.special_tokens
        ]
        found_at = {tokens[line]: line for line in kept}
        for line in range(len(listed)):
            # Also for <UNK> itself, whose running count the original so doubles. That can move ids.
            if counts[line] < min_count:
                counts[found_at[spelling.unknown]] += counts[line]
        kept.sort(key=lambda line: -counts[line])
        shadowed = [index for index, line in enumerate(kept) if found_at[tokens[line]] != line]
        return cls(
            [tokens[line] for line in kept], [counts[line] for line in kept], [1] * len(kept), shadowed, spelling
        )

    def with_tokens(self, counts: Mapping[str, int]) -> Vocabulary:
        """Append tokens with one sense each. No id changes."""
        n_senses = self.n_senses + [1] * len(counts)
        return replace(self, tokens=[*self.tokens, *counts], counts=[*self.counts, *counts.values()], n_senses=n_senses)

    def with_senses_by_count(self, min_count: int, n_senses: int) -> Vocabulary:
        return replace(self, n_senses=[n_senses if count >= min_count else 1 for count in self.counts])

    def with_senses(self, n_senses: Mapping[str, int]) -> Vocabulary:
        """Set the senses of some tokens. As in the original, an unknown one gives its number to <UNK>."""
        by_id = {self.id(token): n for token, n in n_senses.items()}
        return replace(self, n_senses=[by_id.get(index, n) for index, n in enumerate(self.n_senses)])

    def undescribed(self, words: Container[str]) -> Vocabulary:
        """With nothing said about these words' senses but their number."""
        kept: dict[str, Any] = {}
        for name in _DESCRIPTIONS:
            kept[name] = {word: said for word, said in getattr(self, name).items() if word not in words}
        return replace(self, **kept)

    def described_as(self, other: Vocabulary) -> Vocabulary:
        """With all that another says about senses, beside what this one says."""
        return replace(self, **{name: getattr(self, name) | getattr(other, name) for name in _DESCRIPTIONS})

    def groups_of(self, token: int) -> list[int]:
        """The coarse sense of each of its senses. One that was trained and not induced is a coarse sense itself."""
        groups = self.groups.get(self.tokens[token], [])
        first_free = 1 + max(groups, default=-1)
        return [*groups, *range(first_free, first_free + self.n_senses[token] - len(groups))]

    @cached_property
    def ids(self) -> dict[str, int]:
        shadowed = set(self.shadowed)
        return {token: index for index, token in enumerate(self.tokens) if index not in shadowed}

    @property
    def counts_by_token(self) -> dict[str, int]:
        return dict(zip(self.tokens, self.counts, strict=True))

    def __len__(self) -> int:
        return len(self.tokens)

    def __contains__(self, token: str) -> bool:
        token = self.spelling.normalise(token)
        return token in self.ids or self._id_of_lookalike(token, -1) >= 0

    def id(self, token: str) -> int:
        return self.encode([token])[0]

    def encode(self, tokens: Iterable[str]) -> list[int]:
        """A token that is not listed gets the id of one that looks the same, if there is one."""
        ids = self.ids
        unknown = self.unknown_id
        tokens = map(self.spelling.normalise, tokens)
        return [ids[token] if token in ids else self._id_of_lookalike(token, unknown) for token in tokens]

    @cached_property
    def uncanonical_tokens(self) -> frozenset[str]:
        """Such as those with a curly apostrophe."""
        return frozenset(token for token in self.ids if canonical(token) != token)

    @cached_property
    def _lookalikes(self) -> dict[str, int]:
        return {canonical(token): self.ids[token] for token in sorted(self.uncanonical_tokens)}

    def _id_of_lookalike(self, token: str, otherwise: int) -> int:
        plain = canonical(token)
        return self.ids.get(plain, self._lookalikes.get(plain, otherwise))

    @property
    def unknown_id(self) -> int:
        return self.ids[self.spelling.unknown]

    @property
    def mask_id(self) -> int:
        return self.ids[self.spelling.mask]

    @property
    def frame_ids(self) -> list[int]:
        """Of the tokens that start, end and pad a row."""
        return self.encode([self.spelling.start, self.spelling.end, self.spelling.pad])

    @property
    def unpredictable_ids(self) -> list[int]:
        return [self.mask_id, *self.frame_ids]

    @property
    def special_ids(self) -> list[int]:
        return [self.unknown_id, *self.unpredictable_ids]

    @property
    def n_sense_rows(self) -> int:
        """S: all senses of all tokens, and the dummy row."""
        return 1 + sum(self.n_senses)

    @cached_property
    def sense_keys(self) -> list[tuple[str, int]]:
        """The word and sense number of each row of the embedding table. Row 0 is the dummy."""
        pairs = zip(self.tokens, self.n_senses, strict=True)
        return [("", 0), *((token, number + 1) for token, n in pairs for number in range(n))]
