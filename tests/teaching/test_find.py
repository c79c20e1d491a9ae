import json

import pandas
import pytest

import polylm_torch
from polylm_torch import InputError
from tests.helpers import TOY, TOY_CORPUS
from tests.planted import ENGLISH, about, labelled_table, topic_model


@pytest.fixture
def model(monkeypatch, tmp_path):
    table = labelled_table(tmp_path / "map.tsv", ENGLISH.split()[3:])
    return polylm_torch.learn_map(topic_model(monkeypatch), table, language="en")


def marked(topic, seed=5):
    return about(topic, "bank", 1, seed)[0].replace("bank", "[bank]")


def test_by_default_it_gives_the_examples_sense_in_every_inflection(model, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(about("money", "bank", 30) + about("river", "bank", 20)))
    options = {"language": "en", "text_format": "lines"}
    found = model.find(tmp_path / "a.txt", marked("river"), **options)
    assert sorted(match.line for match in found) == list(range(31, 51)) and found.n_searched == 50
    assert {match.text[match.start : match.end] for match in found} == {"bank", "banks"}
    assert [match.score for match in found] == sorted((match.score for match in found), reverse=True)
    assert len(model.find(tmp_path / "a.txt", marked("river"), min_score=-1, **options)) == 50
    assert model.find(tmp_path / "a.txt", marked("river"), top=3, **options) == found[:3]


def test_a_score_is_the_mean_similarity_to_the_examples(model):
    like = [marked("river"), marked("money")]
    (match,) = model.find(about("river", "key", 1), like, words=["key"], min_score=-1, language="en")
    plain = [example.replace("[", "").replace("]", "") for example in like]
    assert match.score == pytest.approx(model.similarity_batch(plain, "bank", [match.text] * 2, "key").mean(), abs=1e-4)


@pytest.mark.parametrize(
    "like, cause", [("a bank", "square brackets"), ("[a] [bank]", "square brackets"), ("an [otter]", "no form of")]
)
def test_refusals_name_their_cause(model, like, cause):
    with pytest.raises(InputError, match=cause):
        model.find(about("river", "bank", 2), like, language="en")


def test_the_command_prints_a_concordance_with_files_and_lines(polylm, tmp_path):
    outputs = "--csv", tmp_path / "out.csv", "--json", tmp_path / "out.json"
    like = "--like", "the judge liked the [court] because the witness argued the claim [1] ."
    result = polylm("find", TOY, TOY_CORPUS, *like, "--top=5", "--language=en", *outputs)
    lines = result.out.splitlines()[:5]
    rows = pandas.read_csv(tmp_path / "out.csv")
    assert len({line.index("[court]") for line in lines}) == 1
    assert [line.split()[-1] for line in lines] == [f"{TOY_CORPUS}:{number}" for number in rows.line]
    assert rows.score.tolist() == [
        match["score"] for match in json.loads((tmp_path / "out.json").read_text())["matches"]
    ]
