from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import polylm_torch
from parity.recording import read_recording, under
from polylm_torch import InputError
from polylm_torch.api.model import LoadedModel
from polylm_torch.text.streams import STREAMS
from tests.helpers import RECORDINGS, TOY, TOY_CORPUS, finish, random_checkpoint, start

SENTENCE = "The Bank was private, said the banker."
TOKENS = ["the", "bank", "was", "private", ",", "said", "the", "banker", "."]


@pytest.fixture(scope="module")
def toy():
    return polylm_torch.load(TOY)


@pytest.mark.parametrize("folder, path", [case for case in RECORDINGS if case.id in ("toy", "finished", "wiki")])
def test_the_originals_queries_and_neighbours(folder, path):
    model, recording = polylm_torch.load(folder), read_recording(path)
    queries, tokens = under(recording, "queries"), recording["vocab/tokens"]
    assert len(queries["text"]) >= 8
    for k, (text, index) in enumerate(zip(queries["text"], queries["index"], strict=True)):
        text = text.split()
        for source, name in ("prediction", "qp"), ("disambiguation", "qd"):
            p = model.disambiguate(text, index, source)
            np.testing.assert_allclose(np.pad(p, (0, len(queries[name][k]) - len(p))), queries[name][k], atol=1e-5)
        r = queries["target_reps"][k]
        assert np.linalg.norm(model.encode(text, index) - r) <= 1e-5 * np.linalg.norm(r)
        (own,) = model.substitutes(text, index, candidates=[text[index]])
        assert own.probability == pytest.approx(queries["target_token_probs"][k], abs=1e-5)
    near = under(recording, "neighbours")
    for k, senses in enumerate(model.senses_batch(list(tokens[near["query"]]))):
        for slot, sense in enumerate(senses):
            # The original's list, less the word's own senses, marks, and further senses of a word.
            expected = {}
            for token, *rest in zip(
                *(near[x][k, slot] for x in ("tokens", "sense_numbers", "similarities")), strict=True
            ):
                if token in model.word_ids and tokens[token] != sense.word:
                    expected.setdefault(tokens[token], pytest.approx(rest, abs=1e-5))
            assert len(sense.neighbours) == 9
            assert {x.word: [x.sense - 1, x.similarity] for x in sense.neighbours[: len(expected)]} == expected


def test_a_word_a_span_and_an_index_mean_the_same(toy):
    vectors = toy.encode_batch([SENTENCE, SENTENCE, TOKENS, TOKENS], ["Bank", (4, 8), 1, "bank"])
    np.testing.assert_allclose(vectors, [vectors[0]] * 4, atol=1e-6)
    assert toy.disambiguate(SENTENCE, "bank").shape == (4,)
    assert toy.disambiguate(SENTENCE, "banker").tolist() == [1]


def test_batches_answer_in_order_whatever_the_lengths(toy, monkeypatch):
    monkeypatch.setattr("polylm_torch.inference.passes.CPU_BATCH_TOKENS", 50)
    texts = [TOKENS * n for n in (1, 9, 2, 1, 3)]
    singly = [toy.encode(text, 1) for text in texts]
    np.testing.assert_allclose(toy.encode_batch(texts, [1] * 5), singly, atol=1e-5)
    assert toy.encode_batch([], []).shape == (0, 32) and toy.disambiguate_batch([], []) == toy.senses_batch([]) == []


def test_any_layer_can_be_read(toy):
    first, last = toy.encode(SENTENCE, "bank", layer=0), toy.encode(SENTENCE, "bank", layer=1)
    np.testing.assert_array_equal(last, toy.encode(SENTENCE, "bank"))
    assert not np.allclose(first, last) and not np.allclose(first, toy.encode(SENTENCE, "bank", 0, "disambiguation"))
    with pytest.raises(InputError, match="layers 0 to 1"):
        toy.encode(SENTENCE, "bank", layer=2)


def test_substitutes_are_a_distribution_over_words(toy):
    fillers = toy.substitutes("the judge liked the court because the witness argued the claim .", "court", top=1000)
    assert fillers[0].word == "court"
    assert sum(filler.probability for filler in fillers) == pytest.approx(1, abs=1e-3)
    assert not any(filler.word.startswith("<") for filler in fillers)


