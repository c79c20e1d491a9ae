"""Draw words' senses among their substitutes, or their occurrences in a text.

It takes up to 12 words, and needs the extra `plot`. Senses with a share of 5%
or more stand in a ring. A substitute is drawn towards the senses whose
embeddings it is like. With --text, the occurrences' meaning vectors are laid
out by t-SNE.
"""

from argparse import ArgumentParser, Namespace

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.output import report_written


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser)
    parser.add_argument("targets", nargs="+", metavar="WORD")
    parser.add_argument("--out", type=OutputPath, required=True, metavar="FILE", help="a .png, .svg or .pdf")
    parser.add_argument("--neighbours", type=int, default=6, metavar="N", help="a sense (default 6)")
    arguments.add_examples_text(parser, "whose occurrences are drawn, in the colours of their senses")


def run(args: Namespace) -> None:
    from polylm_torch.api.senses import plot

    options = {"neighbours": args.neighbours, "text": args.text, "sample": args.sample, **arguments.text_options(args)}
    plot(arguments.model(args), args.targets, args.out, **options)
    report_written(args.out)
