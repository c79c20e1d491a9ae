import pytest
import torch
import torch.nn.functional as F

from polylm_torch.induction.clustering import centres_of, cluster, cluster_into
from polylm_torch.induction.dividing import divide
from polylm_torch.induction.linear_rule import linear_rule
from polylm_torch.inference.likeness import Likeness

LIKENESS = Likeness(coarse=0.6, fine=0.75, same_sense=0.5)


def occurrences(sizes, generator):
    """Each sense has its own direction and its own 30 substitutes, of which an occurrence shows some."""
    senses = torch.repeat_interleave(torch.tensor(sizes))
    vectors = 3 + torch.randn(len(senses), 16, generator=generator) + 6 * F.one_hot(senses, 16)
    owned = torch.arange(30 * len(sizes)) // 30 == senses[:, None]
    return senses, vectors, F.normalize(torch.rand(owned.shape, generator=generator) ** 3 * owned)


@pytest.mark.parametrize("sizes", [[300], [260, 40], [150, 100, 40, 10]])
def test_the_number_of_senses_follows_the_substitutes(sizes):
    senses, vectors, bags = occurrences(sizes, torch.Generator().manual_seed(0))
    members = divide(vectors, bags, most=8)
    assert torch.equal(members.argmax(1), senses)
    rule = linear_rule(vectors, members)
    assert ((vectors @ rule.embedding_shifts.T + rule.bias_shifts).argmax(1) == senses).float().mean() > 0.99
    torch.testing.assert_close(rule.shares @ rule.embedding_shifts, torch.zeros(16), atol=1e-5, rtol=0)


def test_tiny_clusters_and_those_past_the_limit_are_absorbed():
    _, vectors, bags = occurrences([150, 100, 47, 3], torch.Generator().manual_seed(0))
    assert [divide(vectors, bags, most).shape[1] for most in (8, 2, 1)] == [3, 2, 1]


def test_identical_occurrences_have_one_sense_and_a_finite_rule():
    assert divide(torch.ones(30, 4), F.normalize(torch.ones(30, 5)), 8).shape == (30, 1)
    members = F.one_hot(torch.arange(30) % 2).float()
    assert linear_rule(members, members).embedding_shifts.isfinite().all()


def meanings_of(sizes):
    """Senses 0 and 1 are related, with a cosine of 0.68 between their centres. Noise halves every cosine."""
    senses = torch.repeat_interleave(torch.tensor(sizes))
    centres = torch.eye(96)[: len(sizes)]
    if len(sizes) > 1:
        centres[1, :2] = torch.tensor([0.68, 0.733])
    noise = F.normalize(torch.randn(len(senses), 96, generator=torch.Generator().manual_seed(0)))
    return senses, F.normalize(centres[senses] + noise)


@pytest.mark.parametrize("scale", [1, 5, 40])
def test_related_senses_are_one_coarse_sense_at_any_sample_size(scale):
    senses, meanings = meanings_of([20 * scale, 12 * scale, 16 * scale])
    clusters = cluster(meanings, LIKENESS, most=8)
    assert clusters.groups == [0, 0, 1]
    assert torch.equal(clusters.members.argmax(1), senses)
    assert clusters.coarse_members.sum(0).tolist() == [32 * scale, 16 * scale]


@pytest.mark.parametrize("n", [1, 4, 20, 1000])
def test_noise_is_no_sense(n):
    assert cluster(meanings_of([n])[1], LIKENESS, most=8).groups == [0]


def test_a_rare_meaning_is_kept_until_it_is_too_rare_or_there_is_no_room():
    assert cluster(meanings_of([300, 0, 12])[1], LIKENESS, most=8).groups == [0, 1]
    assert cluster(meanings_of([300, 0, 3])[1], LIKENESS, most=8).groups == [0]
    assert cluster(meanings_of([40, 40, 40])[1], LIKENESS, most=2).groups == [0, 1]


def test_identical_meanings_have_one_sense_and_finite_centres():
    meanings = F.normalize(torch.ones(30, 4))
    for clusters in cluster(meanings, LIKENESS, most=8), cluster_into(meanings, 3):
        assert clusters.groups == [0]
        assert centres_of(meanings, clusters.members, LIKENESS).weights.isfinite().all()
