"""Teaching, with the default settings, in made-up text where the answer is known."""

import csv
import json

import numpy as np
import pandas
import pytest

import polylm_torch
from polylm_torch import InputError
from tests.helpers import TOY, TOY_CORPUS, as_windows_saves_it
from tests.planted import ENGLISH, TOPICS, about, labelled_table, topic_model


@pytest.fixture
def model(monkeypatch, tmp_path):
    table = labelled_table(tmp_path / "map.tsv", ENGLISH.split()[3:])
    return polylm_torch.learn_map(topic_model(monkeypatch), table, language="en")


def examples(*topics, word="bank", n=1):
    return [(word, text, topic) for topic in topics for text in about(topic, word, n, seed=7)]


def teach(model, rows=None, **options):
    return model.teach(rows, language="en", **options)


def names_given(model, texts, word="bank"):
    return [tag.name for tags in model.tag_batch(texts, words=[word], language="en") for tag in tags]


def names_of(model, word="bank"):
    return [sense.name for sense in model.senses(word)]


def topics_in(sense):
    return {word[:5] for word in sense.substitutes} & TOPICS.keys()


def draft_of(model, texts, **options):
    return list(model.usage(texts, ["bank"], language="en", **options))


def test_one_example_a_sense_is_enough_and_other_words_keep_theirs(model):
    drafted = polylm_torch.induce(model, about("river", "key", 40) + about("music", "key", 30), ["key"], language="en")
    taught = teach(drafted, examples(*TOPICS))
    assert names_of(taught) == list(TOPICS) == [x.name for x in taught.senses("bank", granularity="fine")]
    for topic in TOPICS:
        assert names_given(taught, about(topic, "bank", 20)) == [topic] * 20
    (text,) = about("music", "key", 1, seed=3)
    assert taught.disambiguate(text, "key") == pytest.approx(drafted.disambiguate(text, "key"), abs=1e-5)
    assert drafted.n_senses("bank") == 1


def test_the_embeddings_follow_so_that_training_can_go_on(model):
    taught = teach(model, examples("river", "money", n=6)).for_training()
    assert names_given(taught, about("river", "bank", 9) + about("money", "bank", 9)) == ["river"] * 9 + ["money"] * 9
    one_each = teach(model, examples("river", "money"))
    assert one_each.network.embeddings.abs().max() < 3 * model.network.embeddings.abs().max()


def test_a_taught_example_gets_its_own_label_even_against_all_the_others(model):
    odd, unwanted = about("river", "bank", 3, seed=9)[::2]
    rows = [*examples("river", "money", n=8), ("bank", odd, "money"), ("bank", unwanted, "None of these")]
    taught = teach(model, rows)
    assert names_given(taught, [odd, unwanted]) == ["money", "none of these"]
    assert taught.disambiguate(odd, "bank").tolist() == [0, 1]
    assert names_of(taught) == ["river", "money"]


def test_a_trained_model_that_masks_knows_its_examples_too(tmp_path):
    lines = [line for line in TOY_CORPUS.read_text().splitlines() if line.split().count("bank") == 2][:6]
    rows = [{"word": "bank", "text": x, "start": x.index("bank"), "end": x.index("bank") + 4} for x in lines]
    rows = [row | {"label": f"s{number}"} for number, row in enumerate(rows)]
    polylm_torch.teach(TOY, rows, language="en", out=tmp_path / "taught")
    taught = polylm_torch.load(tmp_path / "taught")
    answers = taught.disambiguate_batch(lines, [(row["start"], row["end"]) for row in rows])
    assert len(rows) > 1 and np.array(answers).tolist() == np.eye(len(rows)).tolist()
    meanings = taught.meaning_batch(lines, [(row["start"], row["end"]) for row in rows])
    np.testing.assert_allclose(taught.centres["bank"].examples.float(), meanings, atol=5e-4)


def test_a_word_can_have_more_senses_than_the_model_had_room_for(model):
    rows = [("bank", text, f"s{number}") for number, text in enumerate(about("river", "bank", 12))]
    assert names_of(teach(model, rows)) == [label for _, _, label in rows]
    with pytest.raises(InputError, match="65 labels.*up to 64"):
        teach(model, [("bank", text, f"s{number}") for number, text in enumerate(about("river", "bank", 65))])


