import json
import shlex
from itertools import count

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from parity.script import random_batches
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.errors import DivergedError
from polylm_torch.model.losses import compute_losses
from polylm_torch.training.step import Trainer
from tests.helpers import FINISHED, TINY, TOY, TOY_CORPUS, as_windows_saves_it, assert_same_state, contents


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def test_continuing_keeps_the_step_schedule_and_moments_and_leaves_the_source(train, toy, tmp_path):
    before = contents(toy)
    result = train("run", "--init_from", toy, "--steps", 3, "--print_every", 1)
    assert result.status == 0 and "used up" not in result.err and "52,524 tokens" in result.err
    assert [row["lr"] for row in metrics(tmp_path / "run")] == pytest.approx(
        [0.003 * n / 20000 for n in (13999, 13998, 13997)]
    )
    start, end = read_checkpoint(toy), read_checkpoint(tmp_path / "run")
    assert end.training.adam.beta2_power == pytest.approx(start.training.adam.beta2_power * 0.999**3)
    assert (end.training.adam.v["biases"] >= 0.99 * start.training.adam.v["biases"]).all()
    assert contents(toy) == before


def test_a_finished_model_gets_a_new_schedule_that_is_saved(train, polylm, tmp_path):
    result = train("run", "--init_from", FINISHED, "--steps", 20, "--learning_rate", 0.001, "--print_every", 1)
    rows = metrics(tmp_path / "run")
    assert "used up" in result.err and "collapsed" in result.err and "--preset quick" in result.err
    assert [rows[k]["lr"] for k in (0, 1, 19)] == pytest.approx([0.0005, 0.001, 0.001 / 19])
    assert (rows[0]["dl_r"], rows[0]["ml_coeff"]) == (1.5, 0.1)
    assert "restarted at step 6,000,000 for 20 steps" in polylm("info", tmp_path / "run").out
    assert train("other", "--init_from", FINISHED).refused("--steps")


def test_it_learns_from_scratch_and_shows_it(train, tmp_path):
    flags = "--steps", 150, "--test_every", 50, "--valid_path", TOY_CORPUS, "--test_words", "bank zebra"
    result = train("run", *TINY, *flags)
    held_out = [row["valid_lm_loss"] for row in metrics(tmp_path / "run")]
    assert held_out[-1] < min(held_out[0], 4.1)  # word frequencies alone give 4.15
    assert all(text in result.err for text in ("tokens/s", "left", "bank#3", "'zebra' is not in", "senses in use"))
    events = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
    assert [event.value for event in events.Scalars("valid_lm_loss")] == pytest.approx(held_out)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_stopping_and_going_on_is_exact(train, tmp_path, precision):
    flags = *TINY, "--seed", 3, "--precision", precision
    train("straight", *flags, "--steps", 12)
    train("twice", *flags, "--steps", 5)
    train("twice", "--steps", 12)
    assert_same_state(tmp_path / "straight", tmp_path / "twice")
    assert "already complete" in train("twice", *flags, "--steps", 12).err
    assert read_checkpoint(tmp_path / "twice").training.global_step == 12


def test_keep_and_checkpoint_version(train, tmp_path):
    train("run", *TINY, "--steps", 7, "--save_every", 2, "--keep", 3)
    assert sorted(path.name for path in tmp_path.glob("run/step-*")) == ["step-4", "step-6", "step-7"]
    assert read_checkpoint(tmp_path / "run", version=4).training.global_step == 4
    assert train("run", "--checkpoint_version", 4).refused("--init_from")
    assert train("new", *TINY, "--checkpoint_version", 4).refused("holds none")


def test_the_originals_own_flag_file_and_spellings_work(polylm, tmp_path):
    result = polylm(
        *("train", f"--flagfile={TOY / 'flags'}", "-model_dir", tmp_path / "run", f"--corpus_path={TOY_CORPUS}"),
        *("--vocab_path", TOY / "vocab.txt", f"-n_senses_file={TOY / 'n_senses.txt'}", "--n_batches=2"),
        *("--anneal_lr=false", "--nolemmatize", "--mode", "train", "--checkpoint_version", "-1"),
    )
    assert result.status == 0 and "unknown" not in result.err, result.err
    run, toy = read_checkpoint(tmp_path / "run"), read_checkpoint(TOY)
    assert (run.model.config, run.model.vocabulary, run.training.global_step, run.training.options.anneal_lr) == (
        toy.model.config,
        toy.model.vocabulary,
        2,
        False,
    )


@pytest.mark.parametrize("ablation", ["--nouse_disambiguation_layer", "--max_senses_per_word=1"])
def test_the_ablations_train(train, tmp_path, ablation):
    assert train("run", *TINY, ablation, "--steps", 3).status == 0
    assert metrics(tmp_path / "run")[0]["m_loss"] == 0


