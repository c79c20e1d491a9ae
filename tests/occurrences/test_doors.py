"""`disambiguate`, `tag`, `usage` and `wsi` give an occurrence the same sense."""

import json
import textwrap
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import polylm_torch
from polylm_torch import InputError
from tests.helpers import TOY, TOY_CORPUS

WORDS = ["bank", "rock", "plant", "court", "steep bank"]
SENTENCES = [
    "The otter saw the steep bank.",
    "Banks lend money, and the bank's loans grow!",
    "The band played rock and jazz in the old court of the palace, where nobody had played anything for years.",
    "Waves broke on the rocks😍 near the plants &amp; trees.",
    "A judge of the court planted a tree by the steep banks of the river",
    "It was the Plant that " + "the witness and the heron liked and " * 18 + "not the rock",
    "See e-bank rates.",
]


@pytest.fixture(scope="module", params=["wiki-mini", "encoder"])
def model(request, encoder):
    """One masks a word among lemmas, and one reads it visibly among pieces."""
    base = polylm_torch.load(encoder if request.param == "encoder" else request.param)
    lines = [*TOY_CORPUS.read_text().splitlines()[:900], *(f"{x} steep bank {n}" for x in SENTENCES for n in range(5))]
    words = WORDS if request.param == "encoder" else WORDS[-1:]
    induced = polylm_torch.induce(base, lines, words, per_word=40, senses=3, language="en")
    assert min(map(induced.n_senses, WORDS)) > 1
    return induced


texts = st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=5).map(" ".join)
wrapped_or_not = st.one_of(texts, texts.map(lambda text: textwrap.fill(text, 50, break_on_hyphens=False)))


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(wrapped_or_not, min_size=1, max_size=3), st.permutations(WORDS), st.integers(1, len(WORDS)))
def test_whatever_words_sentences_or_order_come_with_it(model, tmp_path, texts, words, n_words):
    texts = ["The court sat on a steep bank, by a rock and a plant.", *texts][::-1]
    words = words[:n_words]
    tags = [(text, tag) for text, row in zip(texts, model.tag_batch(texts, words=words), strict=True) for tag in row]
    alone = [model.disambiguate(text, (tag.start, tag.end)) for text, tag in tags]
    senses = [int(p.argmax()) + 1 for p in alone]
    for (_, tag), p in zip(tags, alone, strict=True):
        assert tag.probabilities == pytest.approx(p, abs=1e-4)

    by_name = model.disambiguate(texts[0], words[0], each=True) if tags[0][0] == texts[0] and n_words == 1 else []
    assert [int(p.argmax()) + 1 for p in by_name] == senses[: len(by_name)]
    unasked = {(text, x.start, x.word): x.sense for text in texts for x in model.tag(text)}
    assert all(unasked.get((text, tag.start, tag.word), tag.sense) == tag.sense for text, tag in tags)

    rows = model.usage(texts, words, induce=False)
    assert [(row["word"], row["sense"]) for row in rows] == [(tag.word, tag.sense) for _, tag in tags]
    is_placed = [tag.sense > 0 for _, tag in tags]  # `disambiguate` and `wsi` must choose one of the senses
    assert [row["sense"] for row in rows] == list(np.multiply(senses, is_placed))
    expected = np.multiply([p.max() for p in alone], is_placed)
    assert [row["probability"] for row in rows] == pytest.approx(expected, abs=2e-4)
    from_rows = model.disambiguate_batch([row["text"] for row in rows], [(row["start"], row["end"]) for row in rows])
    assert [p.max() for p in from_rows] == pytest.approx([p.max() for p in alone], abs=1e-4)

    table = [
        {"id": i, "word": x.word, "sentence": text, "start": x.start, "end": x.end} for i, (text, x) in enumerate(tags)
    ]
    (tmp_path / "table").write_text("".join(json.dumps(row) + "\n" for row in reversed(table)))
    result = polylm_torch.wsi(model, tmp_path / "table")
    labels = {int(name): label for of_word in result.key.values() for name, (label,) in of_word.items()}
    assert [int(labels[row["id"]].rpartition(".")[2]) for row in table] == senses and not result.doubtful
    assert [row["sense"] for row in model.usage(table, induce=False)] == [row["sense"] for row in rows]


