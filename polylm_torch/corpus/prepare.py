"""Turn raw text into a corpus and a vocab.txt in the original's formats."""

import multiprocessing
import os
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from tqdm import tqdm

from polylm_torch.corpus.counting import as_counted
from polylm_torch.corpus.documents import read_paragraphs
from polylm_torch.errors import InputError
from polylm_torch.files import new_folder, write_text
from polylm_torch.text.streams.base import TokenStream, flatten
from polylm_torch.text.vocabulary_files import format_counts

_MOST_WORKERS_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more
_JOB_CHARACTERS = 200_000
_SENTENCE_ENDS = {".", "!", "?"}

Result = tuple[str, Counter[str]]  # lines of the corpus, and their tokens' counts


@dataclass(frozen=True)
class Preparer:
    """How paragraphs become examples. Calling it on some of them is one job for a worker."""

    stream: TokenStream
    pretokenized: bool = False
    keeps_tokens: bool = False  # pretokenized text is in the stream already
    max_seq_len: int = 128

    def __call__(self, paragraphs: list[str]) -> Result:
        lines: list[str] = []
        counts: Counter[str] = Counter()
        for paragraph in paragraphs:
            tokens = self._tokens(paragraph)
            counts.update(as_counted(tokens, self.stream.spelling))
            lines += (" ".join(example) + "\n" for example in split_examples(tokens, self.max_seq_len - 2, self.stream))
        if not self.pretokenized:
            del counts["<unk>"]  # the corpus has it as <UNK>, which is no word
        return "".join(lines), counts

    def _tokens(self, paragraph: str) -> list[str]:
        if self.pretokenized:
            words = paragraph.split()
            return words if self.keeps_tokens else flatten(self.stream.analyse(words))[0]
        unknown = self.stream.spelling.unknown
        return [unknown if token == "<unk>" else token for token in self.stream.read(paragraph).tokens]


def prepare(sources: Sequence[Path], folder: Path, preparer: Preparer, workers: int = 0) -> Counter[str]:
    """Write corpus.txt and vocab.txt into a new folder and return the counts. 0 workers means all cores."""
    counts: Counter[str] = Counter()
    jobs = _jobs(read_paragraphs(sources, preparer.pretokenized))
    with new_folder(folder) as scratch:
        with (
            open(scratch / "corpus.txt", "w", encoding="utf-8", newline="\n") as corpus,
            tqdm(unit=" tokens", unit_scale=True, disable=None, leave=False) as bar,
        ):
            for text, job_counts in _in_parallel(preparer, jobs, workers or _cores()):
                corpus.write(text)
                counts.update(job_counts)
                bar.update(job_counts.total())
        if not counts:
            raise InputError(f"{', '.join(map(str, sources))}: no text found")
        write_text(scratch / "vocab.txt", format_counts(counts.items(), preparer.stream.spelling))
    return counts


def split_examples(tokens: list[str], limit: int, stream: TokenStream) -> Iterator[list[str]]:
    """Cut tokens into runs of at most `limit`, after a sentence if possible, and never before a suffix."""
    start = 0
    while start < len(tokens):
        end = start + limit
        if end < len(tokens):
            cuts = range(end, start, -1)
            after_sentence = (cut for cut in cuts if tokens[cut - 1] in _SENTENCE_ENDS)
            after_word = (cut for cut in cuts if not stream.is_suffix(tokens[cut]))
            end = next(chain(after_sentence, after_word), end)
        yield tokens[start:end]
        start = end


def _jobs(paragraphs: Iterable[str]) -> Iterator[list[str]]:
    job: list[str] = []
    size = 0
    for paragraph in paragraphs:
        job.append(paragraph)
        size += len(paragraph)
        if size >= _JOB_CHARACTERS:
            yield job
            job, size = [], 0
    yield job


def _in_parallel(work: Callable[[list[str]], Result], jobs: Iterator[list[str]], workers: int) -> Iterator[Result]:
    """Like `Executor.map`, which would read the whole input ahead of the workers."""
    first = list(islice(jobs, 3))
    if workers == 1 or len(first) < 3:  # too little to repay starting processes
        yield from map(work, chain(first, jobs))
        return
    if sys.platform == "win32":
        workers = min(workers, _MOST_WORKERS_ON_WINDOWS)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        pending: deque[Future[Result]] = deque()
        for job in chain(first, jobs):
            pending.append(pool.submit(work, job))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _cores() -> int:
    # On a cluster the job may own fewer cores than the machine has.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
