"""The original's two files that define a vocabulary: vocab.txt and the senses file.

`vocab.txt` has a first line `<number of entries> <tokens in the corpus>`, and then `<token> <count>` on each line.
Ids are not line numbers. The tokens with at least `--min_occurrences_for_vocab` occurrences, and `<UNK> <PAD> <MASK>
<S> </S>`, are sorted by falling count, with ties in file order. `<UNK>` takes the counts of the rest. Look-up
lower-cases all but those five. A token may hold any character but white space. If it is listed twice, both entries
get ids, and look-up finds the later one.

The senses file has `<token> <number of senses>` on each line, and further columns are ignored. Other tokens get one
sense. As in the original, a token that is not in the vocabulary gives its number to `<UNK>`. Without the file, each
token with at least `--min_occurrences_for_polysemy` occurrences gets `--max_senses_per_word`.
"""

import logging
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from polylm_torch.errors import InputError
from polylm_torch.files import read_lines
from polylm_torch.text.vocabulary import ORIGINAL_SPELLING, Spelling, TokenCount, with_special_tokens

log = logging.getLogger(__name__)


def without_spaces(token: str) -> str:
    """A phrase that has senses, for a file in which spaces part the columns."""
    return token.replace(" ", "_")


def format_counts(entries: Iterable[TokenCount], spelling: Spelling = ORIGINAL_SPELLING) -> str:
    """The content of a vocab.txt."""
    listed = with_special_tokens(entries, spelling)
    lines = [f"{len(listed)} {sum(count for _, count in listed)}", *(f"{token} {count}" for token, count in listed)]
    return "\n".join(lines) + "\n"


def read_counts(path: Path, for_new_model: bool = False) -> list[TokenCount]:
    """The entries of a vocab.txt that the original would read, in file order.

    It lists every token of a corpus, so a token can hold any character, and can come twice. A trained
    model's tensors show whether a file that was cut short still fits, but a new model has none.
    """
    lines = read_lines(path, verbatim=True)
    number, line = next(lines, (1, ""))
    header = line.split()
    if len(header) != 2 or not all(map(_is_count, header)):
        raise InputError(f"{path}, line {number}: expected '<entries> <tokens in the corpus>', not {line[:60]!r}")
    entries = []
    n_lines = 0
    for number, line in islice(lines, int(header[0])):
        n_lines += 1
        fields = line.split()
        if len(fields) != 2:
            log.warning("%s, line %d: skipped, as by the original: it is not '<token> <count>'", path, number)
        elif not _is_count(fields[1]):
            raise InputError(f"{path}, line {number}: the count {fields[1][:60]!r} is not a whole number")
        else:
            entries.append((fields[0], int(fields[1])))
    n_lines += sum(1 for _ in lines)
    if n_lines != int(header[0]):
        mismatch = f"{path} has {n_lines:,} lines after its header, which states {int(header[0]):,}"
        if for_new_model:
            raise InputError(f"{mismatch}, so words would be lost; correct the header, or copy the file again")
        log.info("%s: reading no more than that, as the original does", mismatch)
    return entries


def read_n_senses(
    path: Path, max_senses: int, spelling: Spelling = ORIGINAL_SPELLING, keep_mark: bool = False
) -> dict[str, int]:
    """The lines of a senses file, in the order in which they take effect. Further columns are ignored."""
    n_senses: dict[str, int] = {}
    for number, line in read_lines(path, verbatim=True, keep_mark=keep_mark):
        fields = line.split()
        if len(fields) < 2 or not _is_count(fields[1]):
            raise InputError(f"{path}, line {number}: expected '<token> <senses>', not {line[:60]!r}")
        token = spelling.normalise(fields[0])
        count = int(fields[1])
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