def test_what_was_read_to_induce_senses_gives_the_answers_of_a_fresh_reading(encoder):
    lines = TOY_CORPUS.read_text().splitlines()[:900]
    bare = polylm_torch.load(encoder)
    rows = bare.usage(lines, ["bank", "steep bank"], language="en")
    induced = polylm_torch.induce(bare, lines, ["bank", "steep bank"], language="en")
    answers = induced.disambiguate_batch([row["text"] for row in rows], [(row["start"], row["end"]) for row in rows])
    assert [row["probability"] for row in rows] == pytest.approx([p.max() for p in answers], abs=2e-4)


@pytest.fixture(scope="module")
def mini():
    return polylm_torch.load("wiki-mini")


def test_no_door_takes_a_saw_for_a_form_of_see(mini, tmp_path):
    text = "He cut it with a saw."
    with pytest.raises(InputError, match=r"'saw' at \(17, 20\) is taken for another word"):
        mini.disambiguate(text, "see")
    with pytest.raises(InputError, match="no form of 'see'"):
        mini.usage([text], ["see"])
    assert mini.tag(text, words=["see"]) == []
    (tmp_path / "table").write_text(f"word\tsentence\nsee\t{text}\n")
    assert "'saw' seems to be another word" in polylm_torch.wsi(mini, tmp_path / "table").doubtful[0]


def test_a_word_that_is_named_as_it_appears_is_the_one_that_tag_gives(mini):
    mini = replace(mini, vocabulary=mini.vocabulary.undescribed(mini.vocabulary.ids))  # as if its senses were trained
    text = "He left the building, and they are building another. The tree has green leaves."
    tags = {tag.start: tag for tag in mini.tag(text)}
    assert [tags[start].word for start in (3, 12, 35, 72)] == ["leave", "building", "build", "leaf"]
    for word, starts in ("left", [3]), ("leaves", [72]):
        for p, start in zip(mini.disambiguate(text, word, each=True), starts, strict=True):
            assert p == pytest.approx(tags[start].probabilities, abs=1e-5)


@pytest.mark.parametrize("word", ["rights", "states", "building"])
def test_a_named_form_has_the_same_senses_at_every_door(mini, word):
    text = "We defend the Bill of Rights, and the states are building on it."
    (tag,) = mini.tag(text, words=[word])
    assert mini.disambiguate(text, word) == pytest.approx(tag.probabilities, abs=1e-5)
    assert len(mini.senses(word)) == len(tag.probabilities)


def test_a_form_that_borrows_senses_is_read_as_its_lemma_is(mini):
    text = "We defend the Bill of Rights."
    assert mini.disambiguate(text, "rights") == pytest.approx(mini.disambiguate(text, "right"), abs=1e-6)


def test_a_phrase_is_read_as_the_mean_of_its_words(mini):
    text = "It was the cold war again."
    parts = [mini.encode(text, word, masked=False) for word in ("cold", "war")]
    assert np.allclose(mini.encode(text, "cold war", masked=False), np.mean(parts, 0), atol=1e-5)


def test_a_phrase_with_one_sense_leaves_its_words_unmarked(mini):
    model = polylm_torch.induce(
        mini, [f"The rock band played to {n} of us." for n in range(30)], ["rock band"], senses=1
    )
    assert model.n_senses("rock band") == 1
    assert [tag.start for tag in model.tag("A rock band sat on a rock.") if tag.word in ("rock", "band")] == [21]


