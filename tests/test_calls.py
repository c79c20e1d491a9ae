"""Each command is one call from Python, which checks what the command checks."""

import inspect
import json
import re

import pandas
import pytest

import polylm_torch
from polylm_torch import InputError, LoadedModel
from polylm_torch.cli.main import COMMANDS
from polylm_torch.event_model.model import EventModel
from tests.helpers import FINISHED, TOY

TEXTS = ["The otter saw the steep bank.", "That bank was private."]
GERMAN = "Die Kinder spielen nicht auf der Bank, weil es regnet und der Wind weht."

CALLS = {name: getattr(polylm_torch, name) for name in polylm_torch.__all__ if name.islower()}
METHODS = "meaning similarity disambiguate encode substitutes word_vectors senses tag"
CALLS |= {f"model.{x}": getattr(LoadedModel, x) for name in METHODS.split() for x in (name, f"{name}_batch")}
CALLS |= {f"model.{name}": getattr(LoadedModel, name) for name in ("usage", "fit", "probe", "batch", "save", "to")}
CALLS |= {f"events.{name}": getattr(EventModel, name) for name in ("fillers", "roles", "fit")}


@pytest.fixture(scope="module")
def toy():
    return polylm_torch.load(TOY)


def test_every_command_has_its_call():
    assert {{"senses": "list_senses", "tag": "tag_files"}.get(name, name) for name in COMMANDS.split()} <= CALLS.keys()


@pytest.mark.parametrize("name", CALLS)
def test_a_call_has_real_types_and_explains_itself(name):
    signature, text = inspect.signature(CALLS[name]), inspect.getdoc(CALLS[name])
    assert not re.search(r"\bAny\b", str(signature)) and signature.return_annotation is not signature.empty
    assert re.findall(r"^    \**(\w+):", text.partition("Raises:")[0], re.MULTILINE) == [
        argument for argument in signature.parameters if argument != "self"
    ]
    assert "Raises:" in text and ("Returns:" in text or signature.return_annotation in (None, "None"))


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda toy, out: polylm_torch.prepare(TEXTS, out, text_format="json"), "text_format is .*'jsonl'"),
        (lambda toy, out: polylm_torch.prepare(TEXTS, out, token_stream="lemma"), "token_stream is .*'lemmas'"),
        (lambda toy, out: polylm_torch.prepare(TEXTS, out, workers=-1), "workers is a whole number"),
        (lambda toy, out: polylm_torch.prepare({"a": TEXTS}, out), "not dict"),
        (lambda toy, out: polylm_torch.train(out, text=TOY / "vocab.txt", token_stream="lemma"), "token_stream"),
        (lambda toy, out: polylm_torch.train(out, text=TOY / "vocab.txt", text_format="json"), "text_format"),
        (lambda toy, out: polylm_torch.induce(toy, TEXTS, frequent=0), "frequent is a whole number"),
        (lambda toy, out: polylm_torch.induce(toy, TEXTS, seed=-1), "seed is a whole number"),
        (lambda toy, out: polylm_torch.induce(toy, TEXTS, per_word="many"), "per_word is a whole number"),
        (lambda toy, out: polylm_torch.export(toy, out, "onnx"), "format is"),
        (lambda toy, out: polylm_torch.plot(toy, ["bank"], out), "must end in"),
        (lambda toy, out: polylm_torch.compare([toy]), "at least two"),
        (lambda toy, out: polylm_torch.wic(toy, TOY, features="all"), "features is"),
        (lambda toy, out: polylm_torch.wsi(toy, TOY, wsi_2013_thresh=20), "from 0 to 1"),
        (lambda toy, out: polylm_torch.score(out, out, 2020), "task is"),
        (lambda toy, out: polylm_torch.info(3), "a model is"),
        (lambda toy, out: toy.usage({1: TEXTS, "1": TEXTS}, ["bank"]), "two groups are named '1'"),
        (lambda toy, out: toy.usage(TEXTS, ["bank"], sample=1.5), "sample is a whole number"),
        (lambda toy, out: toy.usage(TEXTS, ["bank"], text_format="csv"), "text_format is"),
        (lambda toy, out: toy.usage(TEXTS, ["bank"], csv=out, json=out), "two outputs go to"),
        (lambda toy, out: toy.tag(GERMAN), "--language de"),
        (lambda toy, out: toy.tag("", source="qd"), "the source is"),
        (lambda toy, out: toy.tag(TEXTS[0], words=[3]), "no string"),
        (lambda toy, out: toy.probe("layers", TOY, tags="lemma"), "tags is"),
    ],
)
def test_python_refuses_what_the_command_does(toy, tmp_path, call, cause):
    with pytest.raises(InputError, match=cause):
        call(toy, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_words_can_be_a_column_and_one_word_can_stand_for_all_rows(toy):
    assert toy.tag(TEXTS[0], words=pandas.Series(["bank", "rock"], [7, 3])) == toy.tag(TEXTS[0], words=["bank"]) != []
    assert toy.tag(GERMAN, language="en")[0].text == "Bank"
    assert str(toy.disambiguate_batch(TEXTS, "bank")) == str(toy.disambiguate_batch(TEXTS, ["bank", "bank"]))


def test_the_calls_give_what_the_commands_write(polylm, toy, tmp_path):
    (tmp_path / "table").write_text("word\tsentence\tlabel\n" + "".join(f"bank\t{x}\t{x[2]}\n" for x in TEXTS))
    for arguments, result in [
        (["wsi", TOY, tmp_path / "table"], polylm_torch.wsi(toy, tmp_path / "table", out=tmp_path / "key")),
        (["compare", TOY, FINISHED], polylm_torch.compare([toy, FINISHED])),
        (["info", TOY], polylm_torch.info(TOY)),
    ]:
        assert polylm(*arguments, "--json", tmp_path / "out.json").status == 0
        assert json.loads((tmp_path / "out.json").read_text()) == result.figures()
    assert polylm_torch.score(tmp_path / "key", tmp_path / "key", 2010).overall["avg"] == 1
    assert polylm_torch.convert(TOY, tmp_path / "ours").has_moments
    polylm_torch.export(toy, tmp_path / "vectors.txt", "word2vec")
    assert "\nbank#4 " in (tmp_path / "vectors.txt").read_text()
    (listed,) = polylm_torch.list_senses(toy, ["bank"], text=TEXTS)
    assert sum(sense.count for sense in listed) == 2