def test_priors_sum_to_one(toy):
    assert sum(sense.prior for sense in toy.senses("Plant")) == pytest.approx(1, abs=1e-4)


def test_text_is_read_as_the_models_stream():
    checkpoint = random_checkpoint()
    vocabulary = checkpoint.model.vocabulary
    vocabulary = replace(vocabulary, tokens=["bank", "the", "banks", "<pl>", *vocabulary.tokens[4:]])
    for stream, tokens in ("lemmas", ["the", "bank", "<PL>"]), ("plain", ["the", "banks"]):
        model = LoadedModel(checkpoint.model.network, vocabulary, STREAMS[stream]())
        np.testing.assert_array_equal(model.disambiguate("The banks", "banks"), model.disambiguate(tokens, 1))
        assert [(tag.text, tag.word) for tag in model.tag("The banks")] == [("banks", tokens[1])]


def test_many_threads_get_the_answers_of_one():
    model = polylm_torch.load(TOY)
    model.model.train()
    sentences = [line.split() for line in TOY_CORPUS.read_text().splitlines()[:200]]

    def ask(tokens):
        return np.r_[model.encode(tokens, 1, layer=0), model.encode(tokens, 1), model.disambiguate(tokens, 1)]

    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(ask, sentences))
    np.testing.assert_array_equal(np.concatenate(answers), np.concatenate([ask(tokens) for tokens in sentences]))
    assert model.model.training


HOST_PROGRAM = """
import ctypes, random, signal, sys, numpy, torch
from pathlib import Path

def settings():
    generators = random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    return generators, torch.backends.mkldnn.matmul.fp32_precision, signal.getsignal(signal.SIGINT)

before, find = settings(), ctypes.CDLL.__getitem__
ctypes.CDLL.__getitem__ = lambda library, name: sys.exit(name) if name == "mallopt" else find(library, name)
import polylm_torch
from polylm_torch.training.job import Job
from polylm_torch.training.loop import train

polylm_torch.load("wiki-mini").tag("The banks were closing.")
flags = {"embedding_size": 12, "bert_intermediate_size": 8, "max_seq_len": 16, "batch_size": 8, "dropout": 0.1}
train(Job(Path(sys.argv[1]), Path(sys.argv[2]), flags, preset="quick", steps=4))
assert settings() == before
"""


def test_library_calls_leave_the_process_as_they_found_it(tmp_path):
    status, _, err = finish(start("-c", HOST_PROGRAM, tmp_path / "run", TOY_CORPUS))
    assert status == 0, err


def test_answers_have_no_dropout_even_during_training(toy):
    toy.model.train()
    np.testing.assert_array_equal(toy.encode(SENTENCE, "bank"), toy.encode(SENTENCE, "bank"))
    assert toy.model.training


@pytest.mark.parametrize(
    "text, word, cause",
    [
        ("the zebra was private", "zebra", "'zebra' is not in the model's vocabulary"),
        (["the", "<UNK>"], 1, "not in the model's vocabulary"),
        (SENTENCE, "court", "not in the sentence"),
        (SENTENCE, "the", r"more than once.*\(0, 3\), \(27, 30\)"),
        (SENTENCE, (4, 7), "no whole word"),
        (SENTENCE, "was public", "not in the sentence"),
        (SENTENCE, 1, "a word or a .start, end."),
        (TOKENS, -1, "index below 9"),
    ],
)
def test_a_question_with_no_answer_says_why(toy, text, word, cause):
    for method in toy.disambiguate, toy.encode, toy.substitutes:
        with pytest.raises(InputError, match=cause):
            method(text, word)


def test_unknown_words_never_get_the_senses_of_unk(toy):
    for ask in (
        lambda: toy.senses("zebra"),
        lambda: toy.senses("<UNK>"),
        lambda: toy.substitutes(TOKENS, 1, candidates=["zebra"]),
    ):
        with pytest.raises(InputError, match="unknown word"):
            ask()
