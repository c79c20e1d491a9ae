"""Senses that come from contexts: the quick recipe, and words that gain senses in a trained model."""

from collections import Counter, defaultdict

import pytest
import torch

import polylm_torch
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.checkpoint.validation import check_moments
from polylm_torch.training.growth import grow
from polylm_torch.training.job import Job
from tests.helpers import FINISHED, TINY, TOY, TOY_CORPUS, assert_same_state

# Words of the toy grammar that belong to one of each ambiguous word's two topics.
TOPICS = {
    "bank": ("banker cashier money cash savings", "otter heron boatman fisherman swimmer"),
    "rock": ("guitarist drummer song guitar melody", "geologist miner boulder climber fossil"),
    "bat": ("catcher pitcher umpire wicket glove", "moth cave insect spider echo"),
    "plant": ("mechanic welder reactor turbine boiler", "florist gardener herb flower seed"),
    "court": ("judge witness jury verdict lawyer", "referee rookie rally net trainer"),
    "mouse": ("typist keyboard laptop cursor programmer", "kitten cheese rat trap weasel"),
}
SIZES = [
    *("--embedding_size=48", "--bert_intermediate_size=96", "--n_attention_heads=3", "--max_seq_len=24"),
    *("--n_disambiguation_layers=1", "--n_prediction_layers=2", "--max_senses_per_word=4", "--batch_size=32"),
]


def purity(folder):
    """The share of the ambiguous words' occurrences that the commonest topic of their sense accounts for."""
    sentences = [sentence.split() for sentence in TOY_CORPUS.read_text().replace(" . ", " .\n").splitlines()[:2000]]
    cases = [
        (tokens, tokens.index(word), word, topic)
        for tokens in sentences
        for word in TOPICS.keys() & tokens
        for topic, cues in enumerate(TOPICS[word])
        if set(cues.split()) & set(tokens)
    ]
    texts, indices, words, topics = zip(*cases, strict=True)
    by_sense = defaultdict(Counter)
    for p, word, topic in zip(polylm_torch.load(folder).disambiguate_batch(texts, indices), words, topics, strict=True):
        by_sense[word, p.argmax()][topic] += 1
    assert len(cases) > 500
    return sum(max(counts.values()) for counts in by_sense.values()) / len(cases)


@pytest.mark.slow
def test_the_quick_recipe_separates_topics_where_the_papers_does_not(train, polylm, tmp_path):
    result = train("quick", "--preset=quick", *SIZES, "--steps=1800")
    assert result.status == 0 and "collapsed" not in result.err, result.err
    assert purity(tmp_path / "quick") > 0.9
    assert purity(FINISHED) < 0.65  # the authors' program, with the paper's recipe, on the same corpus
    assert polylm("export", tmp_path / "quick", "--format=tf", tmp_path / "tf").status == 0
    assert_same_state(tmp_path / "tf", tmp_path / "quick")


@pytest.mark.parametrize("stop_at", [30, 97, 98])
@pytest.mark.slow
def test_a_quick_run_resumes_exactly_on_either_side_of_the_split(train, tmp_path, stop_at):
    flags = "--preset=quick", *TINY, "--steps=100", "--save_every=1", "--keep=0"
    train("straight", *flags)
    (tmp_path / "resumed").mkdir()
    (tmp_path / f"straight/step-{stop_at}").rename(tmp_path / f"resumed/step-{stop_at}")
    assert "resuming" in train("resumed", *flags).err
    assert_same_state(tmp_path / "resumed", tmp_path / "straight")


@pytest.fixture
def grown(tmp_path):
    """The toy corpus with `otter` renamed, and `judge` standing also for `typist`."""
    (tmp_path / "text").write_text(TOY_CORPUS.read_text().replace("otter", "beaver").replace("typist", "judge"))
    (tmp_path / "senses").write_text("judge 2\nbank 4\nbeaver 2\notter 2\n")
    asked = Job(tmp_path / "run", tmp_path / "text", n_senses_file=tmp_path / "senses", extend_vocab=True)
    return grow(read_checkpoint(TOY), asked, torch.device("cpu"))


