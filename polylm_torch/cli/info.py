"""Print a model's sizes, step, schedule and senses in use."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.cli import arguments
from polylm_torch.cli.output import printable, write_figures

if TYPE_CHECKING:
    from polylm_torch.api.model_info import ModelInfo


def configure(parser: ArgumentParser) -> None:
    arguments.add_model(parser, runs=False, senses=False)
    arguments.add_json(parser)


def run(args: Namespace) -> None:
    from polylm_torch.api.checkpoints import info

    result = info(arguments.model(args))
    print(describe(result))
    print(f"{'senses in use':16}{result.sense_usage}")
    if result.sense_usage.collapsed:
        from polylm_torch.model.usage import COLLAPSED

        print(COLLAPSED)
    write_figures(args.json, result.figures())


def describe(info: ModelInfo) -> str:
    config = info.model
    options = info.training
    rates = info.next_rates
    if restart := info.restart:
        schedule = f"restarted at step {restart.start:,} for {restart.steps:,} steps, warm-up {restart.warmup_steps:,}"
    else:
        schedule = f"n_batches {options.n_batches:,}, warm-up {options.lr_warmup_steps:,}, "
        schedule += "annealed" if options.anneal_lr else "not annealed"
    layers = f"{config.encoders.get('disambiguation', 0)} + {config.n_prediction_layers} layers"
    heads = f"{config.n_attention_heads} heads, " if config.contextualiser == "bert" else ""
    facts = {
        "contextualiser": config.kind,
        "sizes": f"width {config.embedding_size}, intermediate {config.bert_intermediate_size}, {layers}, "
        f"{heads}{config.max_seq_len} positions",
        "tokens": f"{info.tokens:,}, {info.stream_description}",
        "senses": f"{info.senses:,}; {info.words_with_senses:,} tokens have several, "
        f"up to {config.max_senses_per_word}",
        "reading": f"with the word {'visible' if info.reads_visible else 'masked'}; language {info.language}",
        "meaning": "through a learned map" if info.has_map else "standardised layers, with no map",
        **({"encoder": info.encoder} if info.encoder else {}),
        "parameters": f"{info.parameters:,}",
        "step": info.global_step,
        "schedule": f"learning_rate {options.learning_rate:g}, {schedule}",
        "next step": f"rate {max(0, rates.lr):.3g}, r {rates.dl_r:.4g}, match coefficient {rates.ml_coeff:.3g}",
        "batch": f"{info.towers or 1} x {options.batch_size} rows",
        "Adam": "moments present" if info.has_moments else "no slots: the moments start fresh",
    }
    files = [(f"{role} file", _shown(path)) for role, path in info.files.items()]
    return printable("\n".join(f"{name:16}{value}" for name, value in [*files, *facts.items()]))


def _shown(path: Path) -> Path:
    """A file from an archive is named from the archive on, since the folder it was unpacked to is gone."""
    gone = [folder for folder in path.parents if not folder.exists()]
    return path.relative_to(gone[-1]) if gone else path
