"""Train the port and the reference from one checkpoint, and compare the embedding spaces they reach.

Over many steps rounding parts any two runs, so weights can no longer be compared. But on the same
batches the two implementations must still agree more than either does with itself on other batches.
"""

import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import ModelName
from polylm_torch.cli.output import percent, run_command, table, write_figures


def main(argv: Sequence[str] | None = None) -> int:
    parser = arguments.Parser(prog="python -m parity.drift", description=__doc__)
    parser.add_argument(
        "--ckpt", type=ModelName, required=True, metavar="SRC", help="an original folder with steps left to take"
    )
    parser.add_argument("--corpus", type=Path, required=True, metavar="FILE", help="pre-tokenised text")
    parser.add_argument("--steps", type=arguments.at_least(1), default=1000, help="default 1000")
    arguments.add_json(parser)
    return run_command(lambda: parser.parse_args(argv), _drift)


def _drift(args: Namespace) -> int:
    from parity.port_side import PortSide
    from parity.record import Side
    from parity.reference_side import ReferenceSide
    from parity.script import as_arrays
    from parity.starts import CHECKPOINT
    from polylm_torch.analysis.stability import measure_stability
    from polylm_torch.checkpoint.source import opened, read_checkpoint
    from polylm_torch.checkpoint.tensorflow.names import import_variables
    from polylm_torch.corpus.store import open_corpus
    from polylm_torch.errors import InputError
    from polylm_torch.sense_model import SenseModel, build_network
    from polylm_torch.training.batches import Batches
    from polylm_torch.training.curriculum import Portion

    with opened(args.ckpt) as source, TemporaryDirectory(prefix="polylm-") as scratch:
        start = read_checkpoint(source)
        if (
            "checkpoint" not in start.sources
            or start.training.global_step + args.steps > start.training.options.n_batches
        ):
            raise InputError(
                f"{args.ckpt} must be in the original's format, with {args.steps} steps left in its schedule"
            )
        corpus = open_corpus(args.corpus, start.model, Path(scratch) / "ids")

        def trained(side: Side, seed: int) -> SenseModel:
            side.rewind(CHECKPOINT)
            for batch, _ in islice(
                Batches(Portion(corpus), start.model.vocabulary, start.training.options, seed).stream(), args.steps
            ):
                side.step([as_arrays(batch)])
            weights, _, _ = import_variables(start.model.config, side.variables().items())
            return replace(start.model, network=build_network(start.model.config, start.model.vocabulary, weights))

        sides: list[Side] = [PortSide(start), ReferenceSide(start)]
        port, reference = ([trained(side, seed) for seed in (0, 1)] for side in sides)
    pairs = {
        "port and reference, the same batches": [port[0], reference[0]],
        "port, two seeds": port,
        "reference, two seeds": reference,
    }
    overlaps = {name: float(measure_stability(pair).overlap.mean()) for name, pair in pairs.items()}
    across, *within = overlaps.values()
    print(table(["runs", "neighbours shared (%)"], [[name, percent(x)] for name, x in overlaps.items()]))
    print("PASS" if across > max(within) else "FAIL: the implementations differ more than seeds do")
    write_figures(args.json, overlaps)
    return 0 if across > max(within) else 1


if __name__ == "__main__":
    sys.exit(main())
