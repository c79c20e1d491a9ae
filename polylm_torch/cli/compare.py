"""Show how far models agree on each word's ten nearest neighbours.

This is the overlap of Wendlandt et al. (2018), for the words that all the
models know, averaged over pairs of models. It is given by frequency band, with
the words that moved most. Sense numbers are arbitrary between runs, so a
word's vector is the mean of its senses, weighted by their priors.
"""

from argparse import ArgumentParser, Namespace

from polylm_torch.api.opening import ModelSource
from polylm_torch.cli import arguments
from polylm_torch.cli.guard import ModelName
from polylm_torch.cli.output import percent, printable, table, write_figures


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models", type=ModelName, nargs="+", metavar="MODEL", help=f"two or more; {arguments.MODEL_HELP}"
    )
    parser.add_argument("--moved", type=int, default=10, metavar="N", help="words to list (default 10)")
    parser.add_argument("--device", default="auto")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.compare import compare

    result = compare([ModelSource(model, args.device) for model in args.models], args.moved)
    bands = {**result.bands(), "all": float(result.overlap.mean())}
    print(table(["frequency rank", "overlap (%)"], [[band, percent(overlap)] for band, overlap in bands.items()]))
    if result.moved_most:
        print("\nmoved most, with their overlap, and for each model in turn the neighbours that it does not share:")
    for word in result.moved_most:
        nearest = " | ".join(" ".join(own[:4]) for own in _without_shared(result.nearest(word)))
        print(printable(f"{word:16}{result.overlap[result.words.index(word)]:4.0%}  {nearest}"))
    write_figures(args.json, result.figures())


def _without_shared(by_model: list[list[str]]) -> list[list[str]]:
    shared = set.intersection(*map(set, by_model))
    return [[word for word in neighbours if word not in shared] for neighbours in by_model]
