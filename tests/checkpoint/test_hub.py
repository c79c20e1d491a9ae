"""Models that are named hf://..., against a Hub on the loopback interface."""

import json
import shutil

import numpy as np
import pytest

import polylm_torch
from tests.checkpoint.test_pretrained import with_setting, without
from tests.helpers import TOY_CORPUS, edit


@pytest.fixture
def served(hub, tmp_path):
    """The model's files, which a test may change."""
    hub.served = shutil.copytree(hub.served, tmp_path / "served")
    return hub.served


def test_a_name_is_downloaded_once_and_then_works_offline(polylm, hub):
    assert polylm("info", "hf://team/tiny").status == 0
    assert sorted(hub.downloads) == ["config.json", "model.safetensors", "tokenizer.json"]
    hub.requests.clear()
    assert polylm("info", "hf://team/tiny").status == 0
    assert polylm("info", f"hf://team/tiny@{hub.revision}").status == 0
    assert not hub.requests


def test_wrong_names_get_advice(polylm, hub):
    assert polylm("info", "team/tiny").refused("does not exist", "hf://team/tiny")
    assert polylm("info", "hf://../../etc").refused("hf://org/name")
    assert not hub.requests
    assert polylm("info", "hf://team/absent").refused("cannot download hf://team/absent", "no such model")


def test_a_hub_that_never_answers_is_given_up_on(polylm, hub, monkeypatch):
    monkeypatch.setattr("polylm_torch.checkpoint.pretrained.hub._PATIENCE_SECONDS", 0.2)
    hub.may_answer.clear()
    assert polylm("info", "hf://team/tiny").refused("did not answer")


def test_a_gated_model_needs_a_login(polylm, hub):
    hub.is_gated = True
    assert polylm("info", "hf://team/tiny").refused("gated", "hf auth login")


def test_the_hubs_conversion_of_a_pickle_is_named_and_opens(polylm, hub, served, encoder):
    (served / "model.safetensors").rename(served / "pytorch_model.bin")
    assert polylm("info", "hf://team/tiny").refused("AutoModelForMaskedLM", "AutoTokenizer")
    hub.conversion = encoder
    assert polylm("info", "hf://team/tiny").refused("hf://team/tiny@refs/pr/7")
    assert polylm("info", "hf://team/tiny@refs/pr/7").status == 0
    assert "pytorch_model.bin" not in hub.downloads


def as_a_classifier(folder):
    without("cls.")(folder)
    with_setting(architectures=["BertForTokenClassification"])(folder)


@pytest.mark.parametrize(
    "change, cause",
    [
        (with_setting(intermediate_size=32), "3 times the width"),
        (with_setting(tie_word_embeddings=False), "output table"),
        (with_setting(tokenizer_class="BertJapaneseTokenizer"), "MeCab"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer.json"),
        (as_a_classifier, "without its masked-LM head"),
    ],
)
def test_a_model_is_refused_before_its_weights_are_fetched(polylm, hub, served, change, cause):
    change(served)
    assert polylm("info", "hf://team/tiny").refused(cause)
    assert "model.safetensors" not in hub.downloads


def test_a_slim_model_of_format_4_keeps_the_tokeniser_that_its_senses_were_made_with(hub, served, tmp_path):
    (served / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False}))
    slim = tmp_path / "slim"
    polylm_torch.induce("hf://team/tiny", TOY_CORPUS, ["bank"], per_word=20, out=slim, slim=True)

    def ignores_case():
        model = polylm_torch.load(slim)
        return np.array_equal(model.encode("The bank", "bank"), model.encode("the bank", "bank"))

    assert not ignores_case()
    edit(slim / "config.json", ',\n    "follows_settings": true', "")
    assert ignores_case()