def test_text_gives_the_shares_and_leaves_out_a_meaning_that_was_not_taught(model):
    text = about("river", "bank", 30) + about("money", "bank", 90) + about("music", "bank", 60)
    taught = teach(model, examples("river", "money"), text=text)
    assert [sense.prior for sense in taught.senses("bank")] == pytest.approx([0.25, 0.75], abs=0.04)
    assert [topics_in(sense) for sense in taught.senses("bank")] == [{"river"}, {"money"}]

    def likeness_to_centre(model):
        centre = model.centres["bank"].weights[1].float().numpy()
        return (model.meaning_batch(about("money", "bank", 50, seed=2), "bank") @ centre).mean() / np.linalg.norm(
            centre
        )

    assert likeness_to_centre(taught) > likeness_to_centre(teach(model, examples("river", "money"))) + 0.02


def test_teaching_again_adds_and_a_later_label_overrules(model):
    first = teach(model, examples("river", "money") + examples("music", word="key"))
    second = teach(first, examples("music"))
    assert names_of(second) == list(TOPICS) and names_of(second, "key") == ["music"]
    assert second.centres["bank"].weights.equal(teach(model, examples(*TOPICS)).centres["bank"].weights)
    word, text, _ = examples("money")[0]
    assert names_of(teach(second, [(word, text, "cash")])) == ["river", "music", "cash"]
    assert second.examples.decode("utf-8-sig").count("\r\n") == 5


def test_inducing_again_forgets_what_was_taught(model):
    induced = polylm_torch.induce(teach(model, examples("music")), about("river", "bank", 40), ["bank"], language="en")
    assert names_of(induced) == [""]
    assert names_of(teach(induced, examples("money"))) == ["money"]


def test_in_a_draft_the_same_name_merges_and_a_few_corrections_split(model):
    texts = [text for topic in TOPICS for text in about(topic, "bank", 40)]
    drafted = teach(model, [("bank", text, "a" if topic != "music" else "b") for _, text, topic in examples(*TOPICS)])
    rows = draft_of(drafted, texts)
    assert [row["name"] for row in rows] == ["a"] * 80 + ["b"] * 40
    for row in rows:
        row["name"] = {"a": "river", "b": "b"}[row["name"]]  # as a spreadsheet's "replace all" does
    for row in rows[40:43]:
        row["name"] = "money"
    taught = teach(drafted, rows)
    assert sorted(names_of(taught)) == ["b", "money", "river"]
    assert names_given(taught, texts[:80]).count("money") in range(37, 42)
    assert (taught.n_examples["bank"], names_given(taught, texts[80:])) == (6, ["b"] * 40)

    merged = teach(taught, [row | {"name": row["name"].replace("b", "River")} for row in draft_of(taught, texts)])
    assert sorted(names_of(merged)) == ["money", "river"]


def test_a_row_that_was_corrected_outweighs_one_that_was_left(model):
    corrected, left = about("river", "bank", 1) + about("money", "bank", 1)
    rows = [
        {"word": "bank", "text": text, "name": "a", "draft": draft} for text, draft in [(corrected, "b"), (left, "a")]
    ]
    centre = teach(model, rows).centres["bank"].weights[0].float().numpy()
    to_corrected, to_left = model.meaning_batch([corrected, left], "bank") @ centre / np.linalg.norm(centre)
    assert to_corrected > to_left + 0.2


def test_rows_that_are_left_keep_their_senses_and_need_no_names(model):
    texts = about("river", "bank", 60) + about("money", "bank", 30)
    rows = draft_of(model, texts)
    assert {row["name"] for row in rows} == {"bank#1", "bank#2"}
    taught = teach(model, rows)
    assert (names_of(taught), taught.n_examples) == (["", ""], {"bank": 0})
    assert [row["name"] for row in draft_of(taught, texts)] == [row["name"] for row in rows]


