"""Print a model's sizes, step, schedule and senses in use."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.cli import arguments
from polylm_torch.cli.output import printable, write_json

if TYPE_CHECKING:
    from polylm_torch.checkpoint.state import Checkpoint


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser, runs=False)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.model.usage import COLLAPSED, sense_usage

    checkpoint = arguments.read_model(args)
    model, state = checkpoint.model, checkpoint.training
    usage = sense_usage(model.network)
    print(describe(checkpoint))
    print(f"{'senses in use':16}{usage}" + (f"\n{COLLAPSED}" if usage.collapsed else ""))
    figures = {
        "global_step": state.global_step,
        "parameters": model.n_parameters,
        "tokens": len(model.vocabulary),
        "senses": sum(model.vocabulary.n_senses),
        "senses_in_use": usage.in_use,
        "model": asdict(model.config),
        "training": asdict(state.options),
        "token_stream": model.stream.name,
        "language": model.stream.language,
        "reads_visible": model.reads_visible,
        "towers": state.towers,
        "restart": state.restart and asdict(state.restart),
    }
    write_json(args.json, figures)


def describe(checkpoint: "Checkpoint") -> str:
    from polylm_torch.training.schedule import rates_at

    model, state = checkpoint.model, checkpoint.training
    config, vocabulary, options, restart = model.config, model.vocabulary, state.options, state.restart
    rates = rates_at(options, state.global_step, restart)
    if restart:
        schedule = f"restarted at step {restart.start:,} for {restart.steps:,} steps, warm-up {restart.warmup_steps:,}"
    else:
        schedule = f"n_batches {options.n_batches:,}, warm-up {options.lr_warmup_steps:,}, "
        schedule += "annealed" if options.anneal_lr else "not annealed"
    heads = f"{config.n_attention_heads} heads, " if config.contextualiser == "bert" else ""
    facts = {
        "contextualiser": config.kind,
        "sizes": f"width {config.embedding_size}, intermediate {config.bert_intermediate_size}, "
        f"{config.n_disambiguation_layers * config.use_disambiguation_layer} + {config.n_prediction_layers} layers, "
        f"{heads}{config.max_seq_len} positions",
        "tokens": f"{len(vocabulary):,}, {model.stream.description}",
        "senses": f"{sum(vocabulary.n_senses):,}; {sum(n > 1 for n in vocabulary.n_senses):,} tokens have several, "
        f"up to {config.max_senses_per_word}",
        "reading": f"with the word {'visible' if model.reads_visible else 'masked'}; language {model.stream.language}",
        **({"encoder": checkpoint.base.name} if checkpoint.base else {}),
        "parameters": f"{model.n_parameters:,}",
        "step": state.global_step,
        "schedule": f"learning_rate {options.learning_rate:g}, {schedule}",
        "next step": f"rate {max(0, rates.lr):.3g}, r {rates.dl_r:.4g}, match coefficient {rates.ml_coeff:.3g}",
        "batch": f"{state.towers or 1} x {options.batch_size} rows",
        "Adam": "moments present" if state.adam else "no slots: the moments start fresh",
    }
    files = [(f"{role} file", _shown(path)) for role, path in checkpoint.sources.items()]
    return printable("\n".join(f"{name:16}{value}" for name, value in [*files, *facts.items()]))


def _shown(path: Path) -> Path:
    """A file from an archive is named from the archive on, since the folder it was unpacked to is gone."""
    gone = [folder for folder in path.parents if not folder.exists()]
    return path.relative_to(gone[-1]) if gone else path
