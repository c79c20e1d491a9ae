from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binomtest

from polylm_torch.comparison import statistics
from polylm_torch.comparison.shares import Shares, Tally
from polylm_torch.comparison.statistics import Meanings

WIDTH = 12


def group(rng, lengths, planted=0.0):
    """Each document has a topic of its own. A share of them is about one that no other has."""
    topics = rng.normal(size=(len(lengths), WIDTH))
    topics[rng.random(len(lengths)) < planted, 0] += 5
    documents = np.repeat(np.arange(len(lengths)), lengths)
    vectors = topics[documents] + 1.5 * rng.normal(size=(len(documents), WIDTH)) + 1
    return Meanings((vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32), documents)


def test_the_score_is_the_mean_distance_between_groups():
    rng = np.random.default_rng(0)
    groups = [group(rng, [3, 4]), group(rng, [5])]
    first, second = (x.vectors for x in groups)
    assert statistics.change(groups) == pytest.approx(np.mean([1 - a @ b for a in first for b in second]), abs=1e-6)
    within = [np.mean([1 - a @ b for a, b in combinations(part, 2)]) for part in (first, second)]
    assert statistics.within(groups) == pytest.approx(np.mean(within), abs=1e-6)


@pytest.mark.parametrize(
    "lengths",
    [
        [[1, 2, 9, 30] * 5] * 2,
        [[1, 2, 9, 30], [1, 2, 9, 30] * 5],
        [[40] * 4, [1] * 60],
        [[1] * 4, [20] * 20],
        [[1, 3, 12]] * 20,
    ],
    ids=["halves", "4 against 20", "few long, many short", "few short, many long", "20 groups"],
)
def test_documents_that_keep_to_their_topics_are_no_finding(lengths):
    rng = np.random.default_rng(0)
    p_values = np.array([statistics.p_value([group(rng, x) for x in lengths], seed) for seed in range(300)])
    assert np.mean(p_values <= 0.05) <= 0.07


def test_the_same_occurrences_would_be_one_if_each_were_a_document():
    rng = np.random.default_rng(0)
    groups = [Meanings(group(rng, [10] * 8).vectors, np.arange(80)) for _ in range(2)]
    assert statistics.p_value(groups, 0) < 0.01


def test_a_planted_topic_is_found():
    rng = np.random.default_rng(0)
    p_values = [statistics.p_value([group(rng, [3] * 30), group(rng, [3] * 30, 0.5)], seed) for seed in range(20)]
    assert np.mean(np.array(p_values) <= 0.05) >= 0.9
    assert statistics.p_value([group(rng, [3] * 30), group(rng, [3] * 30, 1)], 0) == 1 / 10_000


def test_p_is_the_same_in_any_order():
    rng = np.random.default_rng(0)
    groups = [group(rng, [2] * 9) for _ in range(2)]
    reversed_groups = [Meanings(x.vectors, 8 - x.documents) for x in groups[::-1]]
    assert statistics.p_value(groups, 0) == statistics.p_value(reversed_groups, 0)


def test_documents_that_are_all_the_same_do_not_differ():
    same = Meanings(np.tile(np.float32([0.6, 0.8]), (9, 1)), np.arange(9))
    assert statistics.p_value([same, same], 0) == 1


@pytest.mark.parametrize("sizes, judged", [((1, 50), ""), ((3, 3), ""), ((3, 4), "ab"), ((5, 2, 5), "ac")])
def test_too_few_documents_are_not_judged(sizes, judged):
    rng = np.random.default_rng(0)
    groups = {name: group(rng, [20] * n) for name, n in zip("abc", sizes, strict=False)}
    assert statistics.judged_groups(groups) == list(judged)


def test_q_is_benjamini_and_hochbergs():
    assert statistics.false_discovery_rates([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.16 / 3, 0.16 / 3, 0.5])


def shares_of(**groups):
    tallies = {name: Tally.of_documents(np.array(counts)) for name, counts in groups.items()}
    return Shares(tallies, groups, range(1, 1 + len(next(iter(tallies.values())).counts)))


def test_intervals_are_wilsons_for_the_documents_or_more():
    wilson = binomtest(3, 10).proportion_ci(method="wilson")
    assert shares_of(a=[[1, 0]] * 3 + [[0, 1]] * 7).intervals("a")[0] == pytest.approx(wilson)
    assert shares_of(a=[[50, 0]] * 3 + [[0, 50]] * 7).intervals("a")[0] == pytest.approx(wilson)
    low, high = shares_of(a=[[15, 35]] * 10).intervals("a")[0]
    assert 0.25 < low < 0.3 < high < 0.35
    low, high = shares_of(a=[[150, 350]]).intervals("a")[0]
    assert low < 0.05 and high > 0.85
    assert shares_of(a=[[0, 0]]).intervals("a").tolist() == [[0, 1], [0, 1]]


def documents(rng, n, shares):
    """Of uneven lengths, each with a bent towards some senses."""
    return [rng.multinomial(rng.geometric(0.1), rng.dirichlet(2 * np.array(shares))) for _ in range(n)]


@pytest.mark.parametrize("n", [4, 30])
def test_intervals_hold_the_truth_where_documents_are_bursty(n):
    rng = np.random.default_rng(0)
    holds_share, holds_shift = [], []
    for _ in range(300):
        shares = shares_of(a=documents(rng, n, [0.7, 0.2, 0.1]), b=documents(rng, n, [0.4, 0.2, 0.4]))
        low, high = shares.intervals("a")[0]
        holds_share.append(low <= 0.7 <= high)
        low, high = shares.largest_shift(is_ordered=False).interval
        holds_shift.append(low <= 0.3 <= high)
    assert np.mean(holds_share) >= 0.93 and np.mean(holds_shift) >= 0.95
    assert n < 30 or np.mean(holds_share) < 0.99


def test_the_largest_shift_is_a_sure_one_and_names_its_senses():
    old, new = [[2, 0, 1]] * 20, [[0, 2, 1]] * 20
    shares = shares_of(a=old, b=[[0, 0, 1]], c=old, d=[[0, 0, 0]], e=new, f=new)
    shift = shares.largest_shift(is_ordered=True)
    assert (shift.before, shift.after, shift.gained, shift.lost) == (["a", "b", "c"], ["e", "f"], [2], [1])
    assert 0.3 < shift.interval[0] < shift.size == pytest.approx(2 / 3) and shift.size < shift.interval[1]
    assert [step.after for step in shares.steps()] == [["b"], ["c"], ["e"], ["f"]]
    assert shares_of(a=old, b=new, c=old).largest_shift(is_ordered=False).after == ["b"]


def test_among_many_groups_chance_seldom_makes_a_sure_shift():
    rng = np.random.default_rng(0)
    trials = (shares_of(**{f"g{i}": documents(rng, 5, [0.6, 0.4]) for i in range(12)}) for _ in range(100))
    assert np.mean([shares.largest_shift(is_ordered=True).interval[0] > 0 for shares in trials]) <= 0.05