def test_a_sense_with_one_row_that_was_left_is_not_swallowed(model):
    texts = about("river", "bank", 80)
    rows = [{"word": "bank", "text": text, "name": "a", "draft": "a"} for text in texts]
    rows[0] |= {"name": "b", "draft": "b"}
    assert names_given(teach(model, rows), texts[:1]) == ["b"]


def test_a_draft_keeps_its_order_and_an_edited_number_is_a_correction(model):
    rows = draft_of(model, about("money", "bank", 30) + about("river", "bank", 60))
    for row in rows[:30]:
        row["name"] = "cash"
    rows[-1]["sense"] = 2
    taught = teach(model, rows)
    assert (names_of(taught), names_given(taught, [rows[-1]["text"]])) == (["", "cash"], ["cash"])


def test_a_draft_sense_whose_rows_all_follow_a_new_name_is_dropped(model):
    rows = draft_of(model, about("money", "bank", 30) + about("river", "bank", 60))
    for row in rows[:16]:
        row["name"] = "cash"
    assert names_of(teach(model, rows)) == ["", "cash"]


def test_an_occurrence_far_from_every_sense_has_none_and_usage_counts_it_apart(model, tmp_path):
    taught = teach(model, examples("river", "money", n=3))
    old = about("river", "bank", 40) + about("money", "bank", 20)
    usage = taught.usage({"old": old, "new": old[::2] + about("music", "bank", 30)}, ["bank"], language="en")
    bank = usage.words["bank"]
    assert bank.counts["old"] == [40, 20, 0] and bank.counts["new"][2] == bank.n_unplaced >= 27
    assert (usage[-1]["sense"], usage[-1]["name"], usage[-1]["unsure"]) == (0, "none of these", False)
    assert (bank.verdict, bank.shift.gained, bank.origin) == ("senses", [0], "model")
    assert (
        f"{bank.n_unplaced} of 120 occurrences have none of its senses" in usage.findings["bank"]
        and "--induce" in usage.notes[0]
    )
    assert '"None of these" has' in usage.findings["bank"]
    assert [(row["sense"], row["name"]) for row in usage.summary[:3]] == [
        (1, "river"),
        (2, "money"),
        (0, "none of these"),
    ]
    assert "none of these" in str(usage.to_figure().axes[0].get_legend().get_texts()[-1])
    calm = taught.usage(old + about("music", "bank", 3), ["bank"], language="en")
    assert calm.words["bank"].n_unplaced == 3 and not calm.findings["bank"]


def test_a_saved_inventory_is_fixed_even_with_one_sense(model):
    taught = teach(model, examples("river", n=3))
    texts = about("river", "bank", 40) + about("money", "bank", 40)
    bank = taught.usage(texts, ["bank"], language="en").words["bank"]
    assert (bank.origin, bank.n_unplaced) == ("model", 40)
    assert names_given(taught, texts[39:41]) == ["river", "none of these"]
    assert taught.usage(texts, ["bank"], induce=True, language="en").words["bank"].n_unplaced == 0


def test_senses_are_named_and_merged_with_no_examples(model):
    texts = about("river", "bank", 60) + about("money", "bank", 40) + about("music", "bank", 20)
    induced = polylm_torch.induce(model, texts, ["bank"], language="en")
    named = teach(induced, names={"bank#1": "wet", "bank#3": "Wet"})
    assert [(sense.name, round(sense.prior, 1)) for sense in named.senses("bank")] == [("Wet", 0.7), ("", 0.3)]
    assert topics_in(named.senses("bank")[0]) == {"river", "music"}
    assert names_given(named, texts[::50] + texts[-1:]) == ["Wet"] * 4
    before, after = (x.disambiguate(texts[70], "bank") for x in (induced, named))
    assert after == pytest.approx([before[0] + before[2], before[1]])
    assert names_of(teach(induced, names={"bank#3": "bank#1"})) == ["", ""]
    # A named sense has no examples, and must not be lost for that.
    more = teach(teach(induced, names={"bank#2": "cash"}), examples("river"))
    assert names_given(more, about("money", "bank", 5) + about("river", "bank", 5)) == ["cash"] * 5 + ["river"] * 5