def test_offsets_that_start_at_a_space_are_read_in_any_language(encoder):
    row = {"word": "замок", "sentence": "Старый замок стоит на горе.", "start": 6, "end": 12}
    usage = polylm_torch.usage(encoder, [row], language="ru")
    assert [row["form"].strip() for row in usage] == ["замок"]


def test_a_text_in_place_of_a_path_is_named_as_that(mini):
    with pytest.raises(InputError, match="put a text in a list"):
        mini.usage({"a": "The power of the state. " * 20}, words=["power"])
    with pytest.raises(InputError, match="not a file"):
        mini.usage({"a": "x" * 300}, words=["power"])


@pytest.mark.parametrize("divider", ["-", "\u00ad", "¬", "⸗"])
def test_a_divided_word_is_counted(mini, divider):
    text = f"They had walked for many days along the shore of the sea, and then came to a moun{divider}\ntain.\n"
    assert mini.usage([text], ["mountain"], induce=False).words["mountain"].forms == {"mountain": 1}


def test_a_form_has_its_lemmas_senses_until_it_gets_its_own(mini, caplog):
    lines = [f"The {n} waves broke on the rocks. A rock band played to {n}." for n in range(30)]
    for frequent in None, 1:
        usage = mini.usage(lines, ["rocks"], frequent=frequent, induce=False)
        assert (usage.words["rocks"].forms, usage.words["rocks"].senses_of) == ({"rocks": 30}, "rock")
        assert "rocks (rock)" in " ".join(usage.notes)
    (tag,) = mini.tag(lines[0], words=["rocks"])
    assert tag.word == "rocks" and len(tag.probabilities) == mini.n_senses("rock") and "those of 'rock'" in caplog.text
    assert mini.usage(lines, ["rocks"]).words["rocks"].origin == "induced"

    induced = polylm_torch.induce(mini, lines, ["rocks"])
    n_senses = induced.n_senses("rocks")
    assert induced.forms == {"rocks": {"rocks": 30}} and n_senses != induced.n_senses("rock")
    assert len(induced.senses("rocks")) == len(induced.disambiguate(lines[0], "rocks")) == n_senses
    assert len(induced.tag(lines[0], words=["rocks"])[0].probabilities) == n_senses


def test_a_phrase_and_a_part_of_speech_get_senses_that_every_query_uses(polylm, tmp_path):
    (tmp_path / "words").write_text("steep bank\nplant_nn\n")
    flags = "--text", TOY_CORPUS, "--words_file", tmp_path / "words", "--precision=float32", "--senses=2"
    assert "steep bank: counted steep bank " in polylm("induce", TOY, *flags, "--out", tmp_path / "model").out
    model = polylm_torch.load(tmp_path / "model")
    text = "The otter saw the steep banks and the green plant."
    tags = [tag for tag in model.tag(text) if tag.word != "the"]
    assert [(tag.text, tag.word) for tag in tags] == [("steep banks", "steep bank"), ("plant", "plant_nn")]
    for tag in tags:
        assert model.disambiguate(text, tag.word) == pytest.approx(tag.probabilities, abs=1e-5)
        assert [sense.word for sense in model.senses(tag.word)] == [tag.word] * len(tag.probabilities)
    assert np.array_equal(model.disambiguate(text, "plant"), polylm_torch.load(TOY).disambiguate(text, "plant"))
    assert np.allclose(model.encode(text, "steep bank"), model.encode(text.replace("steep banks", "bank"), "bank"))
    assert "steep bank" not in [x.word for x in model.substitutes(text, "steep bank", top=20)]

    (tmp_path / "text").write_text(text)
    result = polylm("tag", tmp_path / "model", tmp_path / "text", "--words", "steep bank", "bank")
    assert "(steep bank)#" in result.out and "bank: counted banks 1" in result.err
    assert polylm("export", tmp_path / "model", "--format=word2vec", tmp_path / "vectors").status == 0
    assert "\nsteep_bank#1 " in (tmp_path / "vectors").read_text()
    assert polylm("export", tmp_path / "model", "--format=tf", tmp_path / "tf").status == 0
    assert polylm_torch.load(tmp_path / "tf").n_senses("steep_bank") == model.n_senses("steep bank")


