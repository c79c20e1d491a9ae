"""The `polylm` command."""

import sys
from collections.abc import Sequence
from importlib import import_module

from polylm_torch.cli.absl import from_absl
from polylm_torch.cli.allocator import restart_for_training
from polylm_torch.cli.arguments import Parser
from polylm_torch.cli.output import run_command

COMMANDS = "convert prepare train export info download senses tag plot wsi score wic wsd compare"


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = Parser(prog="polylm", description="PolyLM: one embedding for each sense of a word.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS.split():
        module = import_module(f"polylm_torch.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run, words=words)
        module.configure(command)

    def run() -> int | None:
        args = parser.parse_args(["train", *from_absl(words[1:])] if words[:1] == ["train"] else words)
        return args.run(args)

    return run_command(run)


def console() -> int:
    """`main` for a process of its own."""
    if sys.argv[1:2] == ["train"]:
        restart_for_training()
    return main()
