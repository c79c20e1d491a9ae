import hashlib
import json
import random
from importlib.metadata import version

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parity.check import main
from parity.faults import FAULTS
from parity.options import CheckOptions
from parity.recording import read_recording, recording_writer
from parity.run import run_check
from parity.starts import STEP_GROUPS
from polylm_torch.checkpoint.folder import write_folder
from tests.helpers import (
    DATA,
    FINISHED,
    RECORDINGS,
    SHARED,
    TOY,
    TOY_CORPUS,
    TOY_RECORDING,
    finish,
    needs_shared,
    needs_tensorflow,
    random_checkpoint,
    start,
    untrained,
)


@pytest.mark.parametrize("folder, recording", RECORDINGS)
def test_the_port_matches_the_original(folder, recording):
    report = run_check(CheckOptions(folder, against=recording))
    assert report.passed, report.text()


@needs_tensorflow
@pytest.mark.slow
def test_the_port_matches_the_live_reference_on_collapsed_senses_and_no_fault_would():
    report = run_check(CheckOptions(FINISHED, self_test=True))
    assert report.passed and len(report.faults) == len(FAULTS), report.text()


@needs_tensorflow
@needs_shared
def test_the_port_matches_the_live_reference_on_a_half_trained_model():
    report = run_check(CheckOptions(SHARED / "original/wiki", towers=1))
    assert report.passed, report.text()


@settings(max_examples=2)
@given(st.data())
@needs_tensorflow
@pytest.mark.slow
def test_parity_holds_for_any_sizes_and_senses(tmp_path_factory, data):
    draw, heads = data.draw, data.draw(st.integers(1, 4))
    checkpoint = random_checkpoint(
        n_senses=draw(st.lists(st.integers(1, 5), min_size=8, max_size=40)),
        seed=draw(st.integers(0, 99)),
        embedding_size=heads * draw(st.integers(6, 10)),
        bert_intermediate_size=draw(st.integers(3, 40)),
        n_attention_heads=heads,
        n_disambiguation_layers=draw(st.integers(1, 2)),
        n_prediction_layers=draw(st.integers(1, 2)),
        max_seq_len=draw(st.integers(4, 25)),
        use_disambiguation_layer=draw(st.sampled_from([True, True, False])),
    )
    folder = tmp_path_factory.mktemp("model")
    write_folder(checkpoint, folder)
    report = run_check(CheckOptions(folder, seed=draw(st.integers(0, 99)), towers=1))
    assert report.passed, report.text()


@needs_tensorflow
@pytest.mark.slow
def test_faults_are_caught_on_fresh_weights_too_and_those_of_absent_parts_are_left_out(tmp_path):
    checkpoint = random_checkpoint(n_senses=[1] * 20, use_disambiguation_layer=False)
    write_folder(untrained(checkpoint), tmp_path)
    report = run_check(CheckOptions(tmp_path, towers=2, self_test=True))
    assert report.passed and "erf GELU" in report.faults, report.text()
    assert "qd from the masked text" in report.not_verified[-1]


