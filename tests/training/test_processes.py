"""Kills, signals, a full disk and several ranks, with real processes."""

import json
import resource
import signal
import time

import pytest
import torch

from polylm_torch.checkpoint.locate import step_folders
from polylm_torch.checkpoint.source import read_checkpoint
from tests.helpers import DATA, TINY, TOY, TOY_CORPUS, assert_same_state, finish, start

RUN = [*TINY, "--seed=1", "--print_every=1", "--steps=150"]


def start_training(folder, *flags, **options):
    return start("-m", "polylm_torch", "train", "--model_dir", folder, "--corpus_path", TOY_CORPUS, *flags, **options)


def wait_for(condition, process):
    deadline = time.monotonic() + 100
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, finish(process)
        time.sleep(0.001)


def newest_step(folder):
    return max(step_folders(folder), default=0)


def assert_nearly_the_same(*folders):
    first, second = (read_checkpoint(folder).model.weights for folder in folders)
    compared = [key for key in first if not key.endswith("key.bias")]  # whose gradient is rounding noise
    torch.testing.assert_close([first[key] for key in compared], [second[key] for key in compared], rtol=0, atol=1e-4)


@pytest.mark.slow
def test_kill_9_at_any_moment_loses_nothing(train, tmp_path):
    folder, flags = tmp_path / "killed", [*RUN, "--save_every=3"]
    for moment in (
        lambda: (folder / ".token-ids").exists(),  # before the first save
        lambda: newest_step(folder) > 10 and any(folder.glob(".partial-*")),  # within a save
        lambda: newest_step(folder) > 40,  # as the older checkpoint is dropped
    ):
        process = start_training(folder, *flags)
        wait_for(moment, process)
        process.kill()
        assert finish(process)[0] == -signal.SIGKILL
    assert newest_step(folder) < 150
    assert train("killed", *flags).status == train("straight", *flags).status == 0
    assert_same_state(folder, tmp_path / "straight")
    assert [json.loads(line)["step"] for line in (folder / "metrics.jsonl").read_text().splitlines()] == list(
        range(1, 151)
    )
    assert not list(folder.glob(".partial-*"))


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_a_second_trainer_is_refused(train, tmp_path, kind):
    folder = tmp_path / "stopped"
    process = start_training(folder, *RUN, "--steps=100000")
    wait_for((folder / "metrics.jsonl").exists, process)
    second = train("stopped", *RUN)
    process.send_signal(kind)
    status, _, err = finish(process)
    assert second.refused("another trainer")
    assert status == 128 + kind and "Traceback" not in err
    steps = f"--steps={newest_step(folder) + 5}"
    assert "resuming" in train("stopped", *RUN, steps).err
    train("straight", *RUN, steps)
    assert_same_state(folder, tmp_path / "straight")


def test_a_run_outlives_the_reader_of_its_notes(tmp_path):
    process = start_training(tmp_path / "run", *RUN, "--steps=20")
    process.stderr.close()
    process.wait(timeout=100)
    assert newest_step(tmp_path / "run") == 20


def test_a_full_disk_leaves_the_last_good_checkpoint(train, tmp_path):
    train("run", *TINY, "--steps=2")
    good = read_checkpoint(tmp_path / "run")
    room = (tmp_path / "run/step-2/model.safetensors").stat().st_size + 1000  # the optimiser's file is twice that

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    status, _, err = finish(start_training(tmp_path / "run", "--steps=4", preexec_fn=limit_files))
    assert status == 2 and "could not save" in err and "Traceback" not in err
    assert_same_state(tmp_path / "run", good)
    assert not list(tmp_path.glob("run/.partial-*"))
    assert train("run", "--steps=4").status == 0


RANK_PROGRAM = """
import sys
from pathlib import Path
from parity.options import CheckOptions
from parity.run import run_check
from polylm_torch.ranks import joined

with joined("cpu", ()) as ranks:
    report = run_check(CheckOptions(sys.argv[1], against=Path(sys.argv[2])))
    if ranks.rank == 0:
        print(ranks.size, "ranks:", report.text())
"""


def test_two_ranks_reproduce_the_originals_two_towers(tmp_path):
    (tmp_path / "rank.py").write_text(RANK_PROGRAM)
    torchrun = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    status, out, err = finish(start(*torchrun, tmp_path / "rank.py", TOY, DATA / "toy-two-towers.h5"))
    assert status == 0 and "2 ranks" in out and "PASS" in out, out + err


@pytest.mark.slow
def test_two_ranks_stop_on_a_signal_and_one_device_finishes_their_run(train, tmp_path):
    folder, flags = tmp_path / "ranks", [*RUN, "--device=cpu"]
    process = start_training(folder, *flags, "--steps=100000", "--gpus=0,1")
    wait_for((folder / "metrics.jsonl").exists, process)
    process.terminate()
    status, _, err = finish(process)
    assert status == 128 + signal.SIGTERM and "2 ranks" in err, err
    flags += [f"--steps={newest_step(folder) + 3}"]
    assert "resuming" in train("ranks", *flags).err
    train("alone", *flags, "--accumulate=2")
    assert_nearly_the_same(folder, tmp_path / "alone")


@pytest.mark.parametrize("towers", [1, 3])
@pytest.mark.slow
def test_two_ranks_share_out_any_number_of_towers(train, tmp_path, towers):
    flags = *RUN, "--device=cpu", "--steps=6"
    train("alone", *flags, f"--accumulate={towers}")
    train("ranks", *flags, f"--accumulate={towers}", "--steps=2")
    status, _, err = finish(start_training(tmp_path / "ranks", *flags, "--gpus=0,1"))
    assert status == 0, err
    assert_nearly_the_same(tmp_path / "ranks", tmp_path / "alone")
