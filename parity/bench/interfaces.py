"""Time the commands as users run them, start-up included, on small and large parts of a real text."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from polylm_torch.cli.output import table
from polylm_torch.corpus.documents import Reader
from polylm_torch.errors import InputError

ROOT = Path(__file__).parents[2]
SIZES = {"tiny": 200, "small": 2_000, "medium": 20_000, "large": 2_000_000}  # in words
WORDS = "line form point"
MANY_WORDS = "line point field"  # with over a thousand occurrences in the large text
# A name, the size of its input, and the command. TEXT, TABLE, CORPUS, OTHER, LABELS and OUT stand for paths.
# Each starts with an empty cache, but for the one named `again`, which follows a first run and a `teach`.
COMMANDS = [
    ("help", "", "polylm --help"),
    ("refusal", "tiny", "polylm usage wiki-bert TEXT --sample 0"),
    ("senses", "", "polylm senses wiki-mini rock"),
    ("senses", "", "polylm senses wiki-bert rock"),
    *(("tag", size, "polylm tag wiki-mini TEXT") for size in ("tiny", "medium")),
    ("tag", "medium", "polylm tag wiki-mini TEXT --together"),
    *(("tag", size, "polylm tag wiki-bert TEXT") for size in ("tiny", "small")),
    *(("prepare", size, "polylm prepare TEXT --out OUT") for size in ("small", "large")),
    ("induce", "large", f"polylm induce wiki-bert --text TEXT --words {WORDS} --per_word 100 --slim --out OUT"),
    ("usage", "large", f"polylm usage wiki-bert TEXT OTHER --words {WORDS} --sample 100 --html OUT"),
    ("usage", "large", f"polylm usage wiki-bert TEXT OTHER --words {MANY_WORDS} --html OUT"),
    ("again", "large", f"polylm usage wiki-bert TEXT OTHER --words {MANY_WORDS} --html OUT"),
    ("multilingual", "large", f"polylm usage multilingual TEXT OTHER --language en --words {WORDS} --html OUT"),
    ("teach", "medium", "polylm teach wiki-bert LABELS --out OUT"),
    ("find", "large", "polylm find wiki-bert TEXT --like [line]"),
    ("wsi", "large", "polylm wsi wiki-mini TABLE"),
    ("convert", "", "polylm convert checkpoints/toy OUT"),
    ("check", "", "parity.check --ckpt checkpoints/toy"),
    ("train", "medium", "polylm train --init_from wiki-mini --corpus_path CORPUS --model_dir OUT --steps 20"),
]
_SHORT = 10  # seconds: a command that takes less has several turns
_TURNS_IF_SHORT = 3

Row = dict[str, Any]


def time_interfaces(text: Sequence[Path], baseline: Path | None, only: Sequence[str] | None, device: str) -> list[Row]:
    if baseline and not (baseline / "polylm_torch").is_dir():
        raise InputError(f"{baseline} is no clone of this project")
    if unknown := set(only or ()) - {name for name, _, _ in COMMANDS}:
        raise InputError(f"the commands are {', '.join(dict.fromkeys(x for x, _, _ in COMMANDS))}, not {min(unknown)}")
    rows: list[Row] = []
    with TemporaryDirectory(prefix="polylm-") as scratch:
        for name, size, command in COMMANDS:
            if not only or name in only:
                print("timing", command, size, file=sys.stderr)
                paths, n_words = _inputs(Reader(text), SIZES.get(size, 0), command, Path(scratch) / str(len(rows)))
                words = [str(paths.get(word, word)) for word in command.split()]
                if name not in ("help", "prepare", "convert") and device != "cpu":
                    words += ["--device", device]
                if name == "again":
                    times = _again(words, paths["LABELS"])
                else:
                    times = _in_turns(words, baseline, status=2 if name == "refusal" else 0)
                rows.append({"name": name, "command": command, "words": n_words, **times})
    return rows


def _inputs(reader: Reader, n_words: int, command: str, folder: Path) -> tuple[dict[str, Path], int]:
    folder.mkdir()
    paths = {name: folder / name.lower() for name in ("TEXT", "OTHER", "TABLE", "LABELS")}
    paths["CORPUS"] = folder / "c/corpus.txt"
    paragraphs = list(_first((paragraph.text for paragraph in reader.paragraphs()), n_words))
    half = len(paragraphs) // 2 if "OTHER" in command else len(paragraphs)
    for name, part in ("TEXT", paragraphs[:half]), ("OTHER", paragraphs[half:]):
        paths[name].write_text("\n".join(part), encoding="utf-8")
    if "TABLE" in command:
        usages = _usages(paragraphs)
        paths["TABLE"].write_text("".join(json.dumps(usage) + "\n" for usage in islice(usages, 2000)))
    if "LABELS" in command or MANY_WORDS in command:
        labelled = (usage | {"label": "ab"[number % 2]} for number, usage in enumerate(_usages(paragraphs)))
        paths["LABELS"].write_text("".join(json.dumps(usage) + "\n" for usage in islice(labelled, 60)))
    if "CORPUS" in command:
        _run(["polylm", "prepare", str(paths["TEXT"]), "--like", "wiki-mini", "--out", str(folder / "c")], ROOT)
    return paths, sum(len(paragraph.split()) for paragraph in paragraphs)


def _usages(paragraphs: list[str]) -> Iterator[Row]:
    """Rows of a table, each with a passage that holds one of the words."""
    import polylm_torch
    from polylm_torch.occurrences.entries import entries_for
    from polylm_torch.occurrences.lexicon import Lexicon

    model = polylm_torch.load("wiki-mini")
    lexicon = Lexicon(entries_for(WORDS.split(), model), model)
    for occurrence in lexicon.find_all(Reader([], texts=paragraphs).paragraphs()):
        paragraph, start, end, entry = occurrence.within(occurrence.paragraph.part(*occurrence.passage))
        yield {"word": entry.name, "sentence": paragraph.text, "start": start, "end": end}


def _first(paragraphs: Iterator[str], n_words: int) -> Iterator[str]:
    while n_words > 0 and (paragraph := next(paragraphs, None)):
        n_words -= len(paragraph.split())
        yield paragraph


def _in_turns(words: list[str], baseline: Path | None, status: int) -> Row:
    ours: list[float] = []
    theirs: list[float] = []
    while len(ours) < (_TURNS_IF_SHORT if max(ours + theirs, default=0) < _SHORT else 1):
        ours.append(_run(words, ROOT, expected=status))
        try:
            theirs += [_run(words, baseline, expected=status)] if baseline else []
        except OSError:  # it may lack the command or the model
            baseline = None
    return {"seconds": median(ours), "baseline_seconds": median(theirs) if theirs else None}


def _again(words: list[str], labels: Path) -> Row:
    """With senses that were taught since its own first run, which is its baseline."""
    with TemporaryDirectory(prefix="polylm-") as cache:
        first = _run(words, ROOT, cache)
        taught = f"{cache}/taught"
        _run(["polylm", "teach", "wiki-bert", str(labels), "--out", taught], ROOT, cache)
        second = _run([taught if word == "wiki-bert" else word for word in words], ROOT, cache)
    return {"seconds": second, "baseline_seconds": first}


def _run(words: list[str], clone: Path, cache: str | None = None, expected: int = 0) -> float:
    module = "polylm_torch" if words[0] == "polylm" else words[0]
    with TemporaryDirectory(prefix="polylm-") as scratch, TemporaryFile("w+", errors="replace") as output:
        command = [sys.executable, "-m", module, *(f"{scratch}/out" if x == "OUT" else x for x in words[1:])]
        environment = os.environ | {"PYTHONPATH": str(clone.resolve()), "POLYLM_CACHE": cache or f"{scratch}/cache"}
        start = time.perf_counter()
        status = subprocess.run(command, cwd=clone, env=environment, stdout=output, stderr=output).returncode
        seconds = time.perf_counter() - start
        if status != expected:
            output.seek(0)
            raise OSError(f"{' '.join(words)} failed with status {status}:\n{output.read()[-2000:]}")
    return seconds


def report_interfaces(rows: Sequence[Row]) -> str:
    def cells(row: Row) -> list[str]:
        seconds = row["seconds"]
        before = row["baseline_seconds"]
        ratio = [f"{before:.3g}", f"{before / seconds:.2f}x"] if before else ["-", "-"]
        name = " ".join(word for word in row["command"].split()[:4] if word.islower() and not word.startswith("--"))
        if row["command"].endswith("--together"):
            name += " --together"
        if row["name"] in ("again", "help", "refusal"):
            name += f", {row['name']}"
        return [name, f"{row['words']:,}" if row["words"] else "-", f"{seconds:.3g}", *ratio]

    return table(["command", "words", "seconds", "baseline", "speed-up"], list(map(cells, rows)))