@needs_tensorflow
@pytest.mark.slow
def test_a_live_check_can_be_cited_and_replayed_without_tensorflow(command, polylm, tmp_path):
    polylm("convert", TOY, tmp_path / "converted")
    result = command(
        main,
        *("--ckpt", TOY, "--torch", tmp_path / "converted", "--corpus", TOY_CORPUS, "--seed", 7),
        *("--record", tmp_path / "live.h5", "--json", tmp_path / "live.json"),
    )
    figures = json.loads((tmp_path / "live.json").read_text())
    digest = hashlib.sha256((TOY / "polylm.ckpt-6000.data-00000-of-00001").read_bytes()).hexdigest()
    assert result.status == 0 and figures["passed"]
    assert [figures[key] for key in ("checkpoint", "sha256", "step", "seed")] == [str(TOY), digest, 6000, 7]
    assert figures["versions"]["tensorflow"] == version("tensorflow")
    assert figures["versions"]["torch"].startswith(version("torch"))
    assert all(fact in result.out for fact in (digest, *figures["versions"].values(), *figures["not_verified"]))
    assert "number of heads" in result.out and "--corpus" not in result.out and "--self_test" in result.out
    assert figures["corpus"]["lm_loss"] < 1.5 < 3 < figures["corpus"]["unigram_loss"]
    assert "checking steps" in result.err and "toy-corpus.txt" in result.out

    recording = read_recording(tmp_path / "live.h5")
    assert recording["fresh_steps/0/@grad_norm"] > STEP_GROUPS["fresh_steps"].options["max_gradient_norm"]
    assert recording["unclipped_steps/0/@grad_norm"] < STEP_GROUPS["unclipped_steps"].options["max_gradient_norm"] / 2

    program = "import sys; sys.modules['tensorflow'] = None; from parity.check import main; sys.exit(main())"
    status, out, err = finish(start("-c", program, "--ckpt", TOY, "--against", tmp_path / "live.h5"))
    assert status == 0 and "from zeroed moments" in out and "tensorflow not used" in out, out + err
    assert "number of heads" in out and "The vocabulary:" in out and "live.h5" in out
    status, _, err = finish(start("-c", program, "--ckpt", TOY))
    assert status == 2 and ".[parity]" in err


@needs_tensorflow
@pytest.mark.slow
def test_a_wrong_vocabulary_fails_on_real_text(command, toy):
    header, *lines = (toy / "vocab.txt").read_text().splitlines()
    kept = {*(toy / "n_senses.txt").read_text().split(), "<UNK>", "<PAD>", "<MASK>", "<S>", "</S>"}
    others = [line.split()[0] for line in lines if line.split()[0] not in kept]
    renamed = dict(zip(others, random.Random(0).sample(others, len(others)), strict=True))
    lines = [f"{renamed.get(token, token)} {count}" for token, count in map(str.split, lines)]
    (toy / "vocab.txt").write_text("\n".join([header, *lines]))
    result = command(main, "--ckpt", toy, "--corpus", TOY_CORPUS, "--towers", 1)
    assert result.status == 1 and "likely cause is a vocabulary" in result.out.splitlines()[-1]


def test_a_recording_says_what_it_lacks_and_misses_the_faults_there(command, tmp_path):
    flags = "--against", DATA / "toy-dropout.h5", "--self_test", "--json", tmp_path / "report.json"
    result = command(main, "--ckpt", TOY, *flags)
    caught = {row["name"]: row["caught"] for row in json.loads((tmp_path / "report.json").read_text())["faults"]}
    assert caught["dropout left unscaled"] and caught["dropout applied to the residual"] and not caught["torch's Adam"]
    assert result.status == 1 and "does not hold: layer outputs, training steps" in result.out


def test_masks_that_are_not_this_models_fail(tmp_path):
    recording = read_recording(DATA / "toy-dropout.h5")
    del recording["batches/0/keep/prediction/layer_1/output/dropout"]
    with recording_writer(tmp_path / "masks.h5") as write:
        write(recording)
    assert "batches/0/keep" in run_check(CheckOptions(TOY, against=tmp_path / "masks.h5")).failure


def test_another_models_recording_fails_at_the_vocabulary(command):
    result = command(main, "--ckpt", FINISHED, "--against", TOY_RECORDING)
    assert result.status == 1 and "first divergence at vocab/n_senses" in result.out


def test_a_file_that_is_no_recording(command):
    assert command(main, "--ckpt", TOY, "--against", TOY_CORPUS).refused("toy-corpus.txt")


def test_a_recording_of_the_original_is_never_overwritten(command, tmp_path):
    (tmp_path / "toy.h5").write_bytes(TOY_RECORDING.read_bytes())
    assert command(main, "--ckpt", TOY, "--record", tmp_path / "toy.h5").refused("not recorded by this check")
    assert (tmp_path / "toy.h5").read_bytes() == TOY_RECORDING.read_bytes()
