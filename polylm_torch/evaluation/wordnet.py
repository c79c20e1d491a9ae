"""The senses and glosses of WordNet 3.0, from a folder of its database files."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from polylm_torch.errors import InputError
from polylm_torch.files import read_lines
from polylm_torch.occurrences.entries import Entry

_POS_BY_DIGIT = {"1": "noun", "2": "verb", "3": "adj", "4": "adv", "5": "adj"}  # 5: satellite adjectives
_SENSE_LINE = re.compile(r"(([^%\s]+)%([1-5])\S*) (\d+) (\d+)")
_EXAMPLE = re.compile(r'"([^"]*)"')


class WordNetSense(NamedTuple):
    key: str
    definition: str
    examples: list[str]


def read_wordnet(folder: Path, wanted: set[Entry]) -> dict[Entry, list[WordNetSense]]:
    """The senses of each wanted entry, the first sense first."""
    folder = folder / "dict" if (folder / "dict").is_dir() else folder
    if not (folder / "index.sense").is_file():
        raise InputError(f"{folder} has no index.sense; give WordNet 3.0's database folder with --wordnet")
    numbered = defaultdict(list)
    for number, line in read_lines(folder / "index.sense"):
        if not (match := _SENSE_LINE.match(line)):
            raise InputError(f"{folder / 'index.sense'}, line {number}: expected 'key offset number count'")
        key, lemma, digit, offset, rank = match.groups()
        entry = Entry(lemma, _POS_BY_DIGIT[digit])
        if entry in wanted:
            numbered[entry].append((int(rank), key, offset))
    glosses = {
        pos: {line[:8]: line.partition("|")[2] for _, line in read_lines(folder / f"data.{pos}")}
        for pos in {entry.pos for entry in numbered}
    }

    def sense(key: str, pos: str | None, offset: str) -> WordNetSense:
        if offset not in glosses[pos]:
            raise InputError(f"{folder / f'data.{pos}'} has no synset {offset}, which index.sense names for {key}")
        gloss = glosses[pos][offset]
        return WordNetSense(key, _EXAMPLE.sub("", gloss).strip("; "), _EXAMPLE.findall(gloss))

    return {
        entry: [sense(key, entry.pos, offset) for _, key, offset in sorted(senses)]
        for entry, senses in numbered.items()
    }
