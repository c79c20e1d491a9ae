import pytest

from polylm_torch.inference.windows import window
from polylm_torch.text.lemmatiser import lemmatise
from polylm_torch.text.streams import recognise
from polylm_torch.text.streams.base import Word, flatten
from polylm_torch.text.streams.lemmas import LemmaStream, repair_focus
from polylm_torch.text.streams.plain import PlainStream


@pytest.mark.parametrize(
    "word, pos, lemma",
    [
        *[("churches", "noun", "church"), ("mice", "noun", "mouse"), ("ran", "verb", "run"), ("better", "adj", "good")],
        # Oddities that the published models were trained with.
        *[("hoped", "verb", "hop"), ("rated", "verb", "rat"), ("uses", "noun", "us"), ("men", "noun", "men")],
        *[("saw", "verb", "saw"), ("felt", "verb", "felt"), ("lay", "verb", "lay")],
        ("buildings", "verb", "build"),  # the rules, applied twice
        ("xyzzies", "noun", "xyzzies"),
    ],
)
def test_lemmas(word, pos, lemma):
    assert lemmatise(word, pos) == lemma


def test_inflections_become_tokens_of_their_own():
    words = ["The", "banks", "were", "closing", "in", "the", "1990s"]
    assert flatten(LemmaStream().analyse(words)) == (
        ["the", "bank", "<PL>", "be", "<PAST>", "close", "<GER>", "in", "the", "1990s"],
        [0, 1, 3, 5, 7, 8, 9],
    )
    assert flatten(PlainStream().analyse(words))[0] == ["the", "banks", "were", "closing", "in", "the", "1990s"]


@pytest.mark.parametrize(
    "word, lemma, pos, fixed, published",
    [
        (Word("adding"), "add", "verb", "add <GER>", "add <GER>"),
        (Word("books"), "book", "verb", "book <3RD>", "book <3RD>"),
        (Word("lay", ("<PAST>",)), "lie", "verb", "lie <PAST>", "lie <PAST> <PAST>"),
        (Word("children"), "child", "noun", "child <PL>", "child <PART>"),
        (Word("later"), "late", "adj", "late <COMP>", "late <PART>"),
        (Word("strongest"), "strong", "adj", "strong <SUP>", "strong <PART>"),
        (Word("figger"), "figure", "verb", "figger", "figger"),
    ],
)
def test_focus_repair(word, lemma, pos, fixed, published):
    assert flatten([repair_focus(word, lemma, pos)])[0] == fixed.split()
    assert flatten([repair_focus(word, lemma, pos, as_published=True)])[0] == published.split()


@pytest.mark.parametrize(
    "n_tokens, focus, kept", [(500, 200, (137, 263)), (500, 3, (0, 126)), (500, 499, (374, 500)), (20, 7, (0, 20))]
)
def test_the_window_keeps_63_left_and_62_right_and_shares_what_is_spare(n_tokens, focus, kept):
    assert window(n_tokens, focus, 128) == slice(*kept)


def test_a_stray_tag_from_html_does_not_make_text_lemmatised():
    assert recognise({"word": 9000, "<pl>": 1000}) == LemmaStream()
    assert recognise({"word": 100_000, "<sup>": 20}) == PlainStream()
