"""Draw words' senses among their substitutes, or their occurrences in a text."""

from argparse import ArgumentParser, Namespace

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.output import require_picture, save_picture


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser, precision="auto")
    parser.add_argument("targets", nargs="+", metavar="WORD")
    parser.add_argument("--out", type=OutputPath, required=True, metavar="FILE", help="a .png, .svg or .pdf")
    parser.add_argument(
        "--neighbours", type=arguments.at_least(1, 30), default=6, metavar="N", help="a sense (default 6)"
    )
    arguments.add_examples_text(parser, "whose occurrences are drawn, in the colours of their senses")


def run(args: Namespace) -> None:
    require_picture("--out", args.out)

    from polylm_torch.analysis.plot import plot_occurrences, plot_senses, require_few

    require_few(args.targets)
    model = arguments.load_model(args)
    if args.text:
        figure = plot_occurrences(list(arguments.usage_in_text(args, model).values()))
    else:
        figure = plot_senses(model, args.targets, args.neighbours)
    save_picture(figure, args.out)
    print(f"wrote {args.out}")