def test_growing_leaves_every_weight_and_moment_where_it_was(grown, tmp_path):
    old = read_checkpoint(TOY)
    assert grown.model.vocabulary.tokens == [*old.model.vocabulary.tokens, "beaver"]
    assert grown.model.vocabulary.n_sense_rows == old.model.vocabulary.n_sense_rows + 4
    check_moments(grown.training.adam, grown.model, tmp_path)
    before, after = old.model.network.sense_rows, grown.model.network.sense_rows[: len(old.model.vocabulary)]
    used = before > 0
    for was, now in (
        (old.model.weights, grown.model.weights),
        (old.training.adam.m, grown.training.adam.m),
        (old.training.adam.v, grown.training.adam.v),
    ):
        assert torch.equal(was["embeddings"][before[used]], now["embeddings"][after[used]])
        assert torch.equal(was["biases"][before[used] - 1], now["biases"][after[used] - 1])
        assert torch.equal(was["sense_weights"][used], now["sense_weights"][: len(used)][used])
        assert all(torch.equal(was[key], now[key]) for key in was if "bert" in key)
    torch.testing.assert_close(
        grown.model.weights["mean_qp"].sum(1), torch.ones(len(grown.model.vocabulary)), atol=1e-4, rtol=0
    )


def test_a_new_sense_comes_from_the_new_contexts(grown):
    model = polylm_torch.LoadedModel(grown.model.network, grown.model.vocabulary, grown.model.stream)
    in_court = model.disambiguate("the judge ruled the verdict near the federal court .", "judge")
    at_a_desk = model.disambiguate("the judge clicked the file near the wireless mouse .", "judge")
    assert {in_court.argmax(), at_a_desk.argmax()} == {0, 1}


def test_a_grown_model_trains_resumes_and_goes_back_to_tensorflow(grown, train, polylm, tmp_path):
    flags = (
        "--init_from",
        TOY,
        "--corpus_path",
        tmp_path / "text",
        "--n_senses_file",
        tmp_path / "senses",
        "--extend_vocab",
    )
    assert train("run", *flags, "--steps=2").status == train("run", *flags, "--steps=3").status == 0
    polylm("export", tmp_path / "run", "--format=tf", tmp_path / "tf")
    back = read_checkpoint(tmp_path / "tf").model.vocabulary
    assert (back.tokens, back.n_senses) == (grown.model.vocabulary.tokens, grown.model.vocabulary.n_senses)


def test_senses_cannot_be_taken_away(train, tmp_path):
    (tmp_path / "senses").write_text("bank 2\n")
    assert train("run", "--init_from", TOY, "--n_senses_file", tmp_path / "senses", "--steps=1").refused(
        "only be added"
    )


def test_the_split_undoes_the_first_stages_tilt_towards_rare_words(train, tmp_path):
    """A model that has learned nothing else must predict words as often as the corpus has them."""
    train("run", "--preset=quick", *TINY, "--steps=2")
    model = polylm_torch.load(tmp_path / "run")
    biases, vocabulary = model.model.biases.detach(), model.vocabulary
    common, rare = vocabulary.id("."), vocabulary.id("otter")
    odds = biases[model.model.sense_rows[common, 0] - 1] - biases[model.model.sense_rows[rare, 0] - 1]
    assert odds.exp() == pytest.approx(vocabulary.counts[common] / vocabulary.counts[rare], rel=0.05)


def test_induce_finds_the_topics_that_a_collapsed_model_with_few_words_has_lost(tmp_path):
    polylm_torch.induce(polylm_torch.load(FINISHED), TOY_CORPUS, list(TOPICS)).save(tmp_path / "induced")
    assert purity(tmp_path / "induced") > 0.9
