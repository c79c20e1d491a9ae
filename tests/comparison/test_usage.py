import csv
import json
import random
import re

import numpy as np
import pandas
import pytest

import polylm_torch
from polylm_torch.comparison import summary
from polylm_torch.comparison.sources import Corpora
from polylm_torch.occurrences.frequent import WordCounts
from tests.comparison.texts import MUSIC, STONE, sentences
from tests.helpers import TOY, TOY_CORPUS, as_windows_saves_it


@pytest.fixture(scope="module")
def model():
    return polylm_torch.load("wiki-mini")


@pytest.fixture
def corpora(tmp_path):
    """`rock` differs between the two, and `water` does not."""
    water = sentences("The {} people drank water from the well in {}.", 30)
    for name, template in ("music", MUSIC), ("stone", STONE):
        (tmp_path / name).mkdir()
        lines = [line for pair in zip(sentences(template, 30), water, strict=True) for line in pair]
        (tmp_path / name / "a.txt").write_bytes(as_windows_saves_it("\n".join(lines[:20])))
        (tmp_path / name / "b.jsonl").write_text("".join(json.dumps({"text": line}) + "\n" for line in lines[20:]))
    return tmp_path / "music", tmp_path / "stone"


def test_two_folders_to_a_report(polylm, model, corpora, tmp_path):
    outputs = [x for kind in ("html", "json", "csv") for x in (f"--{kind}", tmp_path / f"out.{kind}")]
    result = polylm("usage", "wiki-mini", *corpora, "--words", "water", "rock", "zebra", *outputs)
    assert result.status == 0 and "These do not occur: zebra" in result.out
    words = json.loads((tmp_path / "out.json").read_text())["words"]
    assert list(words) == ["rock", "water"] and words["rock"]["significant"] and not words["water"]["significant"]
    for group, text, word in ("music", MUSIC, "rock"), ("stone", STONE, "rocks"):
        counts, sense = words["rock"]["counts"][group], model.disambiguate(text.format("old", 1900), word).argmax()
        assert sum(counts) == counts[sense] == 30 and words["rock"]["intervals"][group][sense][0] > 0.6
    with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 120 and all(row["text"][int(row["start"]) : int(row["end"])] == row["form"] for row in rows)
    assert (rows[1]["file"], rows[1]["line"], rows[1]["word"]) == (str(corpora[0] / "a.txt"), "4", "water")
    page = (tmp_path / "out.html").read_text()
    assert '"rocks"' in page and not re.search(r"https?://(?!www.w3.org/2000/svg)|src=", page)


def test_with_no_words_it_ranks_those_that_both_corpora_have(model, corpora):
    usage = model.usage(corpora, induce=False)
    assert next(iter(usage.words)) == "rock" and "water" in usage.words and "band" not in usage.words


def test_a_sample_is_bounded_and_fair(monkeypatch, model):
    monkeypatch.setattr(summary, "_KEPT_A_GROUP", 10)
    texts = sentences(MUSIC, 300) + sentences(STONE, 100)
    usage = model.usage({"all": texts}, ["rock"], sample=100)
    assert (len(usage), usage.words["rock"].found, usage.words["rock"].change) == (100, {"all": 400}, None)
    assert 15 <= sum(row["form"] == "rocks" for row in usage) <= 35
    assert sum(len(sense.examples) for sense in usage.words["rock"].senses) == 10
    assert usage == model.usage(texts, ["rock"], sample=100) != model.usage(texts, ["rock"], sample=100, seed=1)


def test_random_halves_seldom_differ():
    lines = TOY_CORPUS.read_text().splitlines()[:1200]
    random.Random(0).shuffle(lines)
    usage = polylm_torch.load(TOY).usage({"a": lines[:600], "b": lines[600:]}, induce=False, language="en", frequent=40)
    assert len(usage.words) >= 30 and sum(word.significant for word in usage.words.values()) <= 0.125 * len(usage.words)


