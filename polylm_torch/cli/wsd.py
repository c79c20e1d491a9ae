"""Disambiguate the all-words WSD test sets against WordNet 3.0."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.output import percent, table, write_json
from polylm_torch.errors import InputError
from polylm_torch.files import new_folder, require_empty, write_text


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    arguments.add_model(parser)
    add("data", type=Path, metavar="DATA_DIR", help="holds Evaluation_Datasets/ and Training_Corpora/")
    add("--wordnet", type=Path, default=Path("/usr/share/wordnet"), metavar="DIR", help="default: %(default)s")
    add("--train", type=Path, metavar="FILE", help="a .data.xml (default: SemCor, in DATA_DIR)")
    add("--notraining_data", action="store_true", help="learn from WordNet's glosses alone")
    add("--nodefinitions", action="store_true", help="do not learn from WordNet's definitions")
    add("--nousage_examples", action="store_true", help="do not learn from WordNet's examples")
    add("--max_examples_per_sense", type=arguments.at_least(1), default=1_000_000, metavar="N")
    add("--out", type=OutputPath, metavar="DIR", help="write a key for each test set into this new folder")
    arguments.add_sense_source(parser)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.evaluation.wordnet import read_wordnet
    from polylm_torch.evaluation.wsd import WsdOptions, evaluate_wsd
    from polylm_torch.evaluation.wsd_data import corpus_name, find_corpora, find_semcor, read_corpus

    test_paths = find_corpora(args.data / "Evaluation_Datasets")
    if not test_paths:
        raise InputError(f"{args.data} has no Evaluation_Datasets/<name>/<name>.data.xml")
    train_path = None if args.notraining_data else args.train or find_semcor(args.data)
    if not (args.notraining_data or train_path):
        raise InputError(f"{args.data / 'Training_Corpora'} has no semcor.data.xml; give --train or --notraining_data")
    read_wordnet(args.wordnet, set())  # fail now, not after tagging SemCor
    if args.out:
        require_empty(args.out)

    model = arguments.load_model(args)
    tests = {corpus_name(path): read_corpus(path, model) for path in test_paths}
    train = read_corpus(train_path, model) if train_path else None
    if train and not train.gold:
        raise InputError(f"the training corpus {train_path} has no .gold.key.txt beside it")
    options = WsdOptions(
        not args.nodefinitions, not args.nousage_examples, args.max_examples_per_sense, args.sense_prob_source
    )
    results = evaluate_wsd(model, train, tests, args.wordnet, options)
    if args.out:
        with new_folder(args.out) as scratch:
            for name, result in results.items():
                write_text(
                    scratch / f"{name}.key.txt", "".join(f"{id_} {key}\n" for id_, key in result.answers.items())
                )
    rows = [
        [name, *r.coverage[:3], percent(r.accuracy), percent(r.first_sense_accuracy)] for name, r in results.items()
    ]
    print(table(["test set", "instances", "unknown lemma", "one sense", "F1", "first sense"], rows))
    figures = {
        name: {"f1": r.accuracy, "first_sense_f1": r.first_sense_accuracy, **r.coverage._asdict()}
        for name, r in results.items()
    }
    write_json(args.json, figures)
