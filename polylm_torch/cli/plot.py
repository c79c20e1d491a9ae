"""Draw words' senses among their neighbours."""

from argparse import ArgumentParser, Namespace

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.errors import InputError
from polylm_torch.files import replacing


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser, runs=False)
    parser.add_argument("targets", nargs="+", metavar="WORD")
    parser.add_argument("--out", type=OutputPath, required=True, metavar="FILE", help="a .png, .svg or .pdf")
    parser.add_argument("--neighbours", type=arguments.at_least(1), default=6, metavar="N", help="a sense (default 6)")


def run(args: Namespace) -> None:
    if args.out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--out must end in .png, .svg or .pdf, unlike {args.out}")

    from polylm_torch.analysis.plot import plot_senses

    figure = plot_senses(arguments.load_model(args), args.targets, args.neighbours)
    with replacing(args.out) as scratch:
        figure.savefig(scratch)
    print(f"wrote {args.out}")
