import doctest
import json

import numpy as np
import pytest

import polylm_torch
from tests.helpers import ROOT

FOLDER = ROOT / "checkpoints/wiki-bert"


@pytest.fixture(scope="module")
def model():
    try:
        return polylm_torch.load("wiki-bert")
    except polylm_torch.InputError as error:
        if "cannot download" not in str(error):
            raise
        pytest.skip("needs to download BERT")


def test_it_is_small_and_has_senses_for_thousands_of_words():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) <= 25_000_000
    assert sum(n > 1 for n in json.loads((FOLDER / "vocab.json").read_bytes())["n_senses"]) >= 3000


def test_the_readme_shows_its_real_output_and_a_sense_is_told_by_its_substitutes(model):
    failed, tried = doctest.testfile(str(ROOT / "README.md"), module_relative=False, encoding="utf-8")
    assert not failed and tried >= 4

    def substitutes(text):
        return model.senses("bank")[model.disambiguate(text, "bank").argmax()].substitutes

    assert "account" in substitutes("I deposited my paycheck at the bank.")
    assert "shore" in substitutes("Willows grew along the banks.")


def test_no_occurrence_of_a_word_is_lost_because_its_first_piece_is_hard_to_predict(model):
    texts = ["He sat in silent contemplation of the sea.", "Her contemplation was cut short.", *["A steep bank."] * 20]
    usage = model.usage({"a": texts, "b": texts}, ["contemplation", "bank"], induce=False)
    assert usage.words["contemplation"].change is not None


def test_its_substitutes_are_berts(model):
    best = model.substitutes("The band played rock and jazz.", "rock")[0]
    assert (best.word, round(best.probability, 2)) == ("blues", 0.44)


def test_the_sentence_decides_which_word_a_form_is(model):
    words = {
        tag.text: tag.word for tag in model.tag("He left the room. The tree has green leaves.", granularity="fine")
    }
    assert (words["left"], words["leaves"]) == ("leave", "leaf")
    np.testing.assert_array_equal(*model.disambiguate_batch(["The tree has green leaves."] * 2, ["leaves", "leaf"]))


def test_a_sense_does_not_depend_on_how_many_other_vectors_rest(model):
    """BERT rests its attention on the first word of such a fragment, and predicts a full stop there."""
    line = "engagements on the part of the Republic. With such dispositions on"
    others = [f"They spoke of the power of the nation in {year}." for year in range(1800, 1810)]
    expected = model.disambiguate(line, "engagement")
    for words in ["engagement"], ["engagement", "power"]:
        row = model.usage([line, *others], words)[0]
        assert (row["sense"], row["probability"]) == (expected.argmax() + 1, pytest.approx(expected.max(), abs=1e-4))


def test_an_emoji_or_old_type_hides_no_word(model):
    for odd, plain, word in [
        (
            "We sat by the river bank😍 all day",
            "We sat by the river bank 😍 all day",
            "bank",
        ),
        ("The horſe drank from the ſpring.", "The horse drank from the spring.", "spring"),
        ("A steep 𝐛𝐚𝐧𝐤 of the ｒｉｖｅｒ", "A steep bank of the river", "bank"),
    ]:
        expected = model.disambiguate(plain, word)
        assert model.disambiguate(odd, word) == pytest.approx(expected, abs=1e-5)
        assert model.tag(odd, words=[word])[0].probabilities == pytest.approx(expected, abs=1e-5)


def test_a_lemma_counts_the_forms_that_have_senses_of_their_own(model):
    texts = ["She is writing a letter.", "This means that we won.", "Sales rose.", "States may raise their taxes."]
    rows = model.usage(texts, ["write", "mean", "sale", "state"])
    assert [row["form"] for row in rows] == ["writing", "means", "Sales", "States"]
