"""Time the port against the TensorFlow reference, at the paper's sizes, each in a process of its own."""

import json
import subprocess
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from polylm_torch.cli import arguments
from polylm_torch.cli.allocator import tuned_environment
from polylm_torch.cli.output import run_command, table, write_json

Row = dict[str, Any]

CASES = [
    {"task": task, "size": size, "length": length}
    for task, length in (("train", 128), ("train", 24), ("infer", 128))
    for size in ("small", "base")
]


def main(argv: Sequence[str] | None = None) -> int:
    parser = arguments.Parser(prog="python -m parity.bench", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only SMALL's training step at 32 x 128")
    parser.add_argument("--device", default="cpu", help="the port's; the reference always runs on the CPU")
    arguments.add_json(parser)
    return run_command(lambda: parser.parse_args(argv), _bench)


def _bench(args: Namespace) -> None:
    from polylm_torch.model.devices import choose_device, has_fast_bfloat16

    precisions = ["float32", "bfloat16"] if has_fast_bfloat16(choose_device(args.device)) else ["float32"]
    implementations = ["reference_tf", *precisions] if find_spec("tensorflow") else precisions
    rates = {
        name: measure({"task": "matrix", "implementation": name}, args.device)["flops_per_second"]
        for name in precisions
    }
    results = [
        measure({**case, "implementation": name}, args.device)
        for case in (CASES[:1] if args.quick else CASES)
        for name in implementations
    ]
    add_ratios(results, rates, args.device)
    print(report(results, rates))
    write_json(args.json, {"results": results, "matrix_flops_per_second": rates, "device": args.device})


def measure(job: Row, device: str) -> Row:
    print("timing", *job.values(), file=sys.stderr)
    command = [sys.executable, "-m", "parity.bench.workload", json.dumps({**job, "device": device})]
    as_in_training = job["task"] == "train" and job["implementation"] != "reference_tf"
    done = subprocess.run(
        command, capture_output=True, text=True, env=tuned_environment(training=True) if as_in_training else None
    )
    if done.returncode:
        raise OSError(f"timing {job} failed with status {done.returncode}:\n{done.stderr[-2000:]}")
    return {**job, **json.loads(done.stdout.splitlines()[-1])}


def add_ratios(results: list[Row], rates: dict[str, float], device: str) -> None:
    def case(row: Row) -> tuple[str, str, int]:
        return row["task"], row["size"], row["length"]

    reference = {case(row): row["seconds"] for row in results if row["implementation"] == "reference_tf"}
    for row in results:
        row["speedup"] = reference[case(row)] / row["seconds"] if case(row) in reference else None
        rate = rates.get(row["implementation"], rates["float32"] if device == "cpu" else None)
        row["matrix_share"] = rate and row["flops"] / row["seconds"] / rate


def report(results: list[Row], rates: dict[str, float]) -> str:
    rows = [
        [
            f"train {row['size'].upper()} 32 x {row['length']}"
            if row["task"] == "train"
            else f"infer {row['size'].upper()}",
            row["implementation"],
            f"{row['seconds']:.3f}",
            f"{row['speedup']:.2f}x" if row["speedup"] else "-",
            f"{row['peak_bytes'] / 1e9:.1f}" if row["peak_bytes"] else "-",
            f"{row['matrix_share']:.0%}" if row["matrix_share"] else "-",
        ]
        for row in results
    ]
    header = ["task", "implementation", "seconds", "speed-up", "peak GB", "of matrix rate"]
    measured = ", ".join(f"{name} {rate / 1e9:.0f}" for name, rate in rates.items())
    legend = "Medians: of one training step, or of inferring 256 instances. Memory is the host's."
    return f"{table(header, rows)}\n\n{legend}\nMatrix rate in GFLOP/s: {measured}"
