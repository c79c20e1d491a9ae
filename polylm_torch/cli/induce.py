"""Give words senses from raw text, with no training.

A word's new senses replace any that it had, and other words keep theirs. A
word needs 20 occurrences in different passages. Rarer ones are listed at the
end. At most 4,000 of a word are sampled; more find rarer senses. --senses can
be up to the model's limit, usually 8, and gives fewer where fewer occurrences
differ.

If the command is stopped, run it again. It keeps what it has read in a hidden
folder beside --out, which takes 3.5 KB an occurrence with wiki-bert. Memory
grows with the number of words, and not with the text.

--json has too_rare and words. Each word has occurrences, forms and senses, and
each sense number, name, share, substitutes and finer.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polylm_torch.cli import arguments
from polylm_torch.cli.output import printable, report_written, write_figures

_MOST_SHOWN = 30


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    arguments.add_model(parser)
    add("--text", nargs="+", type=Path, required=True, metavar="FILE", help=arguments.TEXT_HELP)
    arguments.add_new_model(parser)
    arguments.add_words(parser)
    add(
        "--frequent",
        type=int,
        metavar="N",
        help="also the text's N commonest content words (default 500, if no words are listed)",
    )
    add("--per_word", type=int, default=400, metavar="N", help="occurrences to sample of a listed word (default 400)")
    add("--per_frequent_word", type=int, default=200, metavar="N", help="and of each other word (default 200)")
    add("--senses", type=int, metavar="N", help="exactly N for each word (default: as many as it seems to have)")
    arguments.add_language(parser)
    arguments.add_text_options(parser)
    add("--seed", type=int, default=0, help="chooses the sample (default 0)")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.induce import describe_too_rare, induce
    from polylm_torch.occurrences.occurrence import describe_forms

    model = induce(
        arguments.model(args),
        args.text,
        args.words,
        words_file=args.words_file,
        frequent=args.frequent,
        per_word=args.per_word,
        per_frequent_word=args.per_frequent_word,
        senses=args.senses,
        seed=args.seed,
        out=args.out,
        slim=args.slim,
        **arguments.text_options(args),
    )
    words = list(model.occurrences)
    for word in words[:_MOST_SHOWN]:
        lines = [f"{word}: {describe_forms(model.forms[word])}", *(x.describe() for x in model.senses(word, 0))]
        print(printable("\n".join(lines)), end="\n\n")
    sizes = [model.n_senses(word) for word in words]
    print(f"words: {len(words):,}; their senses: {sum(sizes):,}; words with one sense: {sizes.count(1):,}")
    if len(words) > _MOST_SHOWN:
        print(f"for those not shown, use: polylm senses {args.out} WORD")
    if model.too_rare:
        print(printable(describe_too_rare(model.too_rare)))
    if args.json:
        write_figures(args.json, model.figures())
    report_written(args.out)
