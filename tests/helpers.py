import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.checkpoint.state import Checkpoint, TrainingState
from polylm_torch.inference.passes import MASKED
from polylm_torch.model.config import ModelConfig
from polylm_torch.occurrences.locating import locate
from polylm_torch.occurrences.vectors import queries_of
from polylm_torch.sense_model import SenseModel, build_network, new_network
from polylm_torch.text.streams.plain import PlainStream
from polylm_torch.text.vocabulary import Vocabulary

ROOT = Path(__file__).parents[1]
TOY = ROOT / "checkpoints/toy"
TOY_RECORDING = ROOT / "checkpoints/toy.h5"
TOY_CORPUS = ROOT / "checkpoints/toy-corpus.txt"
DATA = ROOT / "tests/data"
FINISHED = DATA / "finished"
SHARED = ROOT.parent / "shared"
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 485528\n"

needs_shared = pytest.mark.skipif(not (SHARED / "original").is_dir(), reason="needs ../shared")
needs_tensorflow = pytest.mark.skipif(not find_spec("tensorflow"), reason="needs TensorFlow")

RECORDINGS = [
    pytest.param(TOY, TOY_RECORDING, id="toy"),
    pytest.param(TOY, DATA / "toy-two-towers.h5", id="toy-two-towers"),
    pytest.param(TOY, DATA / "toy-dropout.h5", id="toy-dropout"),
    pytest.param(FINISHED, SHARED / "original/finished.h5", id="finished", marks=needs_shared),
    pytest.param(SHARED / "original/wiki", SHARED / "original/wiki.h5", id="wiki", marks=needs_shared),
]

# A model small enough to take a step in a few milliseconds.
TINY = [
    *("--embedding_size=16", "--bert_intermediate_size=32", "--n_attention_heads=2", "--max_seq_len=16"),
    *("--n_disambiguation_layers=1", "--n_prediction_layers=1", "--max_senses_per_word=3", "--batch_size=8"),
    *("--min_occurrences_for_vocab=5", "--min_occurrences_for_polysemy=500"),
    *("--learning_rate=0.003", "--lr_warmup_steps=5"),
]


def start(*arguments, **options):
    """Python in a real process, with its output captured."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": environment, **options}
    return subprocess.Popen([sys.executable, *map(str, arguments)], **options)


def finish(process, stdin=None):
    try:
        out, err = process.communicate(stdin, timeout=200)
    finally:
        process.kill()
    return process.returncode, out, err


def random_checkpoint(n_senses=(3, 1, 2, 1, 1, 3, 2, 1, 1, 1, 2, 1), seed=0, **sizes):
    """Weights well above their initial size, at which small faults would not show."""
    words = {f"w{index}": 1000 - index for index in range(len(n_senses))}
    vocabulary = Vocabulary.from_counts(words.items(), 0).with_senses(dict(zip(words, n_senses, strict=True)))
    config = ModelConfig(
        **{
            "embedding_size": 16,
            "bert_intermediate_size": 24,
            "n_disambiguation_layers": 1,
            "n_prediction_layers": 2,
            "n_attention_heads": 2,
            "max_seq_len": 12,
            "max_senses_per_word": max(n_senses),
            "dropout": 0.0,
            **sizes,
        }
    )
    generator = torch.Generator().manual_seed(seed)
    network = new_network(config, vocabulary, generator)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.add_(torch.randn(parameter.shape, generator=generator), alpha=0.15)
    options = TrainingOptions(learning_rate=1e-4, lr_warmup_steps=3, dl_warmup_steps=4, ml_warmup_steps=2)
    return Checkpoint(SenseModel(network, vocabulary, PlainStream()), TrainingState(options))


def plain_model(language="en"):
    return random_checkpoint().model.in_language(language)


def changed(checkpoint, **parts):
    """The checkpoint with another `config`, `vocabulary` or `weights`."""
    model = checkpoint.model
    parts = {"config": model.config, "vocabulary": model.vocabulary, "weights": model.weights} | parts
    return replace(checkpoint, model=SenseModel(build_network(**parts), parts["vocabulary"], model.stream))


def untrained(checkpoint):
    model = checkpoint.model
    return changed(checkpoint, weights=new_network(model.config, model.vocabulary, torch.Generator()).state_dict())


def query_about(model, text, word, reading=MASKED):
    return queries_of(model, locate(model, text, word), reading)[0]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_state(a, b):
    a, b = (read_checkpoint(x) if isinstance(x, Path) else x for x in (a, b))
    assert (a.training.global_step, a.model.vocabulary, a.model.config) == (
        b.training.global_step,
        b.model.vocabulary,
        b.model.config,
    )
    assert (a.training.adam.beta1_power, a.training.adam.beta2_power) == (
        b.training.adam.beta1_power,
        b.training.adam.beta2_power,
    )
    for ours, theirs in (
        (a.model.weights, b.model.weights),
        (a.training.adam.m, b.training.adam.m),
        (a.training.adam.v, b.training.adam.v),
    ):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def as_windows_saves_it(text):
    return b"\xef\xbb\xbf\r\n" + text.replace("\n", "\r\n\r\n").rstrip("\r\n").encode()
