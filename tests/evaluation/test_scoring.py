import csv
import json
import math
import tracemalloc
from functools import cache

import pytest

from polylm_torch.evaluation.wsi.keys import read_key
from polylm_torch.evaluation.wsi.scoring import score
from tests.helpers import SHARED, as_windows_saves_it, needs_shared


@pytest.fixture
def scored(polylm, tmp_path):
    def run(task, gold, system):
        (tmp_path / "gold").write_text(gold)
        (tmp_path / "system").write_bytes(as_windows_saves_it(system))
        result = polylm("score", "--task", task, tmp_path / "gold", tmp_path / "system", "--json", tmp_path / "scores")
        return json.loads((tmp_path / "scores").read_text()) if result.status == 0 else result

    return run


def key(labels, lemma="w"):
    return "".join(f"{lemma} {number} {label}\n" for number, label in enumerate(labels))


def test_2010_by_hand(scored):
    # Gold pairs: 01, 23. System pairs: 01, 02, 12, and 3 with itself. One is shared.
    scores = scored(2010, key("aabb"), key("xxxy"))
    gold, system, joint = math.log(2), math.log(4) - 0.75 * math.log(3), 1.5 * math.log(2)
    assert scores["fscore"] == pytest.approx(1 / 3)
    assert scores["vmeasure"] == pytest.approx(2 * (gold + system - joint) / (gold + system))


def test_2010_takes_first_lines_and_labels_pools_the_unanswered_and_weights_by_size(scored):
    system = "w 0 x/0.1 y/0.9\nw 1 x\nw 1 z\nw 99 x\n" + key("xx", "v")
    scores = scored(2010, key("aabb") + key("ab", "v"), system)
    assert (scores["fscore"], scores["vmeasure"]) == pytest.approx((4 / 6, 4 / 6))


def test_2013_by_hand(scored):
    assert [scored(2013, key("aabb"), key("xxyy"))[name] for name in ("fbc", "fnmi")] == [1, 1]
    assert [scored(2013, key("aabb"), key("xxxx"))[name] for name in ("fbc", "fnmi")] == pytest.approx([0.5, 0])
    assert scored(2013, key("aab"), key("aab"))["fbc"] == pytest.approx(2 / 3)  # an instance alone scores 0


def test_2013_weights_are_relative_to_the_largest_on_the_line(scored):
    # The system's agreement is 1 - |1 - 0.5| on x, and y is on one instance only.
    scores = scored(2013, key("aa"), "w 0 wrong\nw 0 x/4\nw 1 x/2 y/4 !! a comment\n")
    assert (scores["fbc_precision"], scores["fbc_recall"]) == (0.5, 1)


@pytest.mark.parametrize(
    "system, cause",
    [("w 0 x\nw 1\n", "system, line 4"), ("w 0 x/much\n", "line 2"), ("w 0 x/nan\n", "finite"), ("v 0 x\n", "none of")],
)
def test_bad_keys(scored, system, cause):
    assert scored(2013, key("ab"), system).refused(cause)


@needs_shared
@pytest.mark.parametrize("task, gold", [("2010", "evaluation/unsup_eval/keys/all.key"), ("2013", "keys/gold/all.key")])
def test_every_row_of_the_official_scorers(task, gold):
    folder = SHARED / f"data/SemEval-{task}"
    scores_of = cache(lambda name: score(read_key(folder / gold, task), read_key(folder / name, task), task))
    rows = list(csv.DictReader((folder / "official-scores.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(rows) > 600
    for row in rows:
        scores, lemma = scores_of(row.pop("key")), row.pop("lemma")
        ours = scores.overall if lemma == "all" else scores.by_lemma[lemma]
        for column, printed in row.items():
            rounded = task == "2010" and column != "vmeasure_unrounded" and (lemma, column) != ("all", "fscore")
            if printed:
                assert ours[column.removesuffix("_unrounded")] == pytest.approx(
                    float(printed), abs=1e-9 + 5e-4 * rounded
                )


def test_2013_with_a_label_for_every_instance_takes_little_memory(scored):
    labels = [f"label{number}" for number in range(1500)]
    tracemalloc.start()
    try:
        scores = scored(2013, key(labels), key(labels))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (scores["fbc"], scores["fnmi"]) == pytest.approx((0, 1))
    assert peak < 8 * len(labels) ** 2  # one number for each pair
