import bz2
import gzip
from dataclasses import replace

import numpy as np
import pytest
import torch

import polylm_torch
from polylm_torch.checkpoint.folder import write_folder
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.checkpoint.tensorflow.flags import flag_lines
from polylm_torch.training.schedule import rates_at
from tests.helpers import DATA, FINISHED, SHARED, TINY, TOY, assert_same_state, needs_shared, random_checkpoint


def flag_names(folder):
    return {line.partition("=")[0].replace("--no", "--") for _, line in flag_lines(folder / "flags")}


@pytest.mark.parametrize("source", [TOY, FINISHED, pytest.param(SHARED / "original/wiki", marks=needs_shared)])
def test_to_torch_and_back_is_bit_identical(polylm, tmp_path, source):
    tf = pytest.importorskip("tensorflow")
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


def read_word2vec(path):
    vectors = {}
    with {".gz": gzip.open, ".bz2": bz2.open}.get(path.suffix, open)(path, "rb") as file:
        n_keys, width = map(int, file.readline().split())
        for _ in range(n_keys):
            key = b"".join(iter(lambda: file.read(1), b" ")).decode().lstrip("\n")
            if ".bin" in path.name:
                vectors[key] = np.frombuffer(file.read(4 * width), "<f4")
            else:
                vectors[key] = np.array(file.readline().split(), np.float32)
        assert not file.read().strip()
    return vectors


@pytest.mark.parametrize("name", ["senses.txt", "senses.txt.gz", "senses.bin", "senses.bin.gz", "senses.vec.bz2"])
def test_sense_vectors_are_in_word2vecs_format_as_their_name_says(polylm, tmp_path, name):
    assert polylm("export", TOY, "--format", "word2vec", tmp_path / name).status == 0
    vectors = read_word2vec(tmp_path / name)
    assert len(vectors) == 321 - 5
    for sense in polylm_torch.load(TOY).senses("plant"):
        np.testing.assert_array_equal(vectors[f"plant#{sense.number}"], sense.vector)
    assert polylm("export", TOY, "--format", "word2vec", tmp_path / name).refused("exists")


def test_a_compact_folder_holds_rounded_weights_alone(polylm, tmp_path):
    assert polylm("export", TOY, "--format", "compact", tmp_path / "small").status == 0
    compact = read_checkpoint(tmp_path / "small")
    assert compact.training.adam is None
    assert torch.equal(
        compact.model.weights["embeddings"], read_checkpoint(TOY).model.weights["embeddings"].half().float()
    )


def test_a_compact_folder_keeps_what_float16_would_spoil(polylm, train, tmp_path):
    train("run", *TINY, "--min_occurrences_for_polysemy=50", "--batch_size=1", "--steps=1")
    checkpoint = read_checkpoint(tmp_path / "run")
    checkpoint.model.weights["biases"][3] = -1e5
    write_folder(checkpoint, tmp_path / "large")
    assert polylm("export", tmp_path / "large", "--format", "compact", tmp_path / "small").status == 0
    assert read_checkpoint(tmp_path / "small").model.weights["biases"][3] == -1e5
    in_use = [polylm("info", tmp_path / name).out.partition("senses in use")[2] for name in ("large", "small")]
    assert in_use[0] == in_use[1]


@pytest.mark.parametrize("kind", ["compact", "word2vec", "tf"])
def test_a_quick_run_with_no_senses_yet_is_not_exported(polylm, tmp_path, kind):
    assert polylm("export", DATA / "format-1-unsplit", "--format", kind, tmp_path / "out").refused("no senses yet")


@pytest.mark.parametrize("source", [FINISHED, "wiki-mini", DATA / "format-1"])
def test_a_finished_model_trains_in_the_original_as_advised(polylm, tmp_path, source):
    advice = polylm("export", source, "--format", "tf", tmp_path / "tf").out
    state = read_checkpoint(tmp_path / "tf").training
    assert f"--flagfile={tmp_path / 'tf/flags'}" in advice and "2e-05" in advice
    steps = range(state.global_step, state.options.n_batches)
    assert len(steps) == 10_000 and {rates_at(state.options, step).lr for step in steps} == {2e-5}


def test_a_model_in_mid_schedule_keeps_its_flags(polylm, tmp_path):
    polylm("export", TOY, "--format", "tf", tmp_path / "tf")
    exported, own = read_checkpoint(tmp_path / "tf").training.options, read_checkpoint(TOY).training.options
    assert exported == replace(own, min_occurrences_for_vocab=0)
