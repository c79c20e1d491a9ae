import numpy as np
import pytest
from scipy.stats import binomtest

from polylm_torch.comparison import statistics


def bags(rng, topics):
    """A unit vector near each topic's axis."""
    vectors = np.eye(6)[topics] + 0.3 * np.abs(rng.normal(size=(len(topics), 6)))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_the_score_is_the_mean_distance_between_groups():
    x, groups = bags(np.random.default_rng(0), [0] * 7 + [1] * 5), np.repeat([0, 1], [7, 5])
    change = statistics.change(x, groups, np.arange(12), seed=0)
    assert change.between == pytest.approx(np.mean([1 - a @ b for a in x[:7] for b in x[7:]]))
    within = [np.mean([1 - a @ b for i, a in enumerate(part) for b in part[:i]]) for part in (x[:7], x[7:])]
    assert change.within == pytest.approx(np.mean(within)) and change.p < 0.01
    assert statistics.change(x, np.zeros(12, int), np.arange(12), seed=0) is None


@pytest.mark.parametrize("sizes", [(8, 8), (10, 1)], ids=["equal groups", "one ten times the other"])
def test_bursts_of_one_topic_are_no_finding(monkeypatch, sizes):
    monkeypatch.setattr(statistics, "N_PERMUTATIONS", 99)
    rng, groups = np.random.default_rng(0), np.repeat([0, 1], np.multiply(sizes, 12))
    stretches = np.concatenate([np.repeat(np.arange(12), size) for size in sizes])
    by_stretch, by_occurrence = [], []
    for seed in range(120):
        x = bags(rng, rng.integers(4, size=24)[12 * groups + stretches])
        by_stretch.append(statistics.change(x, groups, stretches, seed).p <= 0.05)
        if seed < 30:
            by_occurrence.append(statistics.change(x, groups, np.arange(len(x)), seed).p <= 0.05)
    assert np.mean(by_stretch) < 0.1 < np.mean(by_occurrence)


def test_a_few_occurrences_or_one_stretch_prove_nothing():
    x, groups = bags(np.random.default_rng(0), [0] * 40 + [1] * 40), np.repeat([0, 1], 40)
    assert statistics.change(x[38:42], groups[38:42], np.arange(4), 0).p > 0.2
    assert statistics.change(x, groups, np.zeros(80, int), 0).p == 1


def test_intervals_are_wilsons_and_widen_where_stretches_disagree():
    even = statistics.share_intervals(np.tile([3, 7], (10, 1)))
    assert even[0] == pytest.approx(binomtest(30, 100).proportion_ci(method="wilson"))
    bursts = statistics.share_intervals(np.array([[10, 0]] * 3 + [[0, 10]] * 7))
    assert bursts[0, 0] < 0.12 and bursts[0, 1] > 0.6
    assert statistics.share_intervals(np.zeros((5, 2), int)).tolist() == [[0, 1], [0, 1]]
