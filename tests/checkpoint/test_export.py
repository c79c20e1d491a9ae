import shutil

import numpy as np
import pytest
import tensorflow as tf
import torch
from gensim.models import KeyedVectors

import polylm_torch
from polylm_torch.checkpoint.flags import flag_lines
from polylm_torch.checkpoint.folder import write_folder
from polylm_torch.checkpoint.published import DRIVE_IDS
from polylm_torch.checkpoint.source import read_checkpoint
from tests.helpers import FINISHED, SHARED, TOY, assert_same_state, needs_shared, random_checkpoint


def flag_names(folder):
    return {line.partition("=")[0].replace("--no", "--") for _, line in flag_lines(folder / "flags")}


@pytest.mark.parametrize("source", [TOY, FINISHED, pytest.param(SHARED / "original/wiki", marks=needs_shared)])
def test_to_torch_and_back_is_bit_identical(polylm, tmp_path, source):
    assert polylm("convert", source, tmp_path / "torch").status == 0
    assert polylm("export", tmp_path / "torch", "--format", "tf", tmp_path / "tf").status == 0
    before = tf.train.load_checkpoint(str(read_checkpoint(source).sources["checkpoint"]))
    after = tf.train.load_checkpoint(str(tmp_path / "tf"))  # through its `checkpoint` file
    assert after.get_variable_to_dtype_map() == before.get_variable_to_dtype_map()
    assert after.get_variable_to_shape_map() == before.get_variable_to_shape_map()
    for name in before.get_variable_to_shape_map():
        assert after.get_tensor(name).tobytes() == before.get_tensor(name).tobytes()
    assert_same_state(tmp_path / "tf", source)
    assert flag_names(tmp_path / "tf") <= flag_names(source)
    assert "--min_occurrences_for_vocab=0\n" in (tmp_path / "tf/flags").read_text()


@pytest.mark.parametrize("ablation", [{"use_disambiguation_layer": False}, {"n_senses": [1] * 5}])
def test_the_ablations_cannot_go_back(polylm, tmp_path, ablation):
    write_folder(random_checkpoint(**ablation), tmp_path / "model")
    assert polylm("export", tmp_path / "model", "--format", "tf", tmp_path / "tf").refused("cannot build")
    assert not (tmp_path / "tf").exists()


def test_gensim_loads_the_sense_vectors(polylm, tmp_path):
    assert polylm("export", TOY, "--format", "word2vec", tmp_path / "senses.txt").status == 0
    vectors = KeyedVectors.load_word2vec_format(tmp_path / "senses.txt")
    assert len(vectors) == 321 - 5
    for sense in polylm_torch.load(TOY).senses("plant"):
        np.testing.assert_array_equal(vectors[f"plant#{sense.number}"], sense.vector)
    assert polylm("export", TOY, "--format", "word2vec", tmp_path / "senses.txt").refused("exists")


def test_a_compact_folder_holds_rounded_weights_alone(polylm, tmp_path):
    assert polylm("export", TOY, "--format", "compact", tmp_path / "small").status == 0
    compact = read_checkpoint(tmp_path / "small")
    assert compact.adam is None
    assert torch.equal(compact.weights["embeddings"], read_checkpoint(TOY).weights["embeddings"].half().float())


@pytest.fixture
def drive(monkeypatch, tmp_path):
    """Stands in for Google Drive: serves `drive.content`, and lists the ids asked for."""

    def download(id, output):
        download.asked.append(id)
        shutil.copy(download.content, output)

    download.asked, download.content = [], shutil.make_archive(tmp_path / "served", "zip", TOY.parent, "toy")
    monkeypatch.setattr("gdown.download", download)
    monkeypatch.setenv("POLYLM_CACHE", str(tmp_path / "cache"))
    return download


def test_a_published_model_is_fetched_once_and_loads_by_name(polylm, drive, tmp_path):
    assert polylm("download", "base").out.strip() == str(tmp_path / "cache/base")
    assert "bank" in polylm_torch.load("base")
    assert "bank" in polylm_torch.load("large")
    assert drive.asked == [DRIVE_IDS["base"], DRIVE_IDS["large"]]
    assert_same_state(tmp_path / "cache/base", TOY)


def test_a_failed_download_leaves_nothing_in_the_way(polylm, drive):
    archive, drive.content = drive.content, TOY / "flags"
    assert polylm("download", "base").refused("other than a zip", "browser")
    drive.content = archive
    assert polylm("download", "base").status == 0
