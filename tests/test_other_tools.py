"""A model in spaCy's pipelines, in `datasets`, and in a notebook."""

import shutil
from collections import Counter

import pytest

import polylm_torch
from tests.helpers import TOY, TOY_CORPUS, finish, start

TEXTS = ["The otter saw the steep bank.", "", "A cashier  left\nthe bank, and the court.", "Nothing here."]


def senses(doc):
    return [(token.idx, token._.sense, token._.sense_number) for token in doc if token._.sense]


def pipeline(model=TOY, **config):
    nlp = pytest.importorskip("spacy").blank("en")
    nlp.add_pipe("polylm", config={"model": str(model), **config})
    return nlp


def test_the_component_gives_the_tags_of_the_model_in_one_pass_for_a_batch(monkeypatch):
    from polylm_torch.inference import passes

    tags = polylm_torch.load(TOY).tag_batch(TEXTS)
    expected = [[(tag.start, f"{tag.word}#{tag.sense}", tag.sense) for tag in of_text] for of_text in tags]
    nlp = pipeline()
    assert [senses(nlp(text)) for text in TEXTS] == expected and len(expected[2]) == 4
    assert nlp(TEXTS[0])[5]._.sense_probabilities == pytest.approx(tags[0][-1].probabilities, abs=1e-5)

    calls = Counter()
    read = passes._read_batch
    monkeypatch.setattr(passes, "_read_batch", lambda *arguments: calls.update("n") or read(*arguments))
    assert list(map(senses, nlp.pipe(TEXTS))) == expected and calls["n"] == 1


def test_the_tokens_are_the_pipelines_own():
    from spacy.tokens import Doc

    nlp = pipeline(words=["bank"])
    doc = nlp(Doc(nlp.vocab, ["The", "steep", "bank.", "A", "bank-note", "court"]))
    assert [token.text for token in doc if token._.sense] == ["bank."]


def test_a_pipeline_is_saved_with_its_model_and_its_names(tmp_path):
    spacy = pytest.importorskip("spacy")
    polylm_torch.teach(TOY, names={f"bank#{n}": f"kind {n}" for n in range(1, 5)}, out=tmp_path / "taught")
    nlp = pipeline(tmp_path / "taught")
    expected = senses(nlp(TEXTS[0]))
    nlp.to_disk(tmp_path / "pipeline")
    shutil.rmtree(tmp_path / "taught")
    spacy.load(tmp_path / "pipeline").to_disk(tmp_path / "pipeline")
    assert senses(spacy.load(tmp_path / "pipeline")(TEXTS[0])) == expected and expected[-1][1].startswith("kind ")

    pipeline("wiki-bert").to_disk(tmp_path / "pipeline")
    assert not (tmp_path / "pipeline/polylm").exists()


IN_PROCESSES = f"""
import sys, spacy
nlp = spacy.blank("en")
nlp.add_pipe("polylm", config={{"model": {str(TOY)!r}}})
texts = {TEXTS!r} * 3
senses = lambda docs: [[token._.sense for token in doc] for doc in docs]
cold = senses(nlp.pipe(texts, n_process=2, batch_size=2))
assert cold == senses(nlp.pipe(texts)) == senses(nlp.pipe(texts, n_process=2, batch_size=2)) and any(cold[0])

import datasets, polylm_torch
model = polylm_torch.load({str(TOY)!r})
rows = datasets.Dataset.from_dict({{"text": texts[::2]}})
label = lambda batch: {{"sense": [int(p.argmax()) + 1 for p in model.disambiguate_batch(batch["text"], "bank")]}}
assert list(rows.map(label, batched=True, num_proc=2)["sense"]) == label(rows[:])["sense"]
"""


def test_spacy_finds_it_by_its_entry_point_and_several_processes_agree_with_one():
    pytest.importorskip("spacy")
    pytest.importorskip("datasets")
    status, _, err = finish(start("-c", IN_PROCESSES))
    assert status == 0, err


def test_results_show_as_tables_in_which_text_stays_text():
    model = polylm_torch.teach(TOY, names={"bank#1": "<b>river"})
    assert "&lt;b&gt;river" in model._repr_html_() and model._repr_html_() == model.senses("bank")._repr_html_()
    assert ">court#" in model.tag(TEXTS[2])._repr_html_()
    found = model.find(["A <script> steep bank."], like="The steep [bank].", min_score=-1)
    assert "A &lt;script&gt; steep <b>bank</b>." in found._repr_html_()
    assert " more</p>" in model.find(TOY_CORPUS, like="The steep [bank].", min_score=-1)._repr_html_()
