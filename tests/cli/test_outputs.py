"""Outputs are checked before the work, and a result is never lost to one that fails."""

import errno
import json
import os
import re
from pathlib import Path

import pytest

import polylm_torch
from parity import check
from polylm_torch import writing
from tests.helpers import TOY, TOY_CORPUS, contents, finish, start

USAGE = "usage", TOY, TOY_CORPUS, "--words", "bank", "--sample", "20"
INDUCE = "induce", TOY, "--text", TOY_CORPUS, "--words", "bank", "--per_word", "20"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr("polylm_torch.model.polylm.PolyLM.predict", lambda *_: pytest.fail("the work has begun"))


@pytest.fixture
def full_disk(monkeypatch):
    """The folder `full` takes a trial byte, but no result."""
    full = Path("full").resolve()
    name_of = writing.partial_name

    def partial_name(path):
        if full in path.parents:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return name_of(path)

    monkeypatch.setattr(writing, "partial_name", partial_name)


def kept_at(message):
    return Path(re.search(r"kept at (\S+)\.", message)[1])


@pytest.mark.parametrize("place", ["file/out", "x" * 300, "loop"])
@pytest.mark.parametrize(
    "arguments",
    [
        (*USAGE, "--html"),
        (*USAGE, "--json"),
        (*USAGE, "--csv"),
        (*INDUCE, "--out"),
        (*INDUCE, "--out", "model", "--json"),
        ("senses", TOY, "bank", "--text", TOY_CORPUS, "--json"),
    ],
)
def test_a_place_that_cannot_be_written_is_refused_before_the_work(polylm, no_work, arguments, place):
    Path("file").touch()
    os.symlink("loop", "loop")
    assert polylm(*arguments, place).refused("cannot write")


def test_in_python_and_in_the_parity_check_too(command, no_work):
    Path("file").touch()
    with pytest.raises(polylm_torch.InputError, match="cannot write"):
        polylm_torch.induce(TOY, TOY_CORPUS, ["bank"], out="file/model")
    assert command(check.main, "--ckpt", TOY, "--record", "file/recording.h5").refused("cannot write")


def test_an_output_that_fails_late_is_kept_and_costs_no_other(polylm, full_disk):
    result = polylm(*USAGE, "--html", "full/report.html", "--json", "figures.json")
    assert result.status != 0
    assert "bank" in result.out
    assert "wrote full" not in result.out + result.err
    assert "bank" in json.loads(Path("figures.json").read_text())["words"]
    assert "bank" in kept_at(result.err).read_text()


def test_so_is_a_model(polylm, full_disk):
    result = polylm(*INDUCE, "--out", "full/model")
    assert result.status != 0
    assert polylm_torch.load(kept_at(result.err)).vocabulary.substitutes.keys() == {"bank"}


@pytest.mark.parametrize("name", ["vocab.json", "config.json", "optimizer.safetensors"])
def test_no_output_becomes_part_of_the_new_model(polylm, no_work, name):
    assert polylm(*INDUCE, "--out", "model", "--json", f"model/{name}").refused("overwrite")


def test_figures_may_lie_beside_the_new_model(polylm):
    assert polylm(*INDUCE, "--out", "model", "--json", "model/figures.json").status == 0
    assert polylm("info", "model").status == 0


def test_the_file_behind_a_link_is_replaced_only_by_a_whole_result(polylm):
    Path("earlier.csv").write_text("earlier")
    os.symlink("earlier.csv", "link.csv")
    assert polylm("usage", TOY, TOY_CORPUS, "--words", "zebra", "--csv", "link.csv").refused("zebra")
    assert Path("earlier.csv").read_text() == "earlier"
    assert polylm(*USAGE, "--csv", "link.csv").status == 0
    assert Path("link.csv").is_symlink()
    assert "bank" in Path("earlier.csv").read_text()


KILLED_WHILE_SAVING = """
import os, pathlib
from polylm_torch.writing import new_folder

with new_folder(pathlib.Path("model")) as scratch:
    for name in "config.json", "vocab.json":
        (scratch / name).write_text("{")
    rename = pathlib.Path.rename
    pathlib.Path.rename = lambda path, target: os._exit(9) if path.name == "%s" else rename(path, target)
"""


@pytest.mark.parametrize("unmoved", ["config.json", "vocab.json"])
def test_a_run_that_was_killed_while_filling_an_empty_folder_can_be_run_again(polylm, tmp_path, unmoved):
    Path("model").mkdir()
    assert finish(start("-c", KILLED_WHILE_SAVING % unmoved))[0] == 9
    assert contents(tmp_path / "model")
    assert polylm(*INDUCE, "--out", "model").status == 0
    assert polylm("info", "model").status == 0
    assert not list(Path("model").glob(".*"))


def test_a_file_is_not_given_a_folders_name(polylm):
    assert polylm("info", TOY, "--json", "figures/").refused("names a folder")


@pytest.mark.skipif(not os.path.exists("/dev/stdout"), reason="needs /dev/stdout")
def test_figures_can_be_piped():
    status, out, err = finish(start("-m", "polylm_torch", "info", TOY, "--json", "/dev/stdout"))
    assert status == 0
    assert json.loads(out)["global_step"] == 6000
    assert "checkpoint file" in err