def test_a_bare_encoder_gets_the_senses_that_induce_would_give(encoder):
    lines, bare = TOY_CORPUS.read_text().splitlines()[:1500], polylm_torch.load(encoder)
    usage = bare.usage({"a": lines[:700], "b": lines[700:]}, ["bank"], language="en")
    induced = polylm_torch.induce(bare, lines, ["bank"], language="en")
    assert usage.words["bank"].origin == "induced" and "were found in this text: bank" in usage.notes[0]
    assert [sense.substitutes for sense in usage.words["bank"].senses] == [
        x.substitutes for x in induced.senses("bank")
    ]
    answers = induced.disambiguate_batch([row["text"] for row in usage], [(row["start"], row["end"]) for row in usage])
    assert usage and [row["sense"] for row in usage] == [p.argmax() + 1 for p in answers]
    assert bare.n_senses("bank") == 1


def test_a_table_brings_its_groups_and_survives_bad_rows(polylm, model, tmp_path):
    rows = [
        {"lemma": "rock_nn", "context": text, "grouping": year, "identifier": f"{year}-{i}"}
        for year, template in ((1990, MUSIC), (1850, STONE), (1900, STONE))
        for i, text in enumerate(sentences(template, 8))
    ]
    frame = pandas.DataFrame([*rows, {"lemma": "rock_nn", "grouping": 1850}, {**rows[0], "grouping": None}])
    usage = model.usage(frame)
    assert usage.groups == ["1850", "1900", "1990"] and usage.words["rock"].significant
    assert usage.skipped == ["row 24: the `sentence` is missing", "row 25: the `grouping` is missing"]
    assert pandas.DataFrame(usage).id.tolist() == [row["identifier"] for row in rows]
    usage.to_csv(tmp_path / "rows.csv")
    usage.to_json(tmp_path / "figures.json")
    assert pandas.read_csv(tmp_path / "rows.csv").sense.tolist() == [row["sense"] for row in usage]
    assert json.loads((tmp_path / "figures.json").read_text())["skipped"] == usage.skipped
    assert "&quot;isOverTime&quot;:true" in usage._repr_html_()

    (tmp_path / "dwug/data/rock_nn").mkdir(parents=True)
    frame.to_csv(tmp_path / "dwug/data/rock_nn/uses.csv", sep="\t", index=False)
    result = polylm("usage", "wiki-mini", tmp_path / "dwug", "--json", tmp_path / "out.json")
    assert "line 26: the `sentence` is missing" in result.err and "Rows skipped: 2" in result.out
    assert json.loads((tmp_path / "out.json").read_text())["words"]["rock"]["counts"] == usage.words["rock"].counts
    assert polylm("usage", "wiki-mini", tmp_path / "dwug", "--group_column=date").refused("`date`", "grouping")


HOSTILE = "=1+1 <script>document.title='run'</script> {{ 7 * 7 }} is what the rock band played </textarea>"


def test_corpus_text_stays_text(polylm, tmp_path):
    (tmp_path / "@<b>.txt").write_text(HOSTILE)
    outputs = "--html", tmp_path / "out.html", "--csv", tmp_path / "out.csv"
    assert polylm("usage", "wiki-mini", tmp_path / "@<b>.txt", "--words=rock", *outputs).status == 0
    page, row = (tmp_path / "out.html").read_text(), pandas.read_csv(tmp_path / "out.csv").iloc[0]
    assert page.count("<script>") == 1 and "{{ 7 * 7 }}" in page and "@<b>" not in page
    assert (row.text, row.group) == (f"'{HOSTILE}", "'@<b>")


def test_refusals_name_their_cause_and_write_nothing(polylm, corpora, tmp_path):
    def refused(*arguments):
        return polylm("usage", "wiki-mini", *arguments, "--csv", tmp_path / "out.csv").refused

    (tmp_path / "t.csv").write_text("word,sentence\nrock,A rock.\n")
    (tmp_path / "empty").write_text("\n")
    (tmp_path / "de").write_text("Die Kinder spielen nicht im Garten, weil es regnet und der Wind weht.\n" * 9)
    assert refused(*corpora, "--words=zebra")("no form of 'zebra'")
    assert refused(corpora[0], corpora[0])("twice")
    assert refused(corpora[0], tmp_path / "t.csv")("t.csv is a table")
    assert refused(corpora[0], tmp_path / "empty")("empty holds no text")
    assert refused(corpora[0], tmp_path / "de")("--language de")
    assert refused(corpora[0], tmp_path / "missing")("missing is not a file")
    assert refused(*corpora, "--html", corpora[0] / "report.html")("read as text")
    assert not list(tmp_path.glob("*out.csv")) + list(tmp_path.glob(".partial*"))


