"""Bad rows, whole texts, and making and keeping models from Python."""

import shutil

import numpy as np
import pandas
import pytest
import torch

import polylm_torch
from polylm_torch import InputError
from polylm_torch.model.losses import compute_losses
from tests.helpers import TOY, TOY_CORPUS

SIZES = {"embedding_size": 16, "bert_intermediate_size": 16, "n_attention_heads": 2, "n_prediction_layers": 1}
SIZES |= {"min_occurrences_for_vocab": 2, "min_occurrences_for_polysemy": 300}


@pytest.fixture(scope="module")
def model():
    return polylm_torch.load("wiki-mini")


@pytest.mark.parametrize("method", ["disambiguate_batch", "encode_batch", "substitutes_batch"])
def test_a_bad_row_is_named_or_skipped(model, method):
    texts = ["A rock.", float("nan"), "No such word.", "A rock.", "Rock on rock.", "The rock band."]
    frame = pandas.DataFrame({"text": texts, "word": ["rock"] * 3 + [None] + ["rock"] * 2}, index=range(9, 3, -1))
    with pytest.raises(InputError, match="row 1: the text is nan"):
        getattr(model, method)(frame.text, frame.word)
    answers = getattr(model, method)(frame.text, frame.word, errors="skip")
    assert [answer is None for answer in answers] == [False, True, True, True, True, False]
    assert str(answers[::5]) == str(list(getattr(model, method)(texts[::5], ["rock"] * 2)))


def test_the_other_batched_methods_skip_too(model):
    assert [x is None for x in model.tag_batch(["A rock.", None, ""], errors="skip")] == [False, True, False]
    assert [x is None for x in model.senses_batch(["qwxz", "rock", 3.0], errors="skip")] == [True, False, True]
    assert [x and x.words for x in model.word_vectors_batch([None, "A rock", ""], errors="skip")] == [
        None,
        ["A", "rock"],
        [],
    ]
    with pytest.raises(InputError, match="'raise' or 'skip'"):
        model.tag_batch(["A rock."], errors="ignore")


def test_each_occurrence_gets_its_answer(model):
    text = "The rock band sat on volcanic rocks."
    expected = model.disambiguate_batch([text] * 2, [(4, 8), (30, 35)])
    np.testing.assert_array_equal(model.disambiguate(text, "rock", each=True), expected)
    assert [len(x) for x in model.encode_batch([text, "A rock."], ["rock"] * 2, each=True)] == [2, 1]


@pytest.mark.parametrize("name", ["wiki-mini", "encoder"])
def test_unmasked_vectors_see_the_word_and_every_word_has_them_in_every_layer(encoder, name):
    model = polylm_torch.load(encoder if name == "encoder" else name)
    texts, words = ["He threw a rock", "He threw a party"], ["rock", "party"]
    assert np.array_equal(*model.encode_batch(texts, words))
    assert not np.allclose(*model.encode_batch(texts, words, masked=False), atol=0.01)
    words, spans, vectors = model.word_vectors("The otters swam.")
    assert (words, spans[1]) == (["The", "otters", "swam", "."], (4, 10))
    assert vectors.shape == (model.config.n_prediction_layers, 4, model.config.embedding_size)
    for layer in 0, -1:
        np.testing.assert_allclose(
            vectors[layer, 2], model.encode("The otters swam.", "swam", layer, masked=False), atol=1e-5
        )
    assert model.word_vectors("a bank " * 200).vectors.shape[1] == 400


def test_a_model_that_was_tuned_in_python_is_saved_whole(hub, encoder, monkeypatch, tmp_path):
    model = polylm_torch.load(TOY).to("cpu")
    batch = model.batch(["a steep bank", ["the", "plant"], "the bank " * 40], seed=0)
    assert batch.unmasked.shape[1] <= model.config.max_seq_len and len(batch.lengths) > 3
    assert set((batch.target_positions // batch.unmasked.shape[1]).tolist()) == set(range(len(batch.lengths)))
    before = model.disambiguate("a steep bank", "bank")
    compute_losses(model.model(batch), dl_r=1.5, ml_coeff=0.1).loss.backward()
    torch.optim.SGD(model.model.parameters(), lr=0.1).step()
    after = model.disambiguate("a steep bank", "bank")
    model.save(tmp_path / "tuned")
    assert not np.array_equal(before, after)
    np.testing.assert_array_equal(polylm_torch.load(tmp_path / "tuned").disambiguate("a steep bank", "bank"), after)
    with pytest.raises(InputError, match="not empty"):
        model.save(tmp_path / "tuned")

    hub.served = shutil.copytree(tmp_path / "tuned", tmp_path / "served")
    for _ in range(2):
        np.testing.assert_array_equal(polylm_torch.load("hf://team/tiny").disambiguate("a steep bank", "bank"), after)
    assert hub.downloads.count("model.safetensors") == 1


def test_prepare_train_and_induce_are_functions(tmp_path):
    texts = TOY_CORPUS.read_text().splitlines()[:600]
    corpus = polylm_torch.prepare(texts, tmp_path / "text", token_stream="plain", language="en")
    assert corpus.read_text().splitlines() == texts
    model = polylm_torch.train(tmp_path / "run", corpus_path=corpus, steps=2, **SIZES)
    assert (model.training.global_step, model.config.embedding_size, model.n_senses("bank")) == (2, 16, 1)
    polylm_torch.induce(model, [corpus], ["bank"], language="en").save(tmp_path / "induced")
    assert "bank" in polylm_torch.load(tmp_path / "induced").vocabulary.substitutes
    assert polylm_torch.train(str(tmp_path / "more"), init_from=TOY, text=str(corpus), language="en", steps=1).tag(
        "a bank"
    )


@pytest.mark.parametrize(
    "flags, cause",
    [
        ({"step": 2}, "did you mean 'steps'"),
        ({"steps": "many"}, "steps='many'"),
        ({"steps": 0}, "1 or more"),
        ({"preset": "fast"}, "fast"),
        ({"text": "a.txt"}, "either"),
    ],
)
def test_train_names_a_wrong_option(tmp_path, flags, cause):
    with pytest.raises(InputError, match=cause):
        polylm_torch.train(tmp_path / "run", corpus_path=TOY_CORPUS, **flags)


@pytest.mark.parametrize("text", ["my corpus", ["a.txt", "my corpus.txt"], ["data/old"]])
def test_a_mistyped_path_is_never_taken_for_text(tmp_path, text):
    with pytest.raises(InputError, match="is not a file or a folder"):
        polylm_torch.prepare(text, tmp_path / "out")
