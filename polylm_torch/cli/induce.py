"""Give words senses from raw text, with no training."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputPath
from polylm_torch.cli.output import printable, write_json
from polylm_torch.errors import InputError
from polylm_torch.files import read_lines, require_empty
from polylm_torch.locks import resumable_work

if TYPE_CHECKING:
    from polylm_torch.induction.from_text import Induced
    from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

N_FREQUENT = 500
_MOST_SHOWN = 30


def configure(parser: ArgumentParser) -> None:
    add, count = parser.add_argument, arguments.at_least(20, most=4000)
    arguments.add_model(parser, precision="auto")
    add("--text", nargs="+", type=Path, required=True, metavar="FILE", help=arguments.TEXT_HELP)
    add("--out", type=OutputPath, required=True, metavar="DIR", help="a new folder for the model")
    add("--words", nargs="+", default=[], dest="listed", metavar="WORD", help="lemmas; every inflection counts")
    add("--words_file", type=Path, metavar="FILE", help="more of them, each first on its line")
    add(
        "--frequent",
        type=arguments.at_least(1),
        metavar="N",
        help=f"also the text's N commonest content words (default {N_FREQUENT}, if no words are listed)",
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
    from polylm_torch.induction.from_text import LEAST_OCCURRENCES, induce
    from polylm_torch.model.devices import choose_device, choose_precision

    require_empty(args.out)
    reader, device = arguments.reader(args, args.text), choose_device(args.device)
    reader.files()  # fail now, not after a download
    checkpoint = arguments.read_model(args, with_optimizer=False)
    checkpoint.require_whole_model(args.model)
    if args.slim and not checkpoint.base:
        raise InputError(f"--slim is for an hf:// encoder or a slim model, and {args.model} is neither")
    model = checkpoint.model.in_language(args.language).on(device, choose_precision(args.precision, device))
    must_be_english = model.stream.language == "en" and not args.language
    paragraphs = partial(replace(reader, language=model.stream.language).paragraphs, must_be_english)
    wanted = _wanted(args, model, paragraphs)
    with resumable_work(args.out) as scratch:
        log.info("looking for %d words in the text", len(wanted))
        induced = induce(model, wanted, paragraphs(), scratch, seed=args.seed)
        if induced.used:
            state = replace(checkpoint.training, adam=None)
            write_folder(Checkpoint(induced.model, state, base=checkpoint.base), args.out, is_slim=args.slim)
    rare = ", ".join(f"{word} ({n})" for word, n in induced.too_rare.items())
    too_rare = f"too rare, with under {LEAST_OCCURRENCES} different occurrences: {rare}"
    if not induced.used:
        raise InputError(f"no word got senses. Give more text, and check --language. These are {too_rare}")
    _report(args, induced)
    if rare:
        print(printable(too_rare))
    print(f"wrote {args.out}")


def _wanted(args: Namespace, model: "SenseModel", paragraphs: Callable[[], Iterator[str]]) -> dict[str, int]:
    from polylm_torch.corpus.sampling import frequent_words
    from polylm_torch.induction.from_text import LEAST_OCCURRENCES, as_entry
    from polylm_torch.text.content_words import stop_words

    in_file = [line.split()[0] for _, line in read_lines(args.words_file)] if args.words_file else []
    if args.words_file and not in_file:
        raise InputError(f"{args.words_file} lists no words")
    wanted = {as_entry(model, word): args.per_word for word in args.listed + in_file}
    if args.frequent or not wanted:
        if pipe := next((path for path in args.text if not (path.is_file() or path.is_dir())), None):
            raise InputError(f"{pipe} is no regular file, and finding the frequent words means reading it twice")
        log.info("counting the text's words")
        n, language = args.frequent or N_FREQUENT, model.stream.language
        if not stop_words(language):
            raise InputError(f"there is no list of stop words for the language {language!r}; name words with --words")
        frequent = frequent_words(paragraphs(), n, LEAST_OCCURRENCES, language)
        wanted = {as_entry(model, word): args.per_frequent_word for word in frequent} | wanted
    if not wanted:
        raise InputError(f"no content word occurs {LEAST_OCCURRENCES} times; give more text, or name some with --words")
    return wanted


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