def test_senses_and_plot_show_the_texts_own_sentences(polylm, model, corpora, tmp_path):
    result = polylm("senses", "wiki-mini", "rock", "--text", *corpora, "--examples=1", "--json", tmp_path / "out.json")
    assert result.out.count("30 of 60 in the text") == 2 and "volcanic [rocks] and" in result.out
    music = json.loads((tmp_path / "out.json").read_text())[model.disambiguate(MUSIC, "rock").argmax()]
    assert "jazz" in music["examples"][0]["text"] and {"jazz", "pop", "music"} & set(music["substitutes"])
    assert not {"rock", "rocks"} & {other["word"] for other in music["neighbours"]}
    assert polylm("plot", "wiki-mini", "rock", "--text", *corpora, "--out", tmp_path / "out.svg").status == 0
    assert "rock: 60 occurrences" in (tmp_path / "out.svg").read_text()


def test_documents_that_keep_to_one_sense_widen_the_interval(model):
    def in_tens(texts):
        return ["\n".join(texts[start : start + 10]) for start in range(0, len(texts), 10)]

    music, stone = sentences(MUSIC, 100), sentences(STONE, 100)
    mixed = [text for pair in zip(music, stone, strict=True) for text in pair]
    runs, spread = (model.usage(in_tens(texts), ["rock"]).words["rock"] for texts in (music + stone, mixed))
    sense = model.disambiguate(music[0], "rock").argmax()
    assert runs.counts == spread.counts
    assert np.ptp(spread.intervals["all"][sense]) < 0.16 and np.ptp(runs.intervals["all"][sense]) > 0.35


def test_significant_words_rank_first(model):
    old = [*sentences(MUSIC, 20), *sentences("The {} men drank water in {}.", 20), "A bank lent money.", "A tall tree."]
    new = [*sentences(STONE, 20), *sentences("The {} ship sank in deep water in {}.", 20), "A steep river bank."]
    words = model.usage({"old": old, "new": [*new, "A tall tree."]}, ["tree", "bank", "water", "rock"]).words
    assert [(word, usage.significant) for word, usage in words.items()][2:] == [("bank", False), ("tree", False)]


def test_an_occurrence_is_unsure_below_a_probability_of_seven_tenths(model):
    texts = [f"{start} rock {end}." for start in ("A", "The", "Some", "No") for end in ("was there", "it is", "too")]
    usage = model.usage([*texts, *sentences(MUSIC, 3)], ["rock"])
    doubts = sorted(row["probability"] for row in usage if row["probability"] < 0.7)
    assert 1 < len(doubts) < len(usage) and all(row["unsure"] == (row["probability"] < 0.7) for row in usage)
    rock = usage.words["rock"]
    assert rock.n_unsure == len(doubts) and [row.probability for row in rock.unsure] == doubts


def test_a_text_with_no_spaces_is_counted_by_its_characters():
    counts = WordCounts()
    counts.add("我去了银行。 DNA 测试")
    assert counts.total() == 8


def test_a_text_is_read_again_only_if_its_occurrences_are_too_many_to_hold(monkeypatch):
    def study():
        readings.clear()
        return list(polylm_torch.usage(TOY, TOY_CORPUS, ["bank", "otter"], induce=False)), len(readings)

    readings = []
    occurrences = Corpora.occurrences
    monkeypatch.setattr(Corpora, "occurrences", lambda *arguments: readings.append(1) or occurrences(*arguments))
    rows, n_readings = study()
    assert n_readings == 1
    monkeypatch.setattr("polylm_torch.comparison.counts._MOST_HELD", 1000)
    assert study() == (rows, 2)
