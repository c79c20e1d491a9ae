import json
import subprocess
from itertools import combinations

import pytest

import polylm_torch
from polylm_torch.cli.main import COMMANDS
from tests.helpers import FINISHED, TOY, as_windows_saves_it, finish, start


def test_help_imports_neither_framework():
    program = f"""
import sys
sys.modules["torch"] = sys.modules["tensorflow"] = sys.modules["numpy"] = None
from parity import check
from parity.bench import command as bench
from polylm_torch.cli.main import main
for entry, words in [(bench.main, []), (check.main, []), *((main, [name]) for name in {COMMANDS.split()})]:
    try:
        entry([*words, "--help"])
    except SystemExit as stop:
        assert stop.code == 0
"""
    status, out, err = finish(start("-c", program))
    assert status == 0 and out.count("usage:") == len(COMMANDS.split()) + 2, err


def test_info(polylm, tmp_path):
    out = polylm("info", FINISHED, "--json", tmp_path / "info.json").out
    assert all(fact in out for fact in ("width 32", "6000000", "n_batches 6,000,000", "1.00 of 2.67", "collapsed"))
    assert json.loads((tmp_path / "info.json").read_text())["senses"] == 314
    assert polylm("info", tmp_path / "absent").refused("absent does not exist")


def test_senses(polylm):
    lines = polylm("senses", TOY, "plant").out.splitlines()
    assert [line.split()[0] for line in lines] == ["plant#1", "near", "plant#2", "near", "plant#3", "near"]
    assert not any("plant" in line for line in lines[1::2])
    assert polylm("senses", TOY, "zebra").refused("'zebra'")


def test_tag_gives_offsets_into_each_line(polylm, tmp_path):
    (tmp_path / "text").write_bytes(as_windows_saves_it("A zebra liked a Bank.\nnothing here\n"))
    _, first, _, second = map(json.loads, polylm("tag", TOY, tmp_path / "text", "--format", "jsonl").out.splitlines())
    (tag,) = first["tags"]
    assert (first["text"][tag["start"] : tag["end"]], tag["word"], second["tags"]) == ("Bank", "bank", [])
    assert tag["probabilities"] == pytest.approx(polylm_torch.load(TOY).disambiguate(first["text"], "bank"), abs=1e-5)


def test_tag_reads_standard_input_and_keeps_escapes_as_text():
    status, out, _ = finish(start("-m", "polylm_torch", "tag", FINISHED, stdin=subprocess.PIPE), "a bank\x1b[2J\n")
    assert (status, out) == (0, "a bank#2\\x1b[2J\n")


def test_a_locale_that_cannot_spell_a_word(monkeypatch, tmp_path):
    (tmp_path / "text").write_text("café\n", encoding="utf-8")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert finish(start("-m", "polylm_torch", "tag", TOY, tmp_path / "text"))[:2] == (0, "caf\\xe9\n")


def test_plot_labels_never_overlap(polylm, tmp_path):
    figure = polylm_torch.plot(TOY, ["bank", "rock", "bat", "plant", "court", "mouse"], neighbours=12)
    figure.canvas.draw()
    boxes = [label.get_window_extent() for axes in figure.axes for label in axes.texts]
    assert len(boxes) > 40 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert polylm("plot", TOY, "bank", "--out", tmp_path / "bank.png").status == 0
    assert (tmp_path / "bank.png").read_bytes().startswith(b"\x89PNG")


def test_plot_refuses_too_many_words_before_it_opens_the_model(polylm, tmp_path):
    assert polylm("plot", "absent", *"abcdefghijklm", "--out", tmp_path / "a.png").refused("over 12 words")
