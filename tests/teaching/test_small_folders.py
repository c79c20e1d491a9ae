"""A model that is made on top of a built-in one saves only its difference."""

import json
import shutil

import numpy as np
import pytest
import torch

import polylm_torch
from polylm_torch.checkpoint import locate
from tests.helpers import TOY_CORPUS

LINES = TOY_CORPUS.read_text().splitlines()[:900]
WITH = {word: [line for line in LINES if line.split().count(word) == 1][:12] for word in ("bank", "court")}
ROWS = [("bank", line, "ab"[number % 2]) for number, line in enumerate(WITH["bank"][:4])]


@pytest.fixture
def build(hub, monkeypatch, tmp_path):
    """Makes the built-in `wiki-bert` anew, from the tiny encoder."""
    monkeypatch.setattr(locate, "_PACKAGE", tmp_path / "package")
    folder = tmp_path / "package/wiki_bert"

    def build(senses, model="hf://team/tiny"):
        shutil.rmtree(folder, ignore_errors=True)
        return polylm_torch.induce(
            model, LINES, ["bank", "court"], senses=senses, per_word=30, out=folder, language="en"
        )

    return build


def answers(model, word):
    loaded = model if isinstance(model, polylm_torch.LoadedModel) else polylm_torch.load(model)
    return np.array(loaded.disambiguate_batch(WITH[word], word))


def own_words(folder):
    return json.loads((folder / "vocab.json").read_text())["tokens"]


def test_it_holds_its_own_words_and_outlives_a_rebuilt_base(build, tmp_path, caplog):
    build(senses=3)
    taught = polylm_torch.teach("wiki-bert", ROWS, language="en", out=tmp_path / "mine")
    assert own_words(tmp_path / "mine") == ["bank"]
    assert json.loads((tmp_path / "mine/config.json").read_text())["base"]["parent"]["name"] == "wiki-bert"
    np.testing.assert_allclose(answers(tmp_path / "mine", "bank"), answers(taught, "bank"), atol=1e-5)
    np.testing.assert_allclose(answers(tmp_path / "mine", "court"), answers("wiki-bert", "court"), atol=1e-5)
    assert "rebuilt" not in caplog.text

    build(senses=4)
    np.testing.assert_allclose(answers(tmp_path / "mine", "bank"), answers(taught, "bank"), atol=1e-5)
    np.testing.assert_allclose(answers(tmp_path / "mine", "court"), answers("wiki-bert", "court"), atol=1e-5)
    assert "wiki-bert has been rebuilt" in caplog.text


def test_its_own_words_keep_their_space_when_the_base_gets_another(build, tmp_path):
    old = build(senses=3)
    taught = polylm_torch.teach("wiki-bert", ROWS, language="en", out=tmp_path / "mine")
    old.space.offset.add_(1)
    build(senses=4, model=old)
    mine = polylm_torch.load(tmp_path / "mine")
    np.testing.assert_allclose(answers(mine, "bank"), answers(taught, "bank"), atol=1e-5)
    assert (list(mine.centres), mine.n_senses("court")) == (["bank"], 4)


def test_differences_add_up_and_need_no_folder_between(build, polylm, tmp_path):
    build(senses=3)
    many = [("coach", line, f"s{number}") for number, line in enumerate(x for x in LINES if x.count("coach") == 1)][:10]
    polylm_torch.teach("wiki-bert", many, language="en", out=tmp_path / "first")
    assert polylm("teach", tmp_path / "first", "court#1=law", "--out", tmp_path / "second").status == 0
    shutil.rmtree(tmp_path / "first")
    second = polylm_torch.load(tmp_path / "second")
    assert sorted(own_words(tmp_path / "second")) == ["coach", "court"]
    assert [second.n_senses(word) for word in ("bank", "coach")] == [3, 10] and second.senses("court")[0].name == "law"
    assert polylm("convert", tmp_path / "second", tmp_path / "whole").status == 0
    assert (tmp_path / "whole/examples.csv").read_bytes() == second.examples != b""


@pytest.mark.parametrize("changed", [None, "embeddings", "prediction.bert.embeddings.LayerNorm.bias"])
def test_a_loaded_model_is_saved_small_only_if_that_loses_nothing(build, tmp_path, changed):
    build(senses=3)
    taught = polylm_torch.load("wiki-bert").teach(ROWS, language="en")
    if changed:
        taught.weights[changed][7] += 1e-3
    taught.save(tmp_path / "saved")
    assert (own_words(tmp_path / "saved") == ["bank"]) == (changed is None)
    if changed:
        torch.testing.assert_close(polylm_torch.load(tmp_path / "saved").weights, taught.weights, rtol=0, atol=0)


def test_usage_saves_what_it_induced(build, polylm, tmp_path):
    build(senses=3)
    (tmp_path / "text.txt").write_text("\n".join(LINES[:60]))
    study = tmp_path / "text.txt", "--words=the", "--language=en", "--csv"
    assert polylm("usage", "wiki-bert", *study, tmp_path / "a.csv", "--out", tmp_path / "found").status == 0
    again = polylm("usage", tmp_path / "found", *study, tmp_path / "b.csv")
    assert own_words(tmp_path / "found") == ["the"] and "were found in" not in again.out
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
