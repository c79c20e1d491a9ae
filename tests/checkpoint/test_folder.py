"""Our own folders: those of released formats open whole, and damaged ones do not open."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from polylm_torch.checkpoint.source import read_checkpoint
from tests.helpers import DATA, LFS_POINTER, TOY, as_windows_saves_it, assert_same_state, contents, edit


@pytest.fixture
def folder(polylm, tmp_path):
    polylm("convert", TOY, tmp_path / "model")
    return tmp_path / "model"


def test_a_folder_of_format_1_opens_whole(polylm, tmp_path):
    checkpoint = read_checkpoint(DATA / "format-1")
    model, state, saved = checkpoint.model, checkpoint.training, json.loads((DATA / "format-1/config.json").read_text())
    assert (state.global_step, state.restart.steps, checkpoint.run.seed, checkpoint.run.position) == (12, 8, 5, (0, 12))
    assert state.adam.beta1_power == saved["adam"]["beta1_power"] == pytest.approx(0.9**13)
    assert (model.n_senses("bank"), model.stream.name) == (3, "plain")
    torch.testing.assert_close(dict(model.weights), load_file(DATA / "format-1/model.safetensors"), rtol=0, atol=0)
    polylm("convert", DATA / "format-1", tmp_path / "new")
    assert_same_state(tmp_path / "new", checkpoint)
    assert read_checkpoint(tmp_path / "new").run == checkpoint.run


@pytest.mark.parametrize("name", ["format-2", "format-3", "format-4"])
def test_a_folder_of_a_later_format_opens_whole_and_resumes(train, tmp_path, name):
    checkpoint = read_checkpoint(shutil.copytree(DATA / name, tmp_path / "run/step-6"))
    model, state = checkpoint.model, checkpoint.training
    assert (state.global_step, state.towers, checkpoint.run.seed, model.reads_visible) == (6, 2, 7, False)
    torch.testing.assert_close(dict(model.weights), load_file(DATA / name / "model.safetensors"), rtol=0, atol=0)
    result = train("run", "--steps=8")
    assert result.status == 0 and "has changed" not in result.err and "fresh" not in result.err


def test_runs_of_format_1_resume(train, tmp_path):
    shutil.copytree(DATA / "format-1", tmp_path / "paper/step-12")
    result = train("paper", "--steps=14")
    assert result.status == 0 and "has changed" not in result.err
    assert read_checkpoint(tmp_path / "paper").run.position == (0, 14)

    shutil.copytree(DATA / "format-1-unsplit", tmp_path / "quick/step-20")
    assert "splitting 11 words" in train("quick", "--preset=quick", *SIZES_OF_THE_UNSPLIT_RUN).err
    finished = read_checkpoint(tmp_path / "quick")
    assert finished.training.global_step == 40 and finished.model.config.use_disambiguation_layer


SIZES_OF_THE_UNSPLIT_RUN = [
    *("--embedding_size=12", "--bert_intermediate_size=8", "--n_attention_heads=2", "--max_seq_len=12"),
    *("--n_prediction_layers=1", "--batch_size=8"),
]


@pytest.mark.parametrize(
    "name, old, new, cause",
    [
        ("config.json", '"format_version": ', '"format_version": 9', "format version 9"),
        ("config.json", '"embedding_size": 32', '"embedding_size": 64', "the sizes and vocabulary imply"),
        ("config.json", '"embedding_size": 32', '"embedding_size": 32.0', "embedding_size"),
        ("config.json", '"embedding_size": 32', '"embedding_size": 4e9', "embedding_size"),
        ("config.json", '"embedding_size": 32', '"embedding_size": 4000000000', "embedding_size"),
        ("config.json", '"n_prediction_layers": 2', '"n_prediction_layers": 1000000', "n_prediction_layers"),
        ("config.json", '"max_senses_per_word": 4', '"max_senses_per_word": 1000', "sense_weights"),
        ("config.json", '"global_step": 6000', '"global_step": -1', "global_step"),
        ("config.json", '"batch_size": 32', '"batch_size": "32"', "batch_size"),
        ("config.json", '"restart": null', '"restart": {"start": 0, "steps": 0}', "steps"),
        ("config.json", '"plain"', '"runes"', "runes"),
        ("config.json", '"bert"', '"abacus"', "abacus"),
        ("config.json", '"training"', '"other"', "malformed"),
        ("vocab.json", '"tokens":[', '"tokens":', "vocab.json, line 1"),
        ("vocab.json", '"<MASK>"', '"mask"', "special"),
        ("vocab.json", '"n_senses":[2', '"n_senses":[1.5', "n_senses"),
        ("vocab.json", '"bank"', '"bonk"', "checksum"),
    ],
)
def test_a_damaged_text_file(polylm, folder, name, old, new, cause):
    edit(folder / name, old, new)
    assert polylm("info", folder).refused(cause)


def test_other_line_ends_are_no_damage(folder):
    for name in "config.json", "vocab.json":
        (folder / name).write_bytes(as_windows_saves_it((folder / name).read_text()))
    assert_same_state(folder, TOY)


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.safetensors"])
def test_zeros_in_a_tensor_file_and_the_way_to_keep_a_deliberate_change(polylm, folder, name):
    with open(folder / name, "r+b") as file:
        file.seek(50_000)
        file.write(bytes(65_536))
    assert polylm("info", folder).refused(name, "checksum")
    config = json.loads((folder / "config.json").read_text())
    del config["checksums"][name]
    (folder / "config.json").write_text(json.dumps(config))
    assert polylm("info", folder).status == 0


def test_whole_numbers_in_place_of_weights_even_with_no_checksums(polylm, tmp_path):
    folder = shutil.copytree(DATA / "format-1", tmp_path / "model")
    weights = load_file(DATA / "format-1/model.safetensors")
    save_file(weights | {"embeddings": weights["embeddings"].to(torch.int8)}, folder / "model.safetensors")
    assert polylm("senses", folder, "bank").refused("embeddings", "int8")


def test_a_git_lfs_pointer_is_called_that(polylm, folder):
    (folder / "model.safetensors").write_text(LFS_POINTER)
    before = contents(folder)
    assert polylm("info", folder).refused("model.safetensors", "Git LFS") and contents(folder) == before
