"""Turn raw text into a corpus and a vocab.txt in the original's formats, with a note of the stream they are in."""

from __future__ import annotations

import json
import multiprocessing
import os
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from polylm_torch.corpus import CORPUS_FILE
from polylm_torch.corpus.counting import as_counted
from polylm_torch.corpus.documents import Reader
from polylm_torch.errors import InputError
from polylm_torch.files import read_json
from polylm_torch.text.characters import canonical
from polylm_torch.text.streams import new_stream, saved_stream
from polylm_torch.text.streams.base import TokenStream, flatten
from polylm_torch.text.vocabulary_files import format_counts
from polylm_torch.text.words import SEGMENT_FIRST, UNSPACED
from polylm_torch.writing import new_folder, write_text

if TYPE_CHECKING:  # it imports torch, which every worker would wait for
    from polylm_torch.sense_model import SenseModel

STREAM_FILE = "stream.json"

_MOST_WORKERS_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more
_JOB_CHARACTERS = 200_000
_SENTENCE_ENDS = {".", "!", "?", "。", "।"}
_LONGEST_UNSPACED_WORD = 5  # characters. Segmented text has few longer ones, and other text little else.

Result = tuple[str, Counter[str]]  # lines of the corpus, and their tokens' counts


@dataclass(frozen=True)
class Preparer:
    """How paragraphs become examples. Calling it on some of them is one job for a worker."""

    stream: TokenStream
    pretokenized: bool = False
    keeps_tokens: bool = False  # pretokenized text is in the stream already
    max_seq_len: int = 128
    kept_spellings: frozenset[str] = frozenset()  # tokens that a model reads although they are not canonical

    @classmethod
    def like(cls, model: SenseModel) -> Preparer:
        kept = model.vocabulary.uncanonical_tokens
        return cls(model.stream, max_seq_len=model.config.max_seq_len, kept_spellings=kept)

    @property
    def lemmatises(self) -> bool:
        return self.stream.has_lemmas and not self.keeps_tokens

    @property
    def keeps_raw_text(self) -> bool:
        """Word pieces are cut as the corpus is read, so it gets no tokens, and no vocabulary."""
        return self.stream.has_pieces

    def __call__(self, paragraphs: list[str]) -> Result:
        lines: list[str] = []
        counts: Counter[str] = Counter()
        for paragraph in paragraphs:
            tokens = self._tokens(paragraph)
            counts.update(as_counted(tokens, self.stream.spelling))
            if self.keeps_raw_text:
                lines.append(paragraph + "\n")
                continue
            lines += (" ".join(example) + "\n" for example in split_examples(tokens, self.max_seq_len - 2, self.stream))
        if not self.pretokenized:
            del counts["<unk>"]  # the corpus has it as <UNK>, which is no word
        return "".join(lines), counts

    def _tokens(self, paragraph: str) -> list[str]:
        if self.keeps_tokens or self.keeps_raw_text:
            return paragraph.split()
        if self.pretokenized:
            tokens = flatten(self.stream.analyse(paragraph.split()))[0]
        else:
            unknown = self.stream.spelling.unknown
            tokens = [unknown if token == "<unk>" else token for token in self.stream.tokens(paragraph)]
        return [token if token.isascii() or token in self.kept_spellings else canonical(token) for token in tokens]


def choose_preparer(
    like: SenseModel | None, stream: str | None, language: str | None, pretokenized: bool, max_seq_len: int | None
) -> Preparer:
    if like:
        if stream not in (None, like.stream.name) or language not in (None, like.stream.language):
            raise InputError("--like chooses the stream and its language, and its model has others than those given")
        preparer = Preparer.like(like)
    else:
        keeps_tokens = pretokenized and stream in (None, "plain")
        preparer = Preparer(
            new_stream("plain" if keeps_tokens else stream or "lemmas", language), keeps_tokens=keeps_tokens
        )
    return replace(preparer, pretokenized=pretokenized, max_seq_len=max_seq_len or preparer.max_seq_len)


def prepare(reader: Reader, folder: Path, preparer: Preparer, workers: int = 0) -> Counter[str]:
    """Write a new folder and return the counts. 0 workers means all cores."""
    stream = preparer.stream
    counts: Counter[str] = Counter()
    if preparer.keeps_tokens or preparer.keeps_raw_text:
        paragraphs = reader.paragraphs()
    else:  # the English tokeniser has no rule for other scripts, so those are safe from it
        paragraphs = reader.paragraphs_for(stream, other_scripts_too=preparer.lemmatises)
    jobs = _jobs(paragraph.text for paragraph in paragraphs)
    workers = 1 if preparer.keeps_raw_text else workers or _cores()
    with new_folder(folder) as scratch:
        with (
            open(scratch / CORPUS_FILE, "w", encoding="utf-8", newline="\n") as corpus,
            tqdm(unit=" tokens", unit_scale=True, disable=None, leave=False) as bar,
        ):
            for text, job_counts in _in_parallel(preparer, jobs, workers):
                corpus.write(text)
                counts.update(job_counts)
                bar.update(job_counts.total())
        if not counts:
            raise InputError(f"{', '.join(map(str, reader.sources)) or 'the list'}: no text found")
        if not preparer.keeps_raw_text:
            _require_segmented(counts)
            write_text(scratch / "vocab.txt", format_counts(counts.items(), stream.spelling))
            if reader.language or not preparer.keeps_tokens:
                write_text(scratch / STREAM_FILE, json.dumps({"name": stream.name, **asdict(stream)}) + "\n")
    return counts


def stream_of(corpus: Path) -> TokenStream | None:
    """The stream that `prepare` noted beside a corpus, if it did."""
    path = corpus.with_name(STREAM_FILE)
    return saved_stream(read_json(path), path) if corpus.name.startswith(CORPUS_FILE) and path.is_file() else None


def _require_segmented(counts: Counter[str]) -> None:
    sizes = {token: n * len(token) for token, n in counts.items()}
    in_runs = sum(size for token, size in sizes.items() if len(UNSPACED.findall(token)) > _LONGEST_UNSPACED_WORD)
    if in_runs > sum(sizes.values()) / 2:
        raise InputError(
            f"a model of whole words cannot read this: {SEGMENT_FIRST}. Then give --pretokenized. "
            "A pretrained encoder needs no segmenting; see `polylm induce`"
        )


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
            job = []
            size = 0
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
