"""Imports run one way, and each kind of extension needs nothing but its own class and a line that names it."""

import ast
from dataclasses import dataclass, replace

import pytest
import torch
from torch import nn

import polylm_torch
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.model.contextualisers import CONTEXTUALISERS
from polylm_torch.model.contextualisers.base import Contextualiser, at_positions
from polylm_torch.text.streams import STREAMS
from polylm_torch.text.streams.base import Word
from polylm_torch.text.streams.plain import PlainStream
from polylm_torch.text.vocabulary import Spelling
from polylm_torch.training.recipes import RECIPES
from polylm_torch.training.recipes.paper import PAPER
from polylm_torch.training.schedule import Rates
from polylm_torch.training.stage import Stage
from tests.helpers import ROOT, TINY, TOY_CORPUS

# What each part of the package imports directly. No part may import one that is listed after it.
IMPORTS = {
    "errors": "",
    "files": "errors",
    "writing": "errors files",
    "locks": "errors",
    "pickling": "",
    "progress": "",
    "model": "errors pickling",
    "process": "model",
    "ranks": "errors model process",
    "text": "errors files pickling",
    "sense_model": "errors pickling model text",
    "inference": "errors files model ranks text sense_model",
    "corpus": "errors files writing text sense_model",
    "occurrences": "errors progress model text sense_model inference corpus",
    "checkpoint": "errors files writing locks model text sense_model inference",
    "induction": "errors progress model text sense_model inference corpus occurrences",
    "teaching": "errors progress model text sense_model inference corpus occurrences induction",
    "training": "errors files writing locks model ranks text sense_model inference corpus checkpoint induction",
    "comparison": "errors progress model text sense_model inference corpus occurrences induction teaching",
    "event_model": "errors files writing progress text sense_model inference corpus checkpoint",
    "evaluation": "errors files model text sense_model corpus occurrences",
    "analysis": "errors files progress model text sense_model inference corpus occurrences checkpoint comparison "
    "event_model evaluation",
    "api": "errors files writing locks progress model text sense_model inference corpus occurrences checkpoint "
    "induction teaching training comparison event_model evaluation analysis",
    "cli": "errors writing model process ranks text inference corpus occurrences checkpoint training "
    "comparison event_model evaluation analysis api",
    "spacy_component": "writing pickling checkpoint api",
}


def imported_by(package):
    paths = [*(ROOT / package).rglob("*.py"), *ROOT.glob(f"{package}.py")]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
    names = {
        f"{node.module}.{alias.name}" for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names
    }
    return names | {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}


def test_every_import_between_parts_is_listed_and_runs_one_way():
    parts = {path.stem for path in (ROOT / "polylm_torch").iterdir() if path.is_dir() or path.suffix == ".py"}
    assert {part for part in parts if not part.startswith("__")} == IMPORTS.keys()
    for index, (part, listed) in enumerate(IMPORTS.items()):
        found = {name.split(".")[1] for name in imported_by(f"polylm_torch/{part}") if name.startswith("polylm_torch.")}
        assert found - {part} == set(listed.split()) <= set(list(IMPORTS)[:index]), part


def test_no_two_classes_share_a_name():
    nodes = (node for path in (ROOT / "polylm_torch").rglob("*.py") for node in ast.parse(path.read_bytes()).body)
    names = [node.name for node in nodes if isinstance(node, ast.ClassDef) and not node.name.startswith("_")]
    assert [name for name in set(names) if names.count(name) > 1] == []


@pytest.mark.parametrize(
    "package, forbidden",
    [
        ("reference_tf", "torch polylm_torch parity"),
        ("polylm_torch", "tensorflow reference_tf parity h5py transformers"),
    ],
)
def test_the_port_and_the_reference_share_nothing(package, forbidden):
    assert not {name.split(".")[0] for name in imported_by(package)} & set(forbidden.split())


class MeanOfTheRow(Contextualiser):
    def __init__(self, config, n_layers):
        super().__init__(config, n_layers)
        self.mix = nn.Parameter(torch.empty(n_layers, config.embedding_size, config.embedding_size))

    def initialise(self, generator):
        nn.init.normal_(self.mix, 0, 0.1, generator)

    def forward(self, x, lengths, dropout, positions):
        inside, stages = (torch.arange(x.shape[1]) < lengths[:, None])[..., None], [x]
        for matrix in self.mix:
            stages.append(stages[-1] + (stages[-1] * inside).sum(1, keepdim=True) / lengths[:, None, None] @ matrix)
        return [*stages[:-1], at_positions(stages[-1], positions)]


@pytest.mark.parametrize("recipe", ["paper", "quick"])
def test_a_new_contextualiser(monkeypatch, train, polylm, tmp_path, recipe):
    monkeypatch.setitem(CONTEXTUALISERS, "mean", MeanOfTheRow)
    assert train("run", "--preset", recipe, *TINY, "--contextualiser=mean", "--steps=10").status == 0
    model = polylm_torch.load(tmp_path / "run")
    assert "disambiguation.mean.mix" in model.model.state_dict()
    assert model.encode("a steep bank", "bank", 0, "disambiguation").shape == (16,) and model.tag("a steep bank")
    assert polylm("export", tmp_path / "run", "--format=tf", tmp_path / "tf").refused("no mean contextualiser")


@dataclass(frozen=True)
class Shouting(PlainStream):
    name = "shouting"

    @property
    def spelling(self):
        return Spelling("[unk]", "[pad]", "[mask]", "[cls]", "[sep]", lower_case=False)

    def analyse(self, words):
        return [Word(word.upper()) for word in words]


def test_a_new_token_stream(monkeypatch, train, polylm, tmp_path):
    monkeypatch.setitem(STREAMS, "shouting", Shouting)
    assert polylm("prepare", TOY_CORPUS, "--out", tmp_path / "text", "--token_stream=shouting").status == 0
    files = "--corpus_path", tmp_path / "text/corpus.txt", "--vocab_path", tmp_path / "text/vocab.txt"
    assert train("run", *TINY, *files, "--token_stream=shouting", "--steps=2").status == 0
    model = polylm_torch.load(tmp_path / "run")
    assert ("BANK" in model, "bank" in model, "<MASK>" in model.vocabulary) == (True, False, False)
    assert model.tag("a steep bank")[-1].word == "BANK"


class Frozen(Stage):
    def rates(self, state, global_step):
        return Rates(0.0, 1.0, 0.0)

    def last_step(self, state, run):
        return 3


WAIT_THEN_TRAIN = replace(PAPER, name="wait", stages=(Frozen(), Stage()))


def test_a_new_recipe(monkeypatch, train, tmp_path):
    monkeypatch.setitem(RECIPES, "wait", f"{__name__}:WAIT_THEN_TRAIN")
    assert train("run", "--preset=wait", *TINY, "--steps=4", "--save_every=1", "--keep=0").status == 0
    biases = [read_checkpoint(tmp_path / "run", step).model.weights["biases"] for step in (3, 4)]
    assert not biases[0].any() and biases[1].any()
