"""A run that diverges, and a folder that holds more than the trainer's own files."""

import json
import shlex
import shutil

import pytest
import torch
from filelock import SoftFileLock

from polylm_torch.checkpoint.source import read_checkpoint
from tests.helpers import TINY, TOY, contents


def steps_in(folder):
    return sorted(int(path.parent.name[5:]) for path in folder.glob("step-*/config.json"))


@pytest.mark.parametrize("rate", ["3e5", "1"])
@pytest.mark.parametrize("flags", [["--steps=3"], ["--steps=40", "--save_every=1"], ["--steps=40"]])
def test_blown_up_weights_never_replace_good_ones_and_the_advice_works(train, polylm, tmp_path, rate, flags):
    train("run", "--init_from", TOY, "--steps=2")
    good = contents(tmp_path / "run/step-6002")
    result = train("run", *flags, "--learning_rate", rate)
    assert result.status == 1 and "step-6002" in result.err.partition("error:")[2]
    assert steps_in(tmp_path / "run") == [6002] and contents(tmp_path / "run/step-6002") == good

    assert polylm(*shlex.split(result.err.splitlines()[-1])[1:]).status == 0
    last = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-1])
    assert last["step"] == 6000 + int(flags[0].partition("=")[2]) and last["lm_loss"] < 1.5


def test_a_continued_run_that_diverges_at_once_is_no_model(train, polylm, tmp_path):
    result = train("run", "--init_from", TOY, "--steps=1", "--learning_rate=3e5")
    assert result.status == 1 and polylm("info", tmp_path / "run").refused("holds no model")
    assert polylm(*shlex.split(result.err.splitlines()[-1])[1:]).status == 0


def test_a_checkpoint_that_cannot_take_a_step_replaces_nothing(train, tmp_path, monkeypatch):
    train("run", *TINY, "--steps=2")
    monkeypatch.setattr("polylm_torch.training.saving.global_norm", lambda gradients: torch.tensor(torch.inf))
    assert train("run", "--steps=4").status == 1 and steps_in(tmp_path / "run") == [2]


def test_the_best_checkpoint_stays_while_later_ones_are_much_worse(train, tmp_path, monkeypatch):
    losses = iter([3.0, 2.0, 2.2, 2.4, 2.6, *(2.6, 2.2), 2.8, *(2.8, 2.2), 2.3])  # a start scores the best one again
    monkeypatch.setattr("polylm_torch.training.saving.mean_lm_loss", lambda model, batches: next(losses))
    for steps, kept in (4, [2, 4]), (5, [2, 5]), (6, [6]):
        assert train("run", *TINY, f"--steps={steps}", "--save_every=1").status == 0
        assert steps_in(tmp_path / "run") == kept


@pytest.mark.parametrize("content", ['{"step": 5, "accuracy": 0.9}\n', '{"epoch": 1}\n', "loss,step\n1,2", "[1]"])
def test_another_programs_metrics_are_left_alone(train, tmp_path, content):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/metrics.jsonl").write_text(content)
    assert train("run", *TINY, "--steps=1").refused("metrics.jsonl")
    assert (tmp_path / "run/metrics.jsonl").read_text() == content


def test_our_own_metrics_cut_short_by_a_crash_are_mended(train, tmp_path):
    train("run", *TINY, "--steps=1")
    with open(tmp_path / "run/metrics.jsonl", "a") as file:
        file.write('{"step": 2, "lo')
    assert train("run", "--steps=2").status == 0
    assert [json.loads(line)["step"] for line in (tmp_path / "run/metrics.jsonl").read_text().splitlines()] == [1, 2]


def test_a_users_files_outlive_the_checkpoint_they_lie_in(train, tmp_path):
    train("run", *TINY, "--steps=2")
    names = "step-2/notes.txt", "step-2/plots/bank.png", "step-1/mine", ".partial-draft", ".token-ids/corpus/mine"
    for path in (tmp_path / "run" / name for name in names):
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    (tmp_path / "other").write_text("the judge liked the court .\n" * 20)
    assert (
        train("run", "--steps=3", "--corpus_path", tmp_path / "other").status == train("run", "--steps=4").status == 0
    )
    assert all((tmp_path / "run" / name).read_text() == "mine" for name in names)
    assert steps_in(tmp_path / "run") == [4]


def test_a_step_that_is_a_link_is_resumed_from_and_never_removed(train, tmp_path):
    train("run", *TINY, "--steps=2")
    (tmp_path / "run/step-2").symlink_to(shutil.move(tmp_path / "run/step-2", tmp_path / "archive"))
    before = contents(tmp_path / "archive")
    assert train("run", "--steps=3").status == train("run", "--steps=4").status == 0
    assert read_checkpoint(tmp_path / "run", 2) and contents(tmp_path / "archive") == before


def test_a_folder_in_the_way_of_a_later_save_is_named_before_training(train, tmp_path):
    train("run", *TINY, "--steps=2")
    (tmp_path / "run/step-4").mkdir()
    (tmp_path / "run/step-4/mine").touch()
    assert train("run", "--steps=4").refused("step-4", "in the way")


def test_a_lock_left_behind_says_how_to_get_out(train, tmp_path, monkeypatch):
    monkeypatch.setattr("polylm_torch.locks.FileLock", SoftFileLock)  # as on a file system with no flock
    (tmp_path / "run").mkdir()
    (tmp_path / "run/.lock").write_text("1\nanother-machine\n")
    assert train("run", *TINY, "--steps=1").refused(f"delete {tmp_path / 'run/.lock'}")
    (tmp_path / "run/.lock").unlink()
    assert train("run", *TINY, "--steps=1").status == 0


def test_a_model_under_another_steps_name_does_not_take_the_run_over(train, polylm, tmp_path):
    train("run", *TINY, "--steps=2")
    assert polylm("export", tmp_path / "run", "--format=compact", tmp_path / "run/step-9999").refused("pass for one")
    polylm("export", tmp_path / "run", "--format=compact", tmp_path / "compact")
    (tmp_path / "compact").rename(tmp_path / "run/step-9999")
    assert train("run", "--steps=4").refused("step-9999 holds step 2") and steps_in(tmp_path / "run") == [2, 9999]


def test_a_damaged_newest_checkpoint_names_the_one_before(train, tmp_path):
    train("run", *TINY, "--steps=2", "--save_every=1", "--keep=2")
    (tmp_path / "run/step-2/model.safetensors").write_bytes(bytes(9))
    assert train("run", "--steps=3").refused("damaged", "go back to", "step-1")
    (tmp_path / "run/step-2").rename(tmp_path / "damaged")
    assert train("run", "--steps=3").status == 0