def test_the_papers_thresholds_on_a_small_corpus_get_a_suggestion_that_works(train, tmp_path):
    result = train("run", "--preset", "small", "--steps", 1)
    assert result.refused("--min_occurrences_for_vocab=500") and not (tmp_path / "run").exists()
    suggested = result.err.partition("Try ")[2].partition(",")[0].split()
    assert train("run", *TINY, *suggested, "--steps", 1).status == 0


def test_an_empty_senses_file_is_refused(train, tmp_path):
    (tmp_path / "senses").touch()
    assert train("run", *TINY, "--n_senses_file", tmp_path / "senses").refused("senses is empty")
    assert train("run", "--init_from", TOY, "--steps=1", "--n_senses_file", tmp_path / "senses").refused("is empty")


def test_a_mistyped_flag_in_a_file_is_refused_and_a_foreign_one_is_not(train, tmp_path):
    (tmp_path / "flags").write_text("--lerning_rate=0.1\n")
    assert train("run", *TINY, "--steps=1", "--flagfile", tmp_path / "flags").refused("mean --learning_rate")
    (tmp_path / "flags").write_text("--delta_threshold=0.5\n")
    assert train("run", *TINY, "--steps=1", "--flagfile", tmp_path / "flags").status == 0


def test_an_original_folder_is_never_trained_in_and_the_printed_command_works(polylm, toy):
    before = contents(toy)
    result = polylm("train", "--model_dir", toy, "--corpus_path", TOY_CORPUS, "--steps", 1)
    assert result.refused(f"--init_from {toy}") and contents(toy) == before
    assert polylm(*shlex.split(result.err.splitlines()[-1])[1:]).status == 0


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--embedding_size=32"], "--embedding_size=32 contradicts"),
        (["--n_attention_heads=4"], "--n_attention_heads=4 contradicts"),
        (["--min_occurrences_for_vocab=9"], "contradicts"),
        (["--init_from", TOY], "not started with this --init_from"),
        (["--n_senses_file", TOY / "n_senses.txt"], "not started with this --n_senses_file"),
        (["--lerning_rate=1"], "lerning_rate"),
        (["--masking_policy=1 1"], "three shares"),
        (["--batch_size=0"], "--batch_size must be above 0"),
        (["--device=abacus"], "abacus"),
    ],
)
def test_flags_that_cannot_be_honoured(train, flags, cause):
    train("run", *TINY, "--steps", 1)
    assert train("run", "--steps", 2, *flags).refused(cause)


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "no text"),
        (b"\r\n \n", "no text"),
        (b"<S> </S>\nzzz\n", "no usable line"),
        (b"the bank\n\xff\n", "line 2"),
    ],
)
def test_a_corpus_that_cannot_be_used(train, tmp_path, content, cause):
    (tmp_path / "text").write_bytes(content)
    assert train("run", "--init_from", TOY, "--steps", 1, "--corpus_path", tmp_path / "text").refused(
        tmp_path / "text", cause
    )
    assert not (tmp_path / "run").exists()


def test_a_corpus_under_one_batch_trains_the_same_however_it_was_saved(train, tmp_path):
    text = "the judge liked the court .\nthat mouse was cheap .\n"
    for name, content in ("clean", text.encode()), ("windows", as_windows_saves_it(text)):
        (tmp_path / f"{name}.txt").write_bytes(content)
        train(name, "--init_from", TOY, "--steps", 2, "--corpus_path", tmp_path / f"{name}.txt")
    assert_same_state(tmp_path / "clean", tmp_path / "windows")


def test_one_huge_line_loses_no_token(train, tmp_path):
    (tmp_path / "line").write_text(TOY_CORPUS.read_text().replace("\n", " ") * 10)
    assert "525,240 tokens" in train("run", *TINY, "--steps", 1, "--corpus_path", tmp_path / "line").err


def test_a_non_finite_gradient_changes_nothing():
    trainer = Trainer(read_checkpoint(TOY))
    trainer.model.network.biases.register_hook(lambda gradient: gradient * torch.inf)
    with pytest.raises(DivergedError, match="6,001"):
        trainer.step([next(random_batches(trainer.checkpoint(), 0))])
    assert_same_state(trainer.checkpoint(), TOY)


def test_a_run_that_diverges_saves_the_steps_before(train, monkeypatch, tmp_path):
    train("good", *TINY, "--steps", 3)
    calls = count()
    monkeypatch.setattr(
        "polylm_torch.training.step.compute_losses",
        lambda outputs, dl_r, ml_coeff: compute_losses(outputs, dl_r, ml_coeff if next(calls) < 3 else torch.nan),
    )
    result = train("bad", *TINY, "--steps", 10)
    assert result.status == 1 and "step 4 was not applied" in result.err
    assert_same_state(tmp_path / "bad", tmp_path / "good")
