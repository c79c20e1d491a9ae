"""Give words senses from raw text, with no training."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.output import printable, write_json
from polylm_torch.errors import InputError
from polylm_torch.files import require_empty
from polylm_torch.locks import resumable_work

if TYPE_CHECKING:
    from polylm_torch.induction.from_text import Induced

_MOST_SHOWN = 30


def configure(parser: ArgumentParser) -> None:
    add, count = parser.add_argument, arguments.at_least(20, most=4000)
    arguments.add_model(parser, precision="auto")
    add("--text", nargs="+", type=Path, required=True, metavar="FILE", help=arguments.TEXT_HELP)
    add("--out", type=OutputPath, required=True, metavar="DIR", help="a new folder for the model")
    arguments.add_words(parser)
    add(
        "--frequent",
        type=arguments.at_least(1),
        metavar="N",
        help="also the text's N commonest content words (default 500, if no words are listed)",
    )
    add("--per_word", type=count, default=400, metavar="N", help="occurrences to sample of a listed word (default 400)")
    add("--per_frequent_word", type=count, default=200, metavar="N", help="and of each other word (default 200)")
    arguments.add_language(parser)
    arguments.add_text_options(parser)
    add("--slim", action="store_true", help="save only what is added to an hf:// encoder")
    add("--seed", type=arguments.at_least(0), default=0, help="chooses the sample (default 0)")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.checkpoint.folder import write_folder
    from polylm_torch.checkpoint.state import Checkpoint
    from polylm_torch.induction.choice import Choice, describe_too_rare
    from polylm_torch.model.devices import choose_device, choose_precision

    require_empty(args.out)
    reader, device = arguments.reader(args, args.text), choose_device(args.device)
    choice = Choice(arguments.words(args), args.frequent, args.per_word, args.per_frequent_word)
    reader.files()  # fail now, not after a download
    checkpoint = arguments.read_model(args, with_optimizer=False)
    checkpoint.require_whole_model(args.model)
    if args.slim and not checkpoint.base:
        raise InputError(f"--slim is for an hf:// encoder or a slim model, and {args.model} is neither")
    model = checkpoint.model.in_language(args.language).on(device, choose_precision(args.precision, device))
    with resumable_work(args.out) as scratch:
        induced = choice.induce(model, reader, scratch, args.seed)
        state = replace(checkpoint.training, adam=None)
        write_folder(Checkpoint(induced.model, state, base=checkpoint.base), args.out, is_slim=args.slim)
    _report(args, induced)
    if induced.too_rare:
        print(printable(describe_too_rare(induced)))
    print(f"wrote {args.out}")


def _report(args: Namespace, induced: "Induced") -> None:
    from polylm_torch.inference.senses import senses_of

    model, words = induced.model, list(induced.used)
    by_word = dict(zip(words, senses_of(model, model.vocabulary.encode(words), n_neighbours=0), strict=True))
    for word in words[:_MOST_SHOWN]:
        print(printable("\n".join(sense.describe() for sense in by_word[word])), end="\n\n")
    sizes = list(map(len, by_word.values()))
    print(f"{len(words):,} words got {sum(sizes):,} senses; {sizes.count(1):,} of the words have one")
    if words[_MOST_SHOWN:]:
        print(f"for those not shown, use: polylm senses {args.out} WORD")
    figures = {
        word: {
            "occurrences": induced.used[word],
            "senses": [{"share": sense.prior, "substitutes": sense.substitutes} for sense in senses],
        }
        for word, senses in by_word.items()
    }
    write_json(args.json, {"words": figures, "too_rare": induced.too_rare})
