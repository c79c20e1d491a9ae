import tracemalloc
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from polylm_torch.corpus.documents import Reader
from polylm_torch.corpus.edits import EditedText
from polylm_torch.corpus.paragraphs import LONGEST_PASSAGE, WHOLE_PASSAGE, Paragraph
from polylm_torch.induction.examples import sample_passages
from polylm_torch.occurrences.entries import Entry
from polylm_torch.occurrences.frequent import count_lemmas, frequent_words
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.sampling import Sampler, luck_of
from tests.helpers import plain_model


def paragraphs(texts):
    position = 0
    for text in texts:
        yield Paragraph(EditedText(text), position=position)
        position += len(text)


def sampled(texts, seed=0, **sizes):
    sizes = {Entry(word): size for word, size in sizes.items()}
    occurrences = Lexicon(sizes, plain_model()).find_all(paragraphs(texts))
    return [passage[0].paragraph.text for passage in sample_passages(occurrences, sizes, seed)]


def test_the_sampler_is_uniform_and_keeps_the_order_and_each_keys_size():
    kept = Counter()
    for seed in range(400):
        sampler = Sampler()
        for item in range(20):
            sampler.offer(item % 2, 2 + 3 * (item % 2), luck_of(seed, item), item)
        items = sampler.items()
        assert items == sorted(items) and Counter(item % 2 for item in items) == {0: 2, 1: 5}
        kept.update(items)
    assert all(abs(n / 400 - (0.5 if item % 2 else 0.2)) < 0.08 for item, n in kept.items())


@given(
    st.lists(
        st.sampled_from(["word ", "End. ", "x" * 30 + " ", "and so on " * 9, "银行。", "e.g. so "]), max_size=150
    ).map("".join)
)
def test_a_passage_stays_short_and_its_context_alone_gives_it_again(text):
    paragraph = Paragraph(EditedText(text.strip()))
    for start in (offset for offset, letter in enumerate(text) if letter in "wE银"):
        first, last = paragraph.passage_at(start, start + 2)
        assert first <= start and start + 2 <= last <= first + LONGEST_PASSAGE
        left, right = paragraph.context_at(start, start + 2)
        context, span = paragraph.part(left, right), (start - left, start + 2 - left)
        assert left <= first and last <= right and context.context_at(*span) == (0, right - left)
        assert context.passage_at(*span) == (first - left, last - left) or right - left <= WHOLE_PASSAGE


def test_a_word_has_context_on_both_sides_in_text_with_no_sentences():
    paragraph = Paragraph(EditedText("word " * 999 + "word"))
    for start in range(200, 4800, 5):
        first, last = paragraph.passage_at(start, start + 4)
        assert min(start - first, last - start) > 130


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
    def frequent(texts, language):
        return frequent_words(count_lemmas(Reader([], texts=texts).paragraphs(), language), 2, 5, language)

    english = ["The otters swam with London's otter, and they swim."] * 5 + ["A rare heron."]
    assert frequent(english, "en") == ["otter", "swim"]
    assert frequent(["The defence of the neighborhood."] * 5, "en") == ["defence", "neighborhood"]
    assert frequent(["Die Bänke und die Bank stehen in dem Park."] * 5, "de") == ["Bank", "stehen"]


def test_frequent_words_leave_out_function_words_that_pass_for_adjectives():
    assert frequent_words(Counter({"most": 9, "such": 8, "other": 7, "river": 6}), 2, 5, "en") == ["river"]
