import torch

from polylm_torch.induction.contexts import Contexts
from polylm_torch.induction.topical import Splitter


def test_senses_follow_what_a_passage_agrees_on_and_not_what_varies_most():
    """One direction is syntax: large, and new at each occurrence. Another is small, and constant within a passage."""
    generator = torch.Generator().manual_seed(0)
    topics = torch.arange(400) // 10 % 2

    def word():
        vectors = 0.2 * torch.randn(400, 8, generator=generator)
        vectors[:, 0] += 5 * (2 * torch.randint(2, [400], generator=generator) - 1)
        vectors[:, 1] += 2 * topics - 1
        return Contexts(vectors, 100 * torch.arange(400) + 10_000 * (torch.arange(400) // 10))

    words = [word() for _ in range(5)]
    found = Splitter(words).clusters(words[0].vectors, 2)
    senses = (words[0].vectors @ found.embedding_shifts.T + found.bias_shifts).argmax(1)
    assert max((senses == topics).float().mean(), (senses != topics).float().mean()) > 0.98
