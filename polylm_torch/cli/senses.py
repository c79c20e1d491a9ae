"""List the senses of words, each with its share of use, its typical substitutes and its nearest other words."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from polylm_torch.cli import arguments
from polylm_torch.cli.output import printable, write_json


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    arguments.add_model(parser, precision="auto")
    add("targets", nargs="+", metavar="WORD")
    add("--neighbours", type=arguments.at_least(0), default=9, metavar="N", help="default 9")
    arguments.add_examples_text(parser, "from which to show each sense's most typical sentences")
    add("--examples", type=arguments.at_least(1, 12), default=3, metavar="N", help="of each sense (default 3)")
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.inference.senses import senses_of

    model = arguments.load_model(args)
    by_word = senses_of(model, [model.word_id(model.lemma_with_senses(x)) for x in args.targets], args.neighbours)
    args.targets = [senses[0].word for senses in by_word]
    usages = arguments.usage_in_text(args, model) if args.text else {}
    paragraphs, records = [], []
    for senses in by_word:
        lines = []
        for k, sense in enumerate(senses):
            lines.append(sense.describe())
            record = {**asdict(sense), "vector": sense.vector.tolist()} if args.json else {}
            if usage := usages.get(sense.word):
                examples, counts = usage.senses[k].examples[: args.examples], usage.counts["text"]
                lines.append(f"  {counts[k]:,} of {sum(counts):,} in the text")
                lines += (f"  - {x.text[: x.start]}[{x.form}]{x.text[x.end :]}" for x in examples)
                record |= {"count": counts[k], "examples": [example._asdict() for example in examples]}
            records.append(record)
        paragraphs.append("\n".join(lines))
    print(printable("\n\n".join(paragraphs)))
    write_json(args.json, records)