def test_a_word_that_a_line_break_divides_is_one_word(polylm, tmp_path):
    (tmp_path / "text").write_text("It filed for bank-\nruptcy after it sold the trans-\nport ships.")
    assert "#" not in polylm("tag", "wiki-mini", tmp_path / "text", "--words", "bank", "port").out
    assert "(transport) ships" in polylm("tag", "wiki-mini", tmp_path / "text", "--words", "transport").out
    *_, last = polylm_torch.tag_files("wiki-mini", tmp_path / "text", ["transport"])
    assert [(tag.text, tag.start, tag.word) for tag in last.tags] == [("port", 0, "transport")]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_wrapped_text_in_a_field_or_a_string_is_read_whole(mini, tmp_path, line_end):
    sentence = "They sat on the grassy bank of the river and fished."
    text = sentence.replace(" bank ", f"{line_end}bank{line_end}")
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": text}))
    expected = mini.disambiguate(sentence, "bank")
    for source in tmp_path / "a.jsonl", [text]:
        (row,) = mini.usage(source, ["bank"])
        assert (row["text"], row["probability"]) == (sentence, pytest.approx(expected.max(), abs=1e-4))
    assert mini.tag(text, words=["bank"])[0].probabilities == pytest.approx(expected, abs=1e-5)


def test_a_field_with_a_paragraph_on_each_line_stays_so(mini):
    paragraphs = ["Rivers", "The river has a steep bank, " + "which goes on and on " * 8 + "for ever.", "A bank lends."]
    assert [row["text"] for row in mini.usage(["\n".join(paragraphs)], ["bank"])] == paragraphs[1:]
    assert [row["text"] for row in mini.usage(["a steep\nbank"], ["bank"], text_format="lines")] == ["bank"]


def test_semeval_2020s_targets_are_counted_where_the_text_marks_them(polylm, tmp_path):
    for name, line in ("old", "we sit on the grassy bank_nn of the river"), ("new", "the bank_nn lend money"):
        (tmp_path / name).write_text("".join(f"{line} {n}\n" for n in range(30)) + "pilots bank to the left\n")
    (tmp_path / "targets.txt").write_text("bank_nn\n")
    flags = "--words_file", tmp_path / "targets.txt", "--json", tmp_path / "out.json"
    assert "counted bank 60" in polylm("usage", "wiki-mini", tmp_path / "old", tmp_path / "new", *flags).out
    bank = json.loads((tmp_path / "out.json").read_text())["words"]["bank_nn"]
    assert (bank["found"], bank["origin"], bank["senses_of"]) == ({"old": 30, "new": 30}, "model", "bank")


def test_qd_is_about_the_lemma_whichever_form_stands_there():
    toy = polylm_torch.load(TOY)
    inflected, lemma = toy.disambiguate_batch(["a steep banks", "a steep bank"], "bank", "disambiguation")
    np.testing.assert_allclose(inflected, lemma, atol=1e-6)


def test_a_word_that_the_tagger_left_inflected_is_repaired(mini):
    assert mini.stream.tokens("The Hot Springs") == ["the", "hot", "springs"]
    repaired = mini.disambiguate(["the", "hot", "spring", "<PL>"], 2)
    np.testing.assert_allclose(mini.disambiguate("The Hot Springs", "spring"), repaired, atol=1e-6)


@pytest.mark.slow
def test_the_memory_for_a_tag_falls_as_one_line_grows():
    model = polylm_torch.load(TOY)
    sentences = TOY_CORPUS.read_text().splitlines()[:1500]

    def peak(text):
        tracemalloc.start()
        n_tags = len(model.tag(text))
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size / n_tags

    peak(sentences[0] + " bank")  # which loads what is kept
    assert peak(" ".join(sentences * 3)) < peak(" ".join(sentences))
