import lzma
from dataclasses import replace

import numpy as np
import pytest

from parity.corpus_fit import measure_fit
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.corpus.store import open_corpus
from tests.helpers import ROOT, SHARED, TOY, TOY_CORPUS, changed, needs_shared, untrained

OTHER_TEXT = "".join(path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("docs/*.md")))


@pytest.fixture
def fit(tmp_path):
    def measure(checkpoint, text, reorder=lambda words: words):
        tokens = np.array(checkpoint.model.vocabulary.tokens, object)
        is_word = ~np.isin(tokens, checkpoint.model.vocabulary.spelling.special_tokens)
        tokens[is_word] = reorder(tokens[is_word])
        vocabulary = replace(checkpoint.model.vocabulary, tokens=tokens.tolist())
        (tmp_path / "text").write_text(text, encoding="utf-8")
        checkpoint = changed(checkpoint, vocabulary=vocabulary)
        return measure_fit(checkpoint, open_corpus(tmp_path / "text", checkpoint.model, tmp_path / "ids"), 0)

    return measure


def shuffled(words):
    return np.r_[np.random.default_rng(0).permutation(words[:1200]), words[1200:]]


def alphabetic_shuffled(words):
    places = [index for index, word in enumerate(words) if word.isalpha()][:800]
    words[places] = np.random.default_rng(0).permutation(words[places])
    return words


def moved_by_one(words):
    return np.roll(words, 1)


def test_a_trained_model_tells_its_vocabulary_from_others(fit):
    toy, text = read_checkpoint(TOY), TOY_CORPUS.read_text()
    assert fit(toy, text).predicts_well
    assert "commonest words are rare" in fit(toy, text, shuffled).objection
    assert "context gains" in fit(toy, text, moved_by_one).objection


def test_an_untrained_model_passes_with_its_own_vocabulary_alone(fit):
    fresh = untrained(read_checkpoint(TOY))
    right = fit(fresh, TOY_CORPUS.read_text())
    assert right.lm_loss > right.unigram_loss and not right.objection and not right.predicts_well
    assert fit(fresh, TOY_CORPUS.read_text(), shuffled).objection


def test_text_of_another_kind_and_too_little_text_are_no_evidence(fit):
    other = fit(read_checkpoint(TOY), OTHER_TEXT)
    assert other.known_words > 500 and other.lm_loss > other.unigram_loss and not other.objection
    assert not fit(read_checkpoint(TOY), "the judge liked the court .\n", shuffled).objection


@pytest.mark.slow
def test_punctuation_does_not_vouch_for_the_words(fit):
    mini = read_checkpoint("wiki-mini")
    text = "\n".join(" ".join(mini.model.stream.tokens(line)) for line in OTHER_TEXT.splitlines())
    assert fit(mini, text).predicts_well
    assert fit(mini, text, alphabetic_shuffled).objection


@needs_shared
@pytest.mark.slow
def test_on_real_text(fit):
    wiki = read_checkpoint(SHARED / "original/wiki")
    text = lzma.decompress((SHARED / "data/corpora/wikitext-2/valid.txt.xz").read_bytes()).decode()
    assert fit(wiki, text, shuffled).objection and fit(wiki, text, moved_by_one).objection
    other_text = lzma.decompress((SHARED / "data/corpora/wikitext-2/test.txt.xz").read_bytes()).decode()
    assert fit(wiki, other_text, alphabetic_shuffled).objection
    assert not fit(wiki, other_text).predicts_well  # it has learned little but punctuation
    assert not any(fit(wiki, right).objection for right in (text, OTHER_TEXT, TOY_CORPUS.read_text()))
