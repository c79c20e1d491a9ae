import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parity.check import main
from parity.run import Request, run_check
from parity.script import N_STEPS
from polylm_torch.checkpoint.folder import write_folder
from tests.helpers import (
    FINISHED,
    RECORDINGS,
    SHARED,
    TOY,
    TOY_CORPUS,
    TOY_RECORDING,
    finish,
    needs_shared,
    random_checkpoint,
    start,
)


@pytest.mark.parametrize("folder, recording", RECORDINGS)
def test_the_port_matches_the_original(folder, recording):
    report = run_check(Request(folder, against=recording))
    assert report.passed, report.text()


@pytest.mark.parametrize("folder", [FINISHED, pytest.param(SHARED / "original/wiki", marks=needs_shared)])
def test_the_port_matches_the_live_reference(folder):
    report = run_check(Request(folder))
    assert report.passed, report.text()


@needs_shared
def test_chaotic_batches_are_set_aside_only_on_the_references_own_evidence(monkeypatch):
    monkeypatch.setitem(N_STEPS, "steps", 10)
    report = run_check(Request(SHARED / "original/wiki", seed=3))
    assert "set aside as ill-conditioned" in report.text()


@settings(max_examples=5)
@given(st.data())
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
    report = run_check(Request(folder, seed=draw(st.integers(0, 99))))
    assert report.passed, report.text()


def test_parity_holds_for_the_two_ablations_at_once_on_two_towers(tmp_path):
    write_folder(random_checkpoint(n_senses=[1] * 20, use_disambiguation_layer=False), tmp_path)
    report = run_check(Request(tmp_path, towers=2))
    assert report.passed, report.text()


def test_a_live_check_reports_records_and_replays_without_tensorflow(command, polylm, tmp_path):
    polylm("convert", TOY, tmp_path / "converted")
    result = command(
        main,
        *("--ckpt", TOY, "--torch", tmp_path / "converted", "--corpus", TOY_CORPUS),
        *("--record", tmp_path / "live.h5", "--json", tmp_path / "live.json"),
    )
    figures = json.loads((tmp_path / "live.json").read_text())
    assert result.status == 0 and figures["passed"]
    assert figures["corpus"]["lm_loss"] < 1.5 < 3 < figures["corpus"]["unigram_loss"]
    assert "number of heads" in result.out and "key biases" in result.out and "no better" not in result.out

    program = "import sys; sys.modules['tensorflow'] = None; from parity.check import main; sys.exit(main())"
    status, out, err = finish(start("-c", program, "--ckpt", TOY, "--against", tmp_path / "live.h5"))
    assert status == 0 and "from zeroed moments" in out, err
    status, _, err = finish(start("-c", program, "--ckpt", TOY))
    assert status == 2 and ".[parity]" in err


def test_a_wrong_vocabulary_shows_on_real_text(command, toy):
    header, *lines = (toy / "vocab.txt").read_text().splitlines()
    kept = {*(toy / "n_senses.txt").read_text().split(), "<UNK>", "<PAD>", "<MASK>", "<S>", "</S>"}
    others = [line.split()[0] for line in lines if line.split()[0] not in kept]
    renamed = dict(zip(others, random.Random(0).sample(others, len(others)), strict=True))
    lines = [f"{renamed.get(token, token)} {count}" for token, count in map(str.split, lines)]
    (toy / "vocab.txt").write_text("\n".join([header, *lines]))
    assert "no better than word frequencies" in command(main, "--ckpt", toy, "--corpus", TOY_CORPUS).out


def test_another_models_recording_fails_at_the_vocabulary(command):
    result = command(main, "--ckpt", FINISHED, "--against", TOY_RECORDING)
    assert result.status == 1 and "first divergence at vocab/n_senses" in result.out


def test_a_file_that_is_no_recording(command):
    assert command(main, "--ckpt", TOY, "--against", TOY_CORPUS).refused("toy-corpus.txt")