def test_renaming_a_taught_sense_renames_its_examples(model):
    renamed = teach(teach(model, examples("river", "money")), names={"bank#2": "cash"})
    assert names_of(teach(renamed, examples("music"))) == ["river", "cash", "music"]


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"names": {"bank#9": "x"}}, "senses 1 to 2, not 9"),
        ({"names": {"bank": "x"}}, "bank#2=river"),
        ({"names": {"otter#1": "x"}}, "no senses to name"),
        ({"names": {"bank#1": " "}}, "cannot be named"),
        ({"names": {"bank#1": "x"}, "rows": examples("river")}, "both named and in the table"),
        ({}, "give a table"),
        ({"rows": [("bank", "no such word here", "x")]}, "no form of 'bank'"),
        ({"rows": [{"word": "bank", "sentence": "a bank"}]}, "`label` is missing"),
        ({"rows": [("otter", "an otter", "none of these")]}, "no row gives 'otter' a sense"),
        ({"rows": "absent.csv"}, "does not exist"),
    ],
)
def test_refusals_name_their_cause(model, arguments, cause):
    with pytest.raises(InputError, match=cause):
        teach(teach(model, examples("river", "money")), **arguments)


def test_an_occurrence_with_two_labels_is_reported(model):
    word, text, _ = examples("river")[0]
    taught = teach(model, [(word, text, "a"), (word, text, "b"), *examples("money")])
    assert taught.skipped == ["row 1: the same occurrence is labelled 'a' at row 0"]


NAME = "=SUM(1) <b>x</b>"


def test_the_loop_on_the_command_line_with_a_file_as_a_spreadsheet_saves_it(polylm, tmp_path):
    lines = [line for line in TOY_CORPUS.read_text().splitlines() if line.split().count("bank") == 1][:60]
    (tmp_path / "text.txt").write_text("".join(f"- {line}\n" for line in lines))
    text = tmp_path / "text.txt", "--language=en", "--text_format=lines"
    assert polylm("usage", TOY, *text, "--words=bank", "--csv", tmp_path / "draft.csv").status == 0
    frame = pandas.read_csv(tmp_path / "draft.csv")
    assert frame.text[0].startswith("'-")
    frame.loc[0, "name"] = f"'{NAME}"
    (tmp_path / "saved.csv").write_bytes(as_windows_saves_it("My senses\n" + frame.to_csv(sep=";", index=False)))
    figures = tmp_path / "taught.json"
    result = polylm("teach", TOY, tmp_path / "saved.csv", "--language=en", "--out", tmp_path / "a", "--json", figures)
    assert result.status == 0 and not result.err and f"[{NAME}]" in result.out
    assert json.loads(figures.read_text())["words"]["bank"]["examples"] == 1
    with open(tmp_path / "a/examples.csv", encoding="utf-8-sig", newline="") as file:
        assert next(row for row in csv.DictReader(file) if not row["draft"])["name"] == f"'{NAME}"

    assert polylm("teach", tmp_path / "a", "bank#1=first", "--out", tmp_path / "b").status == 0
    taught = tmp_path / "b"
    assert f"[{NAME}]" in polylm("tag", taught, *text).out.splitlines()[0]
    assert "[first]" in polylm("senses", taught, "bank").out
    assert "#1 first" in polylm("usage", taught, *text, "--words=bank", "--csv", tmp_path / "again.csv").out
    assert pandas.read_csv(tmp_path / "again.csv").name[0] == f"'{NAME}"
    polylm("export", taught, "--format=word2vec", tmp_path / "vectors.txt")
    assert "\nbank#1=first " in (tmp_path / "vectors.txt").read_text()
    assert "first  " in str(polylm_torch.plot(taught, ["bank"]).axes[0].texts[0])
    steps = "--corpus_path", TOY_CORPUS, "--steps=1"
    assert polylm("train", "--init_from", taught, "--model_dir", tmp_path / "run", *steps).status == 0
    assert polylm_torch.load(tmp_path / "run").senses("bank")[0].name == "first"
