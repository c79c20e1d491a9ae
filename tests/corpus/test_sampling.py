import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from polylm_torch.corpus.passages import LONGEST, SHORTEST, split_passages
from polylm_torch.corpus.sampling import count_lemmas, frequent_words, sample_passages
from polylm_torch.text.words import Finder


def found(words, text, language="en"):
    return [(word, text[start:end]) for word, start, end in Finder(words, language).find(text)]


def sampled(paragraphs, seed=0, **wanted):
    sample = sample_passages(paragraphs, Finder(wanted, "en"), wanted, seed)
    return [passage.text for passage in sample.passages]


@given(st.lists(st.sampled_from(["word ", "End. ", "x" * 200, "银行。", " ", "e.g. so "]), max_size=200).map("".join))
def test_passages_lose_nothing_and_stay_short(paragraph):
    passages = list(split_passages(paragraph))
    assert "".join("".join(passages).split()) == "".join(paragraph.split())
    assert all(len(passage) <= LONGEST + SHORTEST for passage in passages)


def test_a_word_is_found_in_any_inflection_and_nothing_else_is():
    text = "Banks deposited, hoped and stared at an embankment, a star and the bank's e-mail."
    assert found(["bank", "deposit", "hop", "star", "e-mail"], text) == [
        *(("bank", "Banks"), ("deposit", "deposited"), ("star", "star"), ("bank", "bank"), ("e-mail", "e-mail"))
    ]
    assert found(["win", "don"], "I won’t, and don't, but she won.") == [("win", "won")]
    text = "The tree has green leaves. She leaves today. He cut it with a saw. We saw it. They saved many lives."
    assert [word for word, _ in found(["leaf", "leave", "saw", "see", "life", "live"], text)] == [
        *("leaf", "leave", "saw", "see", "life")
    ]
    assert found(["grind", "rise"], "Prices rose sharply, but stayed on the ground.") == [("rise", "rose")]
    assert found(["Schloss"], "Die Schlo\u0308sser und das Schloss", "de") == [
        *(("Schloss", "Schlo\u0308sser"), ("Schloss", "Schloss"))
    ]
    assert found(["银行"], "我在银行工作", "zh") == [("银行", "银行")]


def test_one_article_does_not_crowd_out_the_rest():
    article = [f"The bank lent sum {number}." for number in range(150)]
    elsewhere = [text for number in range(30) for text in ("filler " * 800, f"By the bank of river {number}.")]
    sample = sampled(article + elsewhere, bank=25)
    assert len(sample) == 25 and sum("river" in text for text in sample) >= 24
    assert sample != sampled(article + elsewhere, seed=1, bank=25)


def test_repeated_text_counts_once_and_names_are_limited():
    assert len(sampled(["The very same bank again."] * 50, bank=20)) == 1
    names = [f"She joined Apple in {year}." for year in range(500)]
    sample = sampled(names + [f"She ate apple {number}." for number in range(120)], apple=400)
    assert (len(sample), sum("Apple" in text for text in sample)) == (160, 40)


def test_memory_does_not_grow_with_the_corpus():
    def peak(n):
        tracemalloc.start()
        sampled((f"the bank {'and so on ' * (number % 20)}{'.' * (number // 200)}" for number in range(n)), bank=20)
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    peak(10)  # which loads the lemmatiser
    assert peak(4000) < 2 * peak(400)


def test_frequent_words_are_lemmas_of_content_words():
    english = ["The otters swam with London's otter, and they swim."] * 5 + ["A rare heron."]
    assert frequent_words(count_lemmas(english, "en"), 5, 5, "en") == ["otter", "swim"]
    assert frequent_words(count_lemmas(["Die Bänke und die Bank stehen in dem Park."] * 5, "de"), 2, 5, "de") == [
        "Bank",
        "stehen",
    ]
