"""From a table of dated documents to figures for a paper."""

import json
import math
import random

import pandas
import pytest

import polylm_torch
from polylm_torch import InputError
from polylm_torch.comparison import statistics
from tests.comparison.texts import MUSIC, STONE, sentences

WATER = "The {} people drank water from the well in {}."


@pytest.fixture(scope="module")
def model():
    return polylm_torch.load("wiki-mini")


@pytest.fixture(scope="module")
def letters():
    """`rock` is stone until 1949, and then music. No letter is from the 1920s, and those of the 1970s lack the word."""
    rows = []
    for decade in 1900, 1910, 1930, 1940, 1950, 1960, 1970, 1980:
        template = STONE if decade < 1950 else MUSIC
        for number, (rock, water) in enumerate(zip(sentences(template, 6), sentences(WATER, 6), strict=True)):
            text = water if decade == 1970 else f"{rock}\n{water}"
            rows.append({"Date": f"3 May {decade + number}", "text": text, "Author": "=Ames", "form": "letter"})
    return [*rows, {"Date": "n.d.", "text": MUSIC}, {"Date": "", "text": MUSIC}]


@pytest.fixture(scope="module")
def by_decade(model, letters):
    return model.usage(letters, ["water", "rock"], every=10)


def test_it_says_what_changed_and_when(model, by_decade):
    assert by_decade.groups == ["1900", "1910", "1930", "1940", "1950", "1960", "1970", "1980"]
    assert [(word, x.verdict) for word, x in by_decade.words.items()] == [("rock", "senses"), ("water", "no evidence")]
    rock = by_decade.words["rock"]
    music, stone = (int(model.disambiguate(text, "rock").argmax()) + 1 for text in (MUSIC, STONE))
    assert (rock.shift.before[-1], rock.shift.after[0]) == ("1940", "1950")
    assert (rock.shift.size, rock.shift.gained, rock.shift.lost) == (1, [music], [stone])
    assert [step.after for step in rock.steps] == ["1910", "1930", "1940", "1950", "1960", "1980"]
    assert rock.largest_step.change == max(step.change for step in rock.steps)
    assert "The largest single step is from 1940-1949 to 1950-1959" in by_decade.findings["rock"]
    assert rock.q == pytest.approx(2 * rock.p)


def test_undated_documents_are_counted_and_reported(by_decade):
    assert by_decade.n_undated == 2
    assert by_decade.undated[0].startswith("row 49: 'n.d.' has no year")
    assert any("want of a date or group: 2." in note for note in by_decade.notes)


def test_the_summary_is_tidy(model, by_decade):
    table = pandas.DataFrame(by_decade.summary).set_index(["word", "group", "sense"])
    assert len(table) == 8 * (model.n_senses("rock") + model.n_senses("water"))
    row = table.loc["rock", "1950", by_decade.words["rock"].shift.gained[0]]
    n_words = 6 * len(f"{MUSIC} {WATER}".split())
    assert (row["count"], row.sample_size, row.share, row.high, row.group_words) == (6, 6, 1, 1, n_words)
    assert row.per_million == pytest.approx(1e6 * 6 / n_words, abs=1e-3) and row.low == pytest.approx(0.61, abs=0.01)
    assert math.isnan(table.loc["rock", "1970", 1].share)


@pytest.mark.parametrize("sample", [None, 10])
def test_collocates_and_frequencies_allow_for_the_sample(model, sample):
    texts = [*sentences(MUSIC, 20), *["Jazz, jazz and jazz."] * 20]
    usage = model.usage(texts, ["rock"], sample=sample)
    (sense,) = usage.words["rock"].senses_in_use
    log_dice = {collocate.word: collocate.log_dice for collocate in sense.collocates}
    assert log_dice["loud"] == 14 and log_dice["jazz"] == round(14 + math.log2(2 * 20 / (20 + 80)), 2)
    assert not {"the", "rock", "album"} & set(log_dice)
    assert max(row["per_million"] for row in usage.summary) == pytest.approx(1e6 * 20 / (20 * 14 + 80), abs=1e-3)


def test_the_figure_has_a_legend_intervals_and_gaps(by_decade):
    (axes,) = by_decade.to_figure(words=["rock"]).axes
    assert [len(line.get_xdata()) for line in axes.lines] == [2, 4, 1] * 2
    assert len(axes.get_legend().get_texts()) == 2
    assert sum(len(bars.get_segments()) for bars in axes.collections) == 2 * 7
    with pytest.raises(InputError, match="'zebra'"):
        by_decade.to_figure(words=["zebra"])


