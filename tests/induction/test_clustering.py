import pytest
import torch
import torch.nn.functional as F

from polylm_torch.induction import inflection
from polylm_torch.induction.clustering import cluster, linear_rule


def occurrences(sizes, generator):
    """Each sense has its own direction and its own 30 substitutes, of which an occurrence shows some."""
    senses = torch.repeat_interleave(torch.tensor(sizes))
    vectors = 3 + torch.randn(len(senses), 16, generator=generator) + 6 * F.one_hot(senses, 16)
    owned = torch.arange(30 * len(sizes)) // 30 == senses[:, None]
    return senses, vectors, F.normalize(torch.rand(owned.shape, generator=generator) ** 3 * owned)


@pytest.mark.parametrize("sizes", [[300], [260, 40], [150, 100, 40, 10]])
def test_the_number_of_senses_follows_the_substitutes(sizes):
    senses, vectors, bags = occurrences(sizes, torch.Generator().manual_seed(0))
    members = cluster(vectors, bags, most=8)
    assert torch.equal(members.argmax(1), senses)
    rule = linear_rule(vectors, members)
    assert ((vectors @ rule.embedding_shifts.T + rule.bias_shifts).argmax(1) == senses).float().mean() > 0.99
    torch.testing.assert_close(rule.shares @ rule.embedding_shifts, torch.zeros(16), atol=1e-5, rtol=0)


def test_tiny_clusters_and_those_past_the_limit_are_absorbed():
    _, vectors, bags = occurrences([150, 100, 47, 3], torch.Generator().manual_seed(0))
    assert [cluster(vectors, bags, most).shape[1] for most in (8, 2, 1)] == [3, 2, 1]


def test_identical_occurrences_have_one_sense_and_a_finite_rule():
    assert cluster(torch.ones(30, 4), F.normalize(torch.ones(30, 5)), 8).shape == (30, 1)
    members = F.one_hot(torch.arange(30) % 2).float()
    assert linear_rule(members, members).embedding_shifts.isfinite().all()


def test_the_direction_of_an_inflection_is_found_and_removed():
    forms = ["bank"] * 10 + ["banks"] * 10 + ["banked"]
    vectors = torch.tensor([[1.0, 5 * (form == "banks"), index % 2] for index, form in enumerate(forms)])
    directions = inflection.main_directions(inflection.form_differences(vectors, forms))
    torch.testing.assert_close(inflection.without(directions, vectors), vectors * torch.tensor([1, 0, 1]))
    assert inflection.main_directions(torch.zeros(0, 3)).shape == (0, 3)
