"""Disambiguate the all-words WSD test sets against WordNet 3.0.

The folder has Evaluation_Datasets/<set>/<set>.{data.xml,gold.key.txt} and
Training_Corpora/*/semcor.*. On Debian, WordNet is in the packages wordnet-base
and wordnet-sense-index.

The model's senses are mapped to WordNet's through SemCor and WordNet's
definitions and examples. An instance gets the key with the most probability
under that mapping. A lemma with one sense in the model, no examples or several
words gets WordNet's first. Every instance is answered, so F1 equals accuracy.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputFolder
from polylm_torch.cli.output import percent, table, write_figures
from polylm_torch.evaluation import WORDNET_FOLDER


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    arguments.add_model(parser, precision="float32")
    add("data", type=Path, metavar="DATA_DIR", help="holds Evaluation_Datasets/ and Training_Corpora/")
    add("--wordnet", type=Path, default=WORDNET_FOLDER, metavar="DIR", help="default: %(default)s")
    add("--train", type=Path, metavar="FILE", help="a .data.xml (default: SemCor, in DATA_DIR)")
    add("--notraining_data", action="store_true", help="learn from WordNet's glosses alone")
    add("--nodefinitions", action="store_true", help="do not learn from WordNet's definitions")
    add("--nousage_examples", action="store_true", help="do not learn from WordNet's examples")
    add("--max_examples_per_sense", type=int, default=1_000_000, metavar="N")
    add("--out", type=OutputFolder, metavar="DIR", help="write a key for each test set into this new folder")
    arguments.add_sense_source(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.evaluation import wsd

    results = wsd(
        arguments.model(args),
        args.data,
        wordnet=args.wordnet,
        train=args.train,
        training_data=not args.notraining_data,
        definitions=not args.nodefinitions,
        usage_examples=not args.nousage_examples,
        max_examples_per_sense=args.max_examples_per_sense,
        source=args.sense_prob_source,
        out=args.out,
    )
    rows = []
    for name, result in results.items():
        counts = result.coverage.instances, result.coverage.unknown, result.coverage.one_sense
        rows.append([name, *counts, percent(result.accuracy), percent(result.first_sense_accuracy)])
    print(table(["test set", "instances", "unknown lemma", "one sense", "F1", "first sense"], rows))
    write_figures(args.json, {name: result.figures() for name, result in results.items()})
