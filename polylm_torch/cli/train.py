"""Train a model: from scratch, from another model, or from where this command last stopped.

A command line for the original's train.py works here, in all of absl's
spellings. Flags that play no part in training are ignored. A flag wins over
the preset, and both win over the checkpoint. A size or threshold that
contradicts a checkpoint is refused. Without --vocab_path, a vocab.txt in
--model_dir is used, or else the vocabulary is built from the corpus. The same
holds for n_senses.txt.

--extend_vocab appends words, so no id changes. A word needs
--min_occurrences_for_vocab occurrences (by default the model's own threshold,
kept between 5 and 20), or a line in the senses file. It starts near <UNK>. One
that reaches min_occurrences_for_polysemy also gets senses.

With --init_from, a line of --n_senses_file gives a word's new total, and
senses can only be added. The sense that the corpus uses most is divided.
Existing weights and moments are not touched. A new row starts with Adam's m at
0 and the v of the row that it came from.

With --init_from and no --valid_path, the last 2% of the corpus is held out, up
to 2,000 lines. The same 50 held-out batches are scored every test_every steps.
Text is refused if it is lemmatised and the model is not, or the reverse; if it
was prepared as another language; or if it is over 30% <UNK>, and 20 points
more than the model's own corpus.

--curriculum corpus keeps the file's order, but rows of one length share a
batch, so one can be up to 8,192 lines out of place. --stages cuts the order
into parts with equally many examples and steps, so give --steps. Within a
stage the examples are shuffled, and each stage's end is saved. --init_from
does not inherit a curriculum.

--contextualiser bilstm makes both encoders ELMo's (Peters et al. 2018). Each
direction has half of embedding_size, and a quarter of bert_intermediate_size
as cells. Unlike ELMo's, its input and output are normalised. It cannot be
compiled. --prism (Tamkin et al. 2020) has no weights, so --init_from can add
it to a trained model.

--compile pads each batch to one of two shapes, and replays the step as a CUDA
graph. Each shape takes over a minute to compile, and on a CPU that needs a C++
compiler. Its dropout masks differ, so a run remembers the flag.

Progress goes to DIR/metrics.jsonl too, and to DIR/tensorboard if TensorBoard
is installed. `Senses in use` counts those with 5% or more of mean_qp. Below
1.2 they have collapsed. The figure starts high, and needs a few hundred
targets of a word to settle. The corpus is tokenised once into DIR/.token-ids,
at 4 bytes a token.
"""

import logging
import signal
import threading
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import get_args

from polylm_torch.checkpoint.options import FLAG_TYPES, Order, TrainingOptions
from polylm_torch.cli.arguments import MODEL_HELP, TEXT_HELP, add_language, add_text_options
from polylm_torch.model.config import ModelConfig
from polylm_torch.process import under_torchrun
from polylm_torch.text.streams import STREAMS
from polylm_torch.training.job import OPTION_TYPES
from polylm_torch.training.recipes import RECIPES

log = logging.getLogger(__name__)

_ADDITIONS = {"contextualiser": "bert or bilstm; ", "prism": "end the prediction encoder in a prism layer; "}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model_dir", type=Path, required=True, metavar="DIR", help="where the run is saved, and resumed from")
    corpus = parser.add_mutually_exclusive_group(required=True)
    corpus.add_argument("--text", nargs="+", action="extend", type=Path, metavar="FILE", help=TEXT_HELP)
    corpus.add_argument("--corpus_path", type=Path, metavar="FILE", help="prepared text, an example a line")
    add_language(parser)
    add_text_options(parser)
    add("--steps", type=int, metavar="N", help="steps in this run (default: to the end of the schedule)")
    add("--preset", choices=list(RECIPES), help="the paper's sizes, or `quick` for live senses on a small budget")
    add("--init_from", metavar="SRC", help=f"continue this model: {MODEL_HELP}")
    add("--checkpoint_version", type=int, metavar="STEP", help="of --init_from (default: the newest)")
    add("--vocab_path", type=Path, metavar="FILE", help="default: built from the corpus")
    add("--n_senses_file", type=Path, metavar="FILE", help="lines of '<token> <senses>'")
    _add_switch(parser, "extend_vocab", "with --init_from: add the corpus's frequent new words")
    add("--token_stream", choices=list(STREAMS), help="of a new model (default: recognised in the corpus)")
    _add_switch(parser, "allow_mismatch", "use text even if it does not suit the model")
    add("--valid_path", type=Path, metavar="FILE", help="held-out text, scored every test_every steps")
    add("--seed", type=int, help="default 0")
    add("--curriculum", choices=get_args(Order), help="the examples' order; the last two by length (default shuffled)")
    add("--stages", type=int, metavar="N", help="cut that order into N parts, and train on each in turn")
    _add_switch(parser, "cumulative", "with --stages: keep the parts that came before")
    add("--device", default="auto", help="cpu, cuda, cuda:1, ... (default: cuda if there is one)")
    add("--precision", choices=["float32", "bfloat16"], help="default float32")
    _add_switch(parser, "compile", "compile the step, which takes minutes and pays on a GPU")
    add("--gpus", type=gpu_list, default=(), metavar="0,1", help="start one rank for each")
    add("--accumulate", type=int, metavar="N", help="towers for each rank (default: keep the run's total)")
    add("--flagfile", metavar="FILE", help="read flags from a file, one a line")
    for name, default in {**asdict(ModelConfig()), **asdict(TrainingOptions())}.items():
        text = f"{_ADDITIONS.get(name, '')}default: the checkpoint's, else {default!r}"
        if FLAG_TYPES[name] is bool:
            _add_switch(parser, name, f"or --no{name}; {text}")
        else:
            add(f"--{name}", type=FLAG_TYPES[name], metavar=FLAG_TYPES[name].__name__.upper(), help=text)


def _add_switch(parser: ArgumentParser, name: str, text: str) -> None:
    parser.add_argument(f"--{name}", action="store_true", default=None, help=text)
    parser.add_argument(f"--no{name}", action="store_false", dest=name, help=SUPPRESS)


def gpu_list(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in text.replace(",", " ").split())


def run(args: Namespace) -> int:
    from polylm_torch.api.train import checked_job

    job = checked_job({name: value for name, value in vars(args).items() if name in OPTION_TYPES})

    from polylm_torch import ranks
    from polylm_torch.training.loop import train

    if len(args.gpus) > 1 and not under_torchrun():
        return ranks.launch(len(args.gpus), args.command_line)
    args.before_opening()
    try:
        outcome = train(job, _noting_signals)
    except KeyboardInterrupt:  # while no steps are being taken
        log.warning("stopped; the same command goes on from the last checkpoint, or else starts again")
        raise
    if outcome.stopped_by:
        log.warning("%s", f"stopped at step {outcome.global_step:,}; the same command resumes")
        return 128 + outcome.stopped_by
    log.info("%s", f"done: {args.model_dir} is at step {outcome.global_step:,}")
    return 0


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Collect SIGINT and SIGTERM instead of dying of them, so that the step can end and be saved."""
    received: list[int] = []
    kinds = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {kind: signal.signal(kind, lambda number, _frame: received.append(number)) for kind in kinds}
    try:
        yield received
    finally:
        for kind, handler in previous.items():
            signal.signal(kind, handler)
