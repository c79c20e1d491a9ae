"""Write a model in another format.

word2vec: a key is word#k, or word#k=name, with _ for a space. The whole
vocabulary is written, which for a pretrained encoder is hundreds of megabytes.
gensim reads it with KeyedVectors.load_word2vec_format.

tf: a model in the middle of its schedule keeps its flags. The original cannot
restart a schedule, so any other gets flags for 10,000 more steps at a constant
rate of at most 2e-5. The original has one level of senses, so it gets the fine
ones, with no names. It sorts ids by count, so vocab.txt has counts that never
rise, and 0 for words that --extend_vocab added. The two ablations, the biLSTM,
the prism layer and pretrained encoders cannot go there.

A quick run that has no senses yet cannot be exported in any format.
"""

import shlex
from argparse import ArgumentParser, Namespace

from polylm_torch.cli import arguments
from polylm_torch.cli.guard import OutputFolder
from polylm_torch.cli.output import report_written


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser, runs=False)
    parser.add_argument("destination", type=OutputFolder, metavar="DEST", help="a new folder; for word2vec, a new file")
    parser.add_argument(
        "--format",
        required=True,
        choices=["tf", "word2vec", "compact"],
        help="tf: a folder for the original program; word2vec: sense vectors with word#k keys, binary for a .bin name; "
        "compact: our folder with float16 weights and no optimiser state",
    )


def run(args: Namespace) -> None:
    from polylm_torch.api.checkpoints import export

    options = export(arguments.model(args), args.destination, args.format)
    report_written(args.destination)
    if options:
        flags = shlex.join([f"--flagfile={args.destination / 'flags'}", f"--model_dir={args.destination}"])
        rate = "its own schedule" if options.anneal_lr else f"a constant rate of {options.learning_rate:g}"
        print(f"In a clone of the original, this trains on prepared text up to step {options.n_batches:,}, at {rate}:")
        print(f"  python train.py {flags} --corpus_path=FILE")
