"""Show how far models agree on each word's ten nearest neighbours."""

from argparse import ArgumentParser, Namespace

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import ModelName
from polylm_torch.cli.output import percent, printable, table, write_json


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models", type=ModelName, nargs="+", metavar="MODEL", help=f"two or more; {arguments.MODEL_HELP}"
    )
    parser.add_argument(
        "--moved", type=arguments.at_least(0), default=10, metavar="N", help="words to list (default 10)"
    )
    parser.add_argument("--device", default="auto")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.analysis.stability import measure_stability
    from polylm_torch.api.functions import load

    result = measure_stability([load(model, args.device) for model in args.models])
    overall, bands = float(result.overlap.mean()), result.bands()
    print(
        table(["frequency rank", "overlap (%)"], [[band, percent(x)] for band, x in {**bands, "all": overall}.items()])
    )
    moved = [index for index in result.moved_most(args.moved) if result.overlap[index] < 1]
    if moved:
        print("\nmoved most, with the nearest neighbours in each model:")
    for index in moved:
        nearest = " | ".join(
            " ".join(result.words[other] for other in of_model[index, :4]) for of_model in result.neighbours
        )
        print(printable(f"{result.words[index]:16}{result.overlap[index]:4.0%}  {nearest}"))
    words = dict(zip(result.words, result.overlap.tolist(), strict=True))
    write_json(
        args.json, {"overlap": overall, "bands": bands, "moved_most": [result.words[i] for i in moved], "words": words}
    )
