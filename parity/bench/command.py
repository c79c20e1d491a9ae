"""Time the port beside its peers: the model's steps at the paper's sizes, and with --text every command."""

import json
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import Any

from parity.bench import PEERS
from polylm_torch.cli import arguments
from polylm_torch.cli.allocator import tuned_environment
from polylm_torch.cli.output import run_command, table, write_figures
from polylm_torch.errors import InputError

Row = dict[str, Any]

CASES: list[Row] = [
    *(
        {"task": task, "size": size, "length": length}
        for task, length in (("train", 128), ("train", 24), ("infer", 128))
        for size in ("small", "base")
    ),
    {"task": "encode", "size": "wiki-bert", "length": 64},
    {"task": "label", "size": "wiki-bert", "length": 64},
]
# To warm up, and to be timed.
_TURNS = {"train": (4, 9), "infer": (1, 3), "encode": (1, 3), "label": (1, 9), "matrix": (2, 10)}
_PAUSE = 0.2  # seconds, in which the last side's threads stop spinning


def main(argv: Sequence[str] | None = None) -> int:
    parser = arguments.Parser(prog="python -m parity.bench", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="only SMALL's training step at 32 x 128")
    add("--device", default="cpu", help="the port's; the reference always runs on the CPU")
    add("--compile", action="store_true", help="also time the compiled training step")
    add("--text", nargs="+", type=Path, metavar="FILE", help="time the commands instead, on this English text")
    add("--baseline", type=Path, metavar="DIR", help="with --text: another clone, whose commands take turns with ours")
    add("--only", nargs="+", metavar="NAME", help=f"these of {', '.join(PEERS)}; or with --text, these commands")
    arguments.add_json(parser)
    return run_command(lambda: parser.parse_args(argv), _bench)


def _bench(args: Namespace) -> None:
    if args.text:
        from parity.bench.interfaces import report_interfaces, time_interfaces

        rows = time_interfaces(args.text, args.baseline, args.only, args.device)
        print(report_interfaces(rows))
        return write_figures(args.json, {"interfaces": rows})

    from polylm_torch.model.devices import choose_device, has_fast_bfloat16

    cases = [case for case in (CASES[:1] if args.quick else CASES) if not args.only or case["task"] in args.only]
    if args.baseline or not cases:
        raise InputError(f"without --text there is no --baseline, and the tasks are {', '.join(PEERS)}")
    precisions = ["float32", "bfloat16"] if has_fast_bfloat16(choose_device(args.device)) else ["float32"]
    # On a GPU these products would time only their launch.
    products = measure({"task": "matrix"}, precisions, "cpu") if args.device == "cpu" else []
    rates = {row["implementation"]: row["flops"] / min(row["turns"]) for row in products}
    results = []
    for case in cases:
        peer = PEERS[case["task"]]
        sides = [peer] * bool(find_spec("tensorflow" if peer == "reference_tf" else peer)) + precisions
        sides += [f"{name}, compiled" for name in precisions if args.compile and case["task"] == "train"]
        sides += ["int8"] if case["size"] == "wiki-bert" and args.device == "cpu" else []
        results += measure(case, sides, args.device)
    add_ratios(results, rates)
    print(report(results, rates))
    write_figures(args.json, {"results": results, "matrix_flops_per_second": rates, "device": args.device})


def measure(case: Row, sides: Sequence[str], device: str) -> list[Row]:
    """The sides take turns, so that a change in the machine's speed falls on all of them."""
    print("timing", *case.values(), file=sys.stderr)
    n_warming, n_timed = _TURNS[case["task"]]
    with ExitStack() as stack:
        errors = stack.enter_context(TemporaryFile("w+", errors="replace"))
        workers = [stack.enter_context(_start({**case, "implementation": x, "device": device}, errors)) for x in sides]
        turns: list[list[Row]] = [[] for _ in sides]
        for _ in range(n_warming + n_timed):
            for worker, own in zip(workers, turns, strict=True):
                assert worker.stdin and worker.stdout
                time.sleep(_PAUSE)
                if worker.poll() is None:
                    worker.stdin.write(b"\n")
                if not (line := worker.stdout.readline()):
                    errors.seek(0)
                    raise OSError(f"timing {case} failed with status {worker.wait()}:\n{errors.read()[-2000:]}")
                own.append(json.loads(line))
    rows = []
    for side, own in zip(sides, turns, strict=True):
        seconds = [turn["seconds"] for turn in own[n_warming:]]
        rows.append({**case, "implementation": side, **own[-1], "seconds": median(seconds), "turns": seconds})
    return rows


def _start(job: Row, errors: Any) -> subprocess.Popen[bytes]:
    as_in_training = job["task"] == "train" and job["implementation"] not in PEERS.values()
    return subprocess.Popen(
        [sys.executable, "-m", "parity.bench.workload", json.dumps(job)],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        env=tuned_environment(training=True) if as_in_training else None,
    )


def add_ratios(results: list[Row], rates: dict[str, float]) -> None:
    def case(row: Row) -> tuple[str, str, int]:
        return row["task"], row["size"], row["length"]

    reference = {case(row): row["seconds"] for row in results if row["implementation"] in PEERS.values()}
    for row in results:
        row["speedup"] = reference[case(row)] / row["seconds"] if case(row) in reference else None
        rate = rates.get(row["implementation"].partition(",")[0], rates.get("float32"))
        row["matrix_share"] = rate and row["flops"] / row["seconds"] / rate


def report(results: list[Row], rates: dict[str, float]) -> str:
    rows = [
        [
            f"train {row['size'].upper()} 32 x {row['length']}"
            if row["task"] == "train"
            else f"{row['task']} {row['size'].upper()}",
            row["implementation"],
            f"{row['seconds']:.3g}",
            f"{row['speedup']:.2f}x" if row["speedup"] else "-",
            f"{row['peak_bytes'] / 1e9:.1f}" if row["peak_bytes"] else "-",
            f"{row['matrix_share']:.0%}" if row["matrix_share"] else "-",
        ]
        for row in results
    ]
    header = ["task", "implementation", "seconds", "speed-up", "peak GB", "of matrix rate"]
    measured = ", ".join(f"{name} {rate / 1e9:.0f}" for name, rate in rates.items())
    legend = (
        "Medians: of one training step, of inferring 256 instances, of encoding 32 windows, "
        "or of labelling 64 occurrences. Memory is the host's."
    )
    return f"{table(header, rows)}\n\n{legend}" + f"\nMatrix rate in GFLOP/s: {measured}" * bool(rates)
