import json

import pytest
import torch

from polylm_torch.checkpoint.folder import write_folder
from polylm_torch.checkpoint.source import read_checkpoint
from tests.helpers import FINISHED, TOY


@pytest.fixture
def compared(polylm, tmp_path):
    def run(*models):
        assert polylm("compare", *models, "--json", tmp_path / "compare.json").status == 0
        return json.loads((tmp_path / "compare.json").read_text())

    return run


def test_rotating_the_space_and_renumbering_senses_changes_nothing_but_moving_a_word_does(compared, tmp_path):
    toy = read_checkpoint(TOY)
    rows, bank, judge = toy.model.network.sense_rows, toy.model.vocabulary.id("bank"), toy.model.vocabulary.id("judge")
    torch.manual_seed(0)
    embeddings = toy.model.weights["embeddings"]
    embeddings.copy_(embeddings @ torch.linalg.qr(torch.randn(32, 32)).Q)
    embeddings[rows[bank]] = embeddings[rows[bank].flip(0)]
    toy.model.weights["mean_qp"][bank] = toy.model.weights["mean_qp"][bank].flip(0)
    write_folder(toy, tmp_path / "same")
    assert compared(TOY, tmp_path / "same")["overlap"] == 1
    embeddings[rows[judge, 0]] *= -1
    write_folder(toy, tmp_path / "moved")
    figures = compared(TOY, tmp_path / "moved")
    assert (figures["moved_most"][0], figures["words"]["judge"]) == ("judge", 0)


def test_several_models_are_averaged_over_pairs_and_shown_by_band(compared, polylm):
    two, three = compared(TOY, FINISHED), compared(TOY, FINISHED, TOY)
    assert three["overlap"] == pytest.approx((2 * two["overlap"] + 1) / 3) and two["overlap"] < 0.9
    assert list(two["bands"]) == ["1-100", "101-299"]
    assert polylm("compare", TOY).refused("two models")


def test_a_word_that_moved_is_shown_by_the_neighbours_that_differ(polylm):
    *_, line = polylm("compare", TOY, FINISHED, "--moved=200").out.splitlines()
    first, second = line.partition("%")[2].split("|")
    assert first.split() and not set(first.split()) & set(second.split())
