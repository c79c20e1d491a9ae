import json

import numpy as np
import pytest

from polylm_torch.evaluation.wic import read_wic
from tests.helpers import TOY, as_windows_saves_it

RIVER, MONEY = "the otter saw the steep bank", "the banker saw the private bank"


@pytest.fixture
def wic(tmp_path):
    pairs = [(RIVER, RIVER, "T"), (RIVER, MONEY, "F"), (MONEY, MONEY, "T"), (MONEY, RIVER, "F")]
    for name, repeats in ("train", 50), ("dev", 1):
        (tmp_path / name).mkdir()
        data = "".join(f"bank\tN\t5-5\t{a}\t{b}\n" for a, b, _ in pairs * repeats)
        (tmp_path / name / f"{name}.data.txt").write_bytes(as_windows_saves_it(data))
        (tmp_path / name / f"{name}.gold.txt").write_text("".join(f"{gold}\n" for *_, gold in pairs * repeats))
    return tmp_path


@pytest.mark.parametrize("features", ["both", "vectors"])
def test_wic_tells_the_same_context_from_another(polylm, wic, features):
    polylm("wic", TOY, wic, "--features", features, "--out", wic / "answers", "--json", wic / "wic.json")
    figures = json.loads((wic / "wic.json").read_text())
    assert (wic / "answers").read_text() == "T\nF\nT\nF\n"
    assert (figures["accuracy"], figures["majority_accuracy"]) == (1, 0.5)


def test_wic_finds_the_focus_where_the_tokeniser_splits_and_rewrites(wic):
    (wic / "dev/dev.data.txt").write_text("bank\tN\t3-1\tI can't ½ river-banks, sir\tthe bank's door\n")
    (wic / "dev/dev.gold.txt").unlink()
    (pair,) = read_wic(wic, "dev").pairs
    assert [words[focus] for words, focus in pair.sides] == ["banks", "bank"]


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("data", "bank N 0-0 a b\n", "dev.data.txt, line 1"),
        ("data", "bank\tN\t0-4\tbank\tbank\n", "no word at position 4"),
        ("gold", "T\nmaybe\n", "dev.gold.txt, line 2"),
        ("gold", "T\n", "1 labels"),
    ],
)
def test_bad_wic_files(polylm, wic, name, content, cause):
    (wic / f"dev/dev.{name}.txt").write_text(content)
    assert polylm("wic", TOY, wic).refused(cause)


def write_corpus(folder, name, examples):
    folder.mkdir(parents=True)
    texts = "".join(
        f"<text><sentence><wf>{cue}</wf>"
        f'<instance id="i{n}" lemma="{lemma}" pos="NOUN">{lemma}</instance></sentence></text>\n'
        for n, (cue, lemma, _) in enumerate(examples)
    )
    (folder / f"{name}.data.xml").write_text(f"<corpus>\n{texts}</corpus>")
    (folder / f"{name}.gold.key.txt").write_text("".join(f"i{n} {keys}\n" for n, (*_, keys) in enumerate(examples)))


@pytest.fixture
def wsd(polylm, tmp_path, monkeypatch):
    """A tiny WordNet and corpora, and a model whose second sense is the one that follows `steep`."""

    def by_cue(model, occurrences, source):
        return [np.eye(4)[int("steep" in occurrence.paragraph.text)] for occurrence in occurrences]

    monkeypatch.setattr("polylm_torch.evaluation.wsd.all_sense_probabilities", by_cue)
    (tmp_path / "index.sense").write_text("bank%1:a 00000002 2 0\nbank%1:b 00000001 1 0\nzebra%1:a 00000001 1 0\n")
    (tmp_path / "data.noun").write_text('00000001 n | a firm; "two banks merged"\n00000002 n | a steep edge\n')
    write_corpus(
        tmp_path / "Training_Corpora/SemCor", "semcor", [("steep", "bank", "bank%1:a"), ("private", "bank", "bank%1:b")]
    )
    tests = [("steep", "bank", "bank%1:a"), ("central", "bank", "other bank%1:b"), ("a", "zebra", "zebra%1:a")]
    write_corpus(tmp_path / "Evaluation_Datasets/mini", "mini", tests)
    return lambda *flags: polylm("wsd", TOY, tmp_path, "--wordnet", tmp_path, "--json", tmp_path / "wsd.json", *flags)


@pytest.mark.parametrize(
    "flags, f1",
    [
        (["--nodefinitions", "--nousage_examples"], 1),
        (["--notraining_data"], 1),
        (["--notraining_data", "--nodefinitions"], 2 / 3),
        (["--notraining_data", "--nodefinitions", "--nousage_examples"], 2 / 3),
    ],
)
def test_wsd_learns_from_each_source_that_is_switched_on(wsd, tmp_path, flags, f1):
    assert wsd(*flags).status == 0
    figures = json.loads((tmp_path / "wsd.json").read_text())["mini"]
    assert (figures["f1"], figures["first_sense_f1"], figures["unknown"]) == (f1, 2 / 3, 1)


def test_bad_wsd_files(wsd, tmp_path):
    (tmp_path / "Evaluation_Datasets/mini/mini.gold.key.txt").write_text("i0 bank%1:a\ni9 bank%1:a\n")
    assert wsd().refused("mini.gold.key.txt, line 2")
    (tmp_path / "index.sense").unlink()
    assert wsd().refused("--wordnet")
