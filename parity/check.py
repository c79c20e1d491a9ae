"""Prove that the port computes what TensorFlow does on a checkpoint: outputs, losses, gradients and steps.

The report names the checkpoint, its step, the SHA-256 of each file, the seed
and the versions. It gives each quantity's worst error beside its bound, and
lists what was not verified. A failure names the first layer or variable that
diverges, and exits 1. Bad input exits 2, and writes no report.

--against brings its own batches and towers, so --corpus and --record do not go
with it. Nor does --compile go with --self_test. --record never overwrites a
recording of the original. The weights of --torch must equal those of --ckpt
exactly. The bounds are for float32, and bfloat16 fails them.

--json has passed, failure, checkpoint, sha256, files, step, seed, versions,
expected and actual (the two sides), quantities, first_failure, faults (each
with name, caught and place), corpus and not_verified.
"""

import logging
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import ModelName, OutputPath
from polylm_torch.cli.output import run_command, write_figures
from polylm_torch.errors import InputError

log = logging.getLogger("parity")


def main(argv: Sequence[str] | None = None) -> int:
    parser = arguments.Parser(prog="python -m parity.check", description=__doc__)
    add = parser.add_argument
    add("--ckpt", type=ModelName, required=True, metavar="SRC", help=arguments.MODEL_HELP)
    add("--against", type=Path, metavar="RECORDING.h5", help="compare with a recording; needs no TensorFlow")
    add("--torch", type=Path, metavar="DIR", help="check this folder, converted earlier, against --ckpt")
    add("--reference", action="store_true", help="with --against: judge reference_tf instead of the port")
    add("--record", type=OutputPath, metavar="FILE", help="write the reference's recording")
    add(
        "--corpus",
        type=Path,
        metavar="FILE",
        help="take batches from this prepared text, and judge the vocabulary on it",
    )
    add("--self_test", action="store_true", help="also plant each known fault in the port, and require it to be caught")
    add("--seed", type=arguments.at_least(0), default=0, help="chooses the batches (default 0)")
    add("--towers", type=arguments.at_least(1), default=2, help="batches in a step that has several (default 2)")
    add("--compile", action="store_true", help="take the steps as `polylm train --compile` does")
    arguments.add_json(parser)
    arguments.add_runtime(parser, device="cpu")
    arguments.add_source_options(parser)
    return run_command(lambda: parser.parse_args(argv), _check)


def _check(args: Namespace) -> int:
    if args.against and (args.record or args.corpus):
        raise InputError("--record and --corpus belong to the live check; a recording brings its own batches")
    if args.reference and (args.torch or args.self_test or not args.against):
        raise InputError("--reference needs --against, and does not go with --torch or --self_test")
    if args.compile and (args.self_test or args.reference):
        raise InputError("--compile does not go with --reference, or with --self_test, which patches eager code")

    if args.precision == "int8":
        raise InputError("int8 has no gradients or steps to check")

    log.info("opening %s", args.ckpt)
    from parity.options import CheckOptions
    from parity.run import run_check
    from polylm_torch.process import fast_products

    options = CheckOptions(
        args.ckpt,
        args.checkpoint_version,
        arguments.overrides(args),
        against=args.against,
        converted=args.torch,
        check_reference=args.reference,
        record_to=args.record,
        corpus=args.corpus,
        self_test=args.self_test,
        seed=args.seed,
        towers=args.towers,
        device=args.device,
        precision=args.precision,
        compiled=args.compile,
    )
    with fast_products():  # as in `polylm train`
        report = run_check(options)
    print(report.text())
    write_figures(args.json, report.figures())
    return 0 if report.passed else 1


if __name__ == "__main__":
    sys.exit(main())