def test_the_command_writes_what_the_call_gives(polylm, model, letters, by_decade, tmp_path):
    pandas.DataFrame(letters).to_csv(tmp_path / "letters.csv", index=False)
    names = {"html": "a.html", "json": "a.json", "csv": "a.csv", "summary": "b.csv", "figure": "a.svg"}
    outputs = [f"--{flag}={tmp_path / name}" for flag, name in names.items()]
    flags = "--words", "water", "rock", "--every=10", "--precision=float32"
    result = polylm("usage", "wiki-mini", tmp_path / "letters.csv", *flags, *outputs)
    assert result.status == 0 and "Its senses shifted." in result.out
    first = pandas.read_csv(tmp_path / "a.csv").iloc[0]
    assert (first.Date, first.Author, first.source_form, first.form) == ("3 May 1900", "'=Ames", "letter", "rocks")
    assert by_decade[0]["Author"] == "=Ames"
    assert pandas.read_csv(tmp_path / "b.csv")["count"].tolist() == [row["count"] for row in by_decade.summary]
    figures = json.loads((tmp_path / "a.json").read_text())
    assert figures["model"] == {"name": "wiki-mini", "step": 18000, "fingerprint": model.fingerprint}
    assert (figures["polylm_version"], figures["options"]["every"], figures["seed"]) == (
        polylm_torch.__version__,
        10,
        0,
    )
    assert figures["words"]["rock"]["p"] == by_decade.words["rock"].p
    assert '"3 May 190' in (tmp_path / "a.html").read_text()
    assert "<svg" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize("sample", [None, 9])
def test_no_figure_depends_on_the_order_of_the_documents(model, monkeypatch, sample):
    monkeypatch.setattr(statistics, "N_PERMUTATIONS", 999)
    rng = random.Random(0)
    pool = sentences(MUSIC, 40) + sentences(STONE, 40)
    rows = [{"side": "ab"[n % 2], "text": "\n".join(rng.sample(pool, rng.randint(1, 3)))} for n in range(24)]
    first, second = (
        model.usage(order, ["rock"], group_column="side", sample=sample).words["rock"] for order in (rows, rows[::-1])
    )
    assert 0.05 < first.p == second.p < 1
    assert (first.counts, first.intervals, first.shift) == (second.counts, second.intervals, second.shift)


def test_copies_of_a_document_are_sampled_like_any_others(model):
    texts = [MUSIC] * 100 + sentences(STONE, 100)
    assert 10 <= sum(row["form"] == "rock" for row in model.usage(texts, ["rock"], sample=40)) <= 30


def test_one_long_document_cannot_be_judged(model):
    usage = model.usage({"a": ["\n".join(sentences(MUSIC, 30))], "b": sentences(STONE, 30)}, ["rock"])
    rock = usage.words["rock"]
    assert (rock.p, rock.significant, rock.verdict, rock.shift.size) == (None, False, "cannot be judged", 1)
    assert "too few documents have it: 30 of b and 1 of a" in usage.findings["rock"]
    assert any("under 3 documents" in note for note in usage.notes)


def test_a_shift_of_senses_ranks_above_a_change_of_topic(model):
    old = [*sentences(STONE, 30), *sentences("The {} king ruled for one year after the war of {}.", 30)]
    new = [*sentences(MUSIC, 18), *sentences(STONE, 12), *sentences("A {} tax of {} dollars is paid every year.", 30)]
    usage = model.usage({"old": old, "new": new}, ["year", "rock"])
    assert [(word, x.verdict) for word, x in usage.words.items()] == [("rock", "senses"), ("year", "topics")]
    assert usage.findings["year"].startswith("Its senses held still")


def test_senses_are_not_said_to_hold_still_on_a_few_documents(model):
    old = sentences("The {} king ruled for one year after the war of {}.", 4)
    usage = model.usage({"old": old, "new": sentences("A {} tax of {} dollars is paid every year.", 5)}, ["year"])
    assert usage.words["year"].shift.size < 0.1 and usage.words["year"].verdict == "usage"


def test_a_word_among_many_needs_a_smaller_p(model, monkeypatch):
    p_values = iter([0.04, 0.9])
    monkeypatch.setattr(statistics, "p_value", lambda *_: next(p_values))
    usage = model.usage({"a": sentences(MUSIC, 4), "b": sentences(MUSIC, 4)}, ["rock", "band"])
    assert (usage.words["rock"].q, usage.words["rock"].significant) == (0.08, False)


def test_files_can_be_dated_by_their_names(model, tmp_path):
    for name in "ames_1891.txt", "1899-ames.txt", "cole_1902.txt":
        (tmp_path / name).write_text(MUSIC)
    assert model.usage(tmp_path, ["rock"], group_column="file", cuts=1900).words["rock"].found == {
        "before 1900": 2,
        "1900 onwards": 1,
    }
    with pytest.raises(InputError, match="no document has a group.*--group_column file"):
        model.usage(tmp_path, ["rock"], every=10)


def test_groups_that_cannot_be_made_are_refused(model, letters):
    with pytest.raises(InputError, match="no column `writer`.*Date, Author"):
        model.usage(letters, ["rock"], group_column="writer")
    with pytest.raises(InputError, match="over 200 groups.*--every"):
        model.usage([{"year": year, "text": "A rock."} for year in range(1700, 2000)], ["rock"], group_column="year")
