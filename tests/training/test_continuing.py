"""Going on from a trained model: the batch, the rate, the held-out loss, and text that does not suit it."""

import json
import lzma
import re
import shlex

import pytest
import torch

from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.ranks import joined
from polylm_torch.training.step import Trainer
from tests.helpers import FINISHED, SHARED, TINY, TOY, TOY_CORPUS, assert_same_state, edit, needs_shared


def before_and_after(notes):
    return tuple(map(float, re.search(r"lm_loss: (\S+) before .*, (\S+) after", notes).groups()))


def rates(folder):
    return [json.loads(line)["lr"] for line in (folder / "metrics.jsonl").read_text().splitlines()]


def test_a_run_keeps_its_towers(train, tmp_path):
    train("straight", *TINY, "--accumulate=2", "--steps=4")
    train("resumed", *TINY, "--accumulate=2", "--steps=2")
    train("resumed", "--steps=4")
    assert_same_state(tmp_path / "resumed", tmp_path / "straight")
    assert "changes from 2 to 3 towers" in train("resumed", "--steps=5", "--accumulate=3").err


def test_a_model_trained_on_two_gpus_goes_on_with_two_towers_here_and_back_there(train, polylm, toy, tmp_path):
    edit(toy / "flags", "--gpus=0", "--gpus=0,1")
    polylm("convert", toy, tmp_path / "converted")
    train("implied", "--init_from", tmp_path / "converted", "--steps=2")
    train("asked", "--init_from", TOY, "--steps=2", "--accumulate=2")
    assert_same_state(tmp_path / "implied", tmp_path / "asked")
    polylm("export", tmp_path / "implied", "--format=tf", tmp_path / "tf")
    assert "--gpus=0,1\n" in (tmp_path / "tf/flags").read_text()


def test_a_rank_touches_no_gpu_but_its_own(monkeypatch):
    touched, zeros = [], torch.zeros
    monkeypatch.setattr(torch, "zeros", lambda *shape, device: touched.append(str(device)) or zeros(*shape))
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with joined("cuda", (2, 3)):
        assert touched == ["cuda:3"]


def test_a_model_whose_schedule_has_ended_goes_on_gently(train, polylm, tmp_path):
    train("fast", "--init_from", FINISHED, "--steps=2", "--learning_rate=0.003")
    train("next", "--init_from", tmp_path / "fast", "--steps=10", "--print_every=1")
    assert max(rates(tmp_path / "next")) == pytest.approx(2e-5)
    polylm("export", TOY, "--format=compact", tmp_path / "no-moments")
    train("compact", "--init_from", tmp_path / "no-moments", "--steps=10", "--print_every=1")
    assert max(rates(tmp_path / "compact")) == pytest.approx(2e-5)


def test_the_loss_before_and_after_is_on_text_that_is_not_trained_on(train, tmp_path, monkeypatch):
    (tmp_path / "text").write_text("the judge liked the court .\n" * 98 + "the otter saw the bank .\n" * 2)
    seen, step = set(), Trainer.steps
    monkeypatch.setattr(Trainer, "steps", lambda *a: seen.update(a[1][0][0].unmasked.unique().tolist()) or step(*a))
    flags = "--init_from", TOY, "--corpus_path", tmp_path / "text"
    before, after = before_and_after(train("run", *flags, "--steps=5").err)
    assert before != after and before_and_after(train("run", *flags, "--steps=6").err)[0] == before
    vocabulary = read_checkpoint(TOY).model.vocabulary
    assert vocabulary.id("judge") in seen and vocabulary.id("otter") not in seen


def test_a_changed_corpus_is_read_from_its_start(train, tmp_path):
    (tmp_path / "other").write_text(TOY_CORPUS.read_text().replace("judge", "witness"))
    train("run", *TINY, "--steps=5")
    assert "has changed" in train("run", "--steps=7", "--corpus_path", tmp_path / "other").err
    assert read_checkpoint(tmp_path / "run").run.position == (0, 2)


def test_text_in_another_stream_is_refused_both_ways_unless_the_user_insists(train, tmp_path):
    (tmp_path / "lemmas").write_text(TOY_CORPUS.read_text().replace("liked", "like <PAST>"))
    on_lemmas = "--steps=1", "--corpus_path", tmp_path / "lemmas"
    assert train("a", "--init_from", TOY, *on_lemmas).refused("is lemmatised", "prepare --like")
    assert train("a", "--init_from", TOY, "--steps=1", "--valid_path", tmp_path / "lemmas").refused("is lemmatised")
    assert not (tmp_path / "a").exists()
    assert train("a", "--init_from", TOY, *on_lemmas, "--allow_mismatch").status == 0
    assert train("b", *TINY, *on_lemmas).status == 0
    assert train("c", "--init_from", tmp_path / "b", "--steps=1").refused("is not lemmatised", "--allow_mismatch")
    assert train("b", "--steps=2").refused("is not lemmatised")


def test_text_that_is_largely_unknown_is_refused_and_the_remedy_works(train, tmp_path):
    (tmp_path / "text").write_text("the zebra saw the tall giraffe today .\n" * 50)
    flags = "--init_from", TOY, "--steps=1", "--corpus_path", tmp_path / "text"
    assert train("run", *flags).refused("<UNK>", "--extend_vocab")
    assert train("run", *flags, "--extend_vocab").status == 0


def test_special_tokens_can_be_test_words(train):
    notes = train("run", "--init_from", TOY, "--steps=1", "--test_words=<MASK> <PAD>").err
    assert "<MASK>#1" in notes and "<PAD>#1" in notes


@needs_shared
@pytest.mark.slow
def test_the_defaults_adapt_wiki_mini_to_real_text(train, polylm, tmp_path):
    for name in "valid", "test":
        text = lzma.decompress((SHARED / f"data/corpora/wikitext-2/{name}.txt.xz").read_bytes())
        (tmp_path / f"{name}.txt").write_bytes(b"\n".join(text.splitlines()[:: 4 if name == "valid" else 20]))
        polylm("prepare", tmp_path / f"{name}.txt", "--out", tmp_path / name, "--workers=1")
    texts = "--corpus_path", tmp_path / "valid/corpus.txt", "--valid_path", tmp_path / "test/corpus.txt"
    before, after = before_and_after(train("run", "--init_from=wiki-mini", *texts, "--steps=40", "--batch_size=16").err)
    assert after < before


def test_a_run_that_has_lost_its_moments_resumes_gently(train, tmp_path):
    train("run", "--init_from", TOY, "--steps=4", "--save_every=2", "--keep=2")
    (tmp_path / "run/step-6004").rename(tmp_path / "later")
    (tmp_path / "run/step-6002/optimizer.safetensors").unlink()
    assert "start fresh" in train("run", "--steps=4", "--print_every=1").err
    assert max(rates(tmp_path / "run")) == pytest.approx(2e-5)


def test_the_command_for_starting_anew_keeps_the_users_flags(train, polylm, tmp_path):
    (tmp_path / "text").write_text("the zebra saw the tall giraffe today .\n" * 50)
    train("run", "--init_from", TOY, "--steps=1")
    result = train("run", "--steps=2", "--corpus_path", tmp_path / "text", "--extend_vocab")
    assert result.status == 2 and polylm(*shlex.split(result.err.splitlines()[-1])[1:]).status == 0
    assert "zebra" in read_checkpoint(tmp_path / "run-continued").model


def test_the_models_language_may_be_named_by_its_other_code(train):
    assert train("run", "--init_from", TOY, "--language=eng", "--steps=1").status == 0
