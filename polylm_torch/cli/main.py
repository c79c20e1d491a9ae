"""The `polylm` command."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from polylm_torch.cli.absl import from_absl
from polylm_torch.cli.allocator import restart_tuned
from polylm_torch.cli.arguments import Parser
from polylm_torch.cli.output import run_command

COMMANDS = (
    "usage find induce teach senses tag plot learn_map convert prepare train export info download wsi score wic wsd "
    "compare probe"
)

_RUN_THE_ENCODERS = ("usage", "find", "induce", "teach", "learn_map", "train", "tag", "wsi", "wic", "wsd", "probe")
_SHARE_THEIR_READING = ("usage", "find", "induce", "teach", "learn_map", "tag")  # under torchrun


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = Parser(prog="polylm", description="PolyLM: one embedding for each sense of a word.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS.split():
        module = import_module(f"polylm_torch.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run, command_line=words)
        module.configure(command)

    def parse() -> Namespace:
        args = parser.parse_args(["train", *from_absl(words[1:])] if words[:1] == ["train"] else words)
        is_worker = words[0] in _SHARE_THEIR_READING and _is_later_rank()
        # A worker has no files to check, and may be on another machine.
        return Namespace(command_line=words, device=args.device, run=args.run) if is_worker else args

    return run_command(parse, _run)


def _is_later_rank() -> bool:
    return {"LOCAL_RANK", "WORLD_SIZE"} <= os.environ.keys() and os.environ.get("RANK", "0") != "0"


def console() -> int:
    """`main` for a process of its own, which can also be given settings that cannot be undone."""
    command = "".join(sys.argv[1:2])
    if command in _RUN_THE_ENCODERS and not {"-h", "--help"} & set(sys.argv):
        restart_tuned(training=command == "train")

        from polylm_torch.process import reuse_freed_memory

        reuse_freed_memory()
    return main()


def _run(args: Namespace) -> int | None:
    if args.command_line[0] not in _RUN_THE_ENCODERS:
        return args.run(args)

    from polylm_torch.process import fast_products

    with fast_products():
        return _run_on_ranks(args) if args.command_line[0] in _SHARE_THEIR_READING else args.run(args)


def _run_on_ranks(args: Namespace) -> int | None:
    from polylm_torch.inference import workers
    from polylm_torch.ranks import joined, under_torchrun

    if not under_torchrun():
        return args.run(args)
    with joined(args.device, gpus=()) as ranks:
        if ranks.rank:
            workers.serve(ranks)
            return None
        args.device = str(ranks.device)
        with workers.leading(ranks):
            return args.run(args)
