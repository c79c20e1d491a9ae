import pytest

import polylm_torch
from parity.options import CheckOptions
from parity.run import run_check
from tests.helpers import ROOT, SHARED, needs_shared, needs_tensorflow


def test_it_fits_its_size_limit():
    assert sum(path.stat().st_size for path in (ROOT / "checkpoints/wiki-mini").iterdir()) <= 17_000_000


def test_an_inflected_word_gets_its_lemmas_senses():
    model = polylm_torch.load("wiki-mini")
    stones = model.disambiguate("The cliffs are made of volcanic rocks.", "rocks")
    assert stones.argmax() != model.disambiguate("The band played rock and jazz.", "rock").argmax()


@needs_tensorflow
@pytest.mark.slow
def test_it_passes_the_parity_check_in_tensorflows_format():
    report = run_check(CheckOptions("wiki-mini", towers=1))
    assert report.passed, report.text()


@needs_shared
@pytest.mark.slow
def test_it_scores_what_the_docs_say(polylm):
    row = next(
        line
        for line in polylm("wsi", "wiki-mini", SHARED / "data/SemEval-2013", "--granularity=fine").out.splitlines()
        if line.startswith("model")
    )
    assert [float(figure) for figure in row.split()[1:]] == pytest.approx([57.4, 12.3, 26.6], abs=0.11)


def test_words_that_share_passes_get_nearly_the_tags_that_they_get_alone():
    model = polylm_torch.load("wiki-mini")
    text = "The band played rock music in a small club near the river, and the crowd left late at night. " * 9
    shared, alone = model.tag(text, separately=False), model.tag(text)
    exact = model.disambiguate_batch([text] * len(alone), [(tag.start, tag.end) for tag in alone])
    assert [tag.probabilities for tag in alone] == [pytest.approx(p, abs=1e-5) for p in exact]
    assert sum(a.sense == b.sense for a, b in zip(shared, alone, strict=True)) / len(alone) > 0.7
    among_others = model.tag_batch(["A rock band.", text, text], separately=False)[2]
    assert [tag.probabilities for tag in among_others] == [pytest.approx(x.probabilities, abs=1e-5) for x in shared]
