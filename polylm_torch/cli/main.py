"""The `polylm` command."""

import gc
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module

from polylm_torch.cli.absl import from_absl
from polylm_torch.cli.allocator import restart_tuned
from polylm_torch.cli.arguments import Parser
from polylm_torch.cli.output import run_command
from polylm_torch.process import fast_products, is_first_rank, reuse_freed_memory, under_torchrun

COMMANDS = (
    "usage find induce teach senses tag plot learn_map convert prepare train export info download wsi score wic wsd "
    "compare probe events"
)

_DESCRIPTION = """PolyLM: one embedding for each sense of a word.

Results go to standard output, and progress to standard error. If an output is
/dev/stdout, all else goes to standard error. An output whose name ends in .gz,
.bz2 or .xz is compressed.

Outputs are checked before the work. One that cannot be written, or would
overwrite an input or a model, is refused. If one fails all the same, it goes
to the temporary folder, and the others are still written. An output file
replaces any other of its name once it is whole, but `export` and `convert`
replace nothing.

The exit status is 0 when done, 1 when a check failed or training diverged, 2
for bad input or a file that cannot be written, and 128 plus the signal's
number when interrupted.
"""

_SHARE_THEIR_READING = ("usage", "find", "induce", "teach", "learn_map", "tag")  # under torchrun
_RUN_A_NETWORK = (*_SHARE_THEIR_READING, "train", "wsi", "wic", "wsd", "probe", "events")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # at Python's 700, collecting takes a fifth of a short command


def _parser() -> Parser:
    parser = Parser(prog="polylm", description=_DESCRIPTION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS.split():
        module = import_module(f"polylm_torch.cli.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.configure(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = _parser()
    parser.set_defaults(command_line=words)

    def parse() -> Namespace:
        args = parser.parse_args(["train", *from_absl(words[1:])] if words[:1] == ["train"] else words)
        is_worker = words[0] in _SHARE_THEIR_READING and not is_first_rank()
        # A worker has no files to check, and may be on another machine.
        return Namespace(command_line=words, device=args.device, run=args.run) if is_worker else args

    return run_command(parse, _run)


def console() -> int:
    """`main` for a process of its own, which can also be given settings that cannot be undone."""
    command = "".join(sys.argv[1:2])
    if command in _RUN_A_NETWORK and not {"-h", "--help"} & set(sys.argv):
        restart_tuned(training=command == "train")
        reuse_freed_memory()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = main()
    if "triton" not in sys.modules:  # which would report its frozen objects as leaks
        gc.freeze()  # or Python would search all of torch for cycles as it exits
    return status


def _run(args: Namespace) -> int | None:
    command = args.command_line[0]
    with ExitStack() as settings:
        if command in _RUN_A_NETWORK:
            # Not yet: a wrong argument is refused sooner than torch is imported.
            args.before_opening = lambda: settings.enter_context(fast_products())
        return _run_on_ranks(args) if command in _SHARE_THEIR_READING and under_torchrun() else args.run(args)


def _run_on_ranks(args: Namespace) -> int | None:
    from polylm_torch.inference import workers
    from polylm_torch.ranks import joined

    with joined(args.device, gpus=()) as ranks:
        if ranks.rank:
            args.before_opening()
            workers.serve(ranks)
            return None
        args.device = str(ranks.device)
        with workers.leading(ranks):
            return args.run(args)
