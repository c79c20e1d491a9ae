"""Each probe on made-up data, with a model whose layers are planted so that the answer is known."""

import json
import random
import tarfile

import numpy as np
import pytest
import torch

import polylm_torch
from polylm_torch.analysis.probes import ProbeOptions
from polylm_torch.analysis.probes.fitters import Fitters
from polylm_torch.analysis.probes.labelled import read_labelled
from polylm_torch.analysis.probes.paraphrase import read_pairs
from polylm_torch.analysis.probes.word_vectors import all_word_vectors
from polylm_torch.errors import InputError
from polylm_torch.inference.fillers import Filled, log_probabilities
from polylm_torch.inference.passes import Query
from polylm_torch.inference.predictions import token_probabilities
from polylm_torch.model.prism import BANDS
from polylm_torch.text.vocabulary import Vocabulary
from tests.helpers import TOY, as_windows_saves_it
from tests.planted import planted_model

WORDS = ["ant", "bee", "cat", "dog", "eel", "fox", "eat", "bank"]


def itself(x):
    return x


def next_word(x):
    return x.roll(-1, 1)


def nothing(x):
    return torch.ones_like(x)


@pytest.fixture
def planted(monkeypatch):
    """A model with these functions of its input as layers. Each sense's embedding is an axis of its own."""

    def make(*layers, max_seq_len=16):
        counts = [(word, 99 - i) for i, word in enumerate(WORDS)]
        vocabulary = Vocabulary.from_counts(counts, 0).with_senses({"bank": 2})
        model = planted_model(monkeypatch, vocabulary, layers, max_seq_len)
        model.network.embeddings.data = torch.eye(vocabulary.n_sense_rows, 16)
        return model

    return make


def conllu(sentences, documents=False):
    def block(words, tags):
        rows = (
            f"{i}\t{w}\t_\tX\t{tag}\t_\t0\t_\t_\t_\n" for i, (w, tag) in enumerate(zip(words, tags, strict=True), 1)
        )
        return "# newdoc\n" * documents + "# text\n1-2\tantbee" + "\t_" * 8 + "\n" + "".join(rows) + "\n"

    return "".join(block(*sentence) for sentence in sentences)


def tagged_by_the_next_word(n, seed=0):
    rng = random.Random(seed)
    return conllu((words, [*words[1:], "end"]) for words in (rng.choices(WORDS[:6], k=9) for _ in range(n)))


def column(figures, name="test"):
    return {row: cells[name] for row, cells in figures["scores"].items()}


def test_layers_finds_the_one_that_holds_the_tags(planted, tmp_path):
    (tmp_path / "x-train.conllu").write_text(tagged_by_the_next_word(100))
    (tmp_path / "x-test.conllu").write_text(tagged_by_the_next_word(40, seed=1))
    figures = planted(nothing, next_word, itself).probe("layers", tmp_path)
    scores = column(figures)
    assert scores.pop("1") == scores.pop("mix") == 1 and max(scores.values()) < 0.25 and len(scores) == 3
    assert figures["mix"]["1"] > 0.8 and figures["words"] == {"train": 900, "test": 360}
    assert figures["baselines"]["the word's commonest label"]["test"] < 0.25


@pytest.mark.parametrize("copy", ["not-to-release/sources/blog.conllu", "by-genre/blog.conllu", "all.conllu"])
def test_a_copy_of_the_test_set_is_not_trained_on(tmp_path, copy):
    (tmp_path / "x-train.conllu").write_text(tagged_by_the_next_word(100))
    (tmp_path / "x-test.conllu").write_text(tagged_by_the_next_word(40, seed=1))
    clean = read_labelled(tmp_path, ProbeOptions())
    (tmp_path / copy).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / copy).write_text(tagged_by_the_next_word(30, seed=1))
    assert read_labelled(tmp_path, ProbeOptions()) == clean


def test_a_training_set_that_is_all_copied_is_refused(tmp_path):
    for name in "train", "dev", "test":
        (tmp_path / f"x-{name}.conllu").write_text(tagged_by_the_next_word(40))
    with pytest.raises(InputError, match="nothing is left to train on"):
        read_labelled(tmp_path, ProbeOptions())


def test_layers_finds_the_one_that_holds_the_senses(planted, tmp_path):
    keys = {"eel": "bank%1:17:01::", "fox": "bank%1:14:00::"}
    for path, cues in (
        ("Training_Corpora/S/semcor", ["eel", "fox"] * 20),
        ("Evaluation_Datasets/t/t", ["fox"] * 3 + ["eel"]),
    ):
        (tmp_path / path).parent.mkdir(parents=True)
        nodes = (f'<instance id="i{i}" lemma="bank" pos="NOUN">bank</instance><wf>{x}</wf>' for i, x in enumerate(cues))
        (tmp_path / f"{path}.data.xml").write_text(f"<corpus><text>{''.join(nodes)}</text></corpus>")
        (tmp_path / f"{path}.gold.key.txt").write_text("".join(f"i{i} {keys[x]}\n" for i, x in enumerate(cues)))
    (tmp_path / "index.sense").write_text(f"{keys['eel']} 00000001 1 0\n{keys['fox']} 00000002 2 0\n")
    (tmp_path / "data.noun").write_text("00000001 | a shore\n00000002 | a firm\n")
    figures = planted(nothing, next_word, itself, max_seq_len=128).probe("layers", tmp_path, wordnet=tmp_path)
    scores = column(figures, "t")
    assert scores.pop("1") == scores.pop("mix") == 1 and max(scores.values()) < 1
    assert figures["baselines"] == {"first sense": {"t": 0.25}} and max(figures["mix"], key=figures["mix"].get) == "1"


@pytest.mark.parametrize("band, coefficient", [("mid-low", 2), ("mid", 6), ("mid-high", 20), ("high", 50)])
def test_bands_finds_the_one_that_holds_a_wave(planted, tmp_path, band, coefficient):
    wave = torch.cos(torch.pi * coefficient * (torch.arange(128) + 0.5) / 128)
    rng, tags = random.Random(0), ["up" if x > 0 else "down" for x in wave[1:-1]]
    (tmp_path / "a.conllu").write_text(conllu(((rng.choices(WORDS, k=126), tags) for _ in range(30)), documents=True))
    model = planted(lambda x: x + wave[:, None] * torch.eye(16)[15], nothing, max_seq_len=128)
    scores = column(model.probe("bands", tmp_path / "a.conllu", layer=0))
    assert min(scores.pop(band), scores.pop("unfiltered")) > 0.9 and max(scores.values()) < 0.8


def test_bands_reads_topics_from_the_lowest_but_not_from_headers(planted, tmp_path):
    rng = random.Random(0)
    for label, words in ("small", WORDS[:4]), ("large", WORDS[2:6]):
        (tmp_path / "news" / label).mkdir(parents=True)
        for number in range(10):
            post = f"From: André\nSubject: {label}\n  folded\n\n{' '.join(rng.choices(words, k=60))}\n"
            (tmp_path / "news" / label / str(number)).write_text(post, "latin-1")
    with tarfile.open(tmp_path / "news.tgz", "w:gz") as archive:
        archive.add(tmp_path / "news", "news")
    model = planted(itself, max_seq_len=64)
    with pytest.raises(InputError, match=f"{tmp_path.name}/news.tgz/news/large/0, line 1.*--encoding"):
        model.probe("bands", tmp_path / "news.tgz")
    for seed in range(4):  # two documents, so one of each
        assert model.probe("bands", tmp_path / "news", encoding="latin-1", sample=120, seed=seed)["labels"] == 2
    figures = model.probe("bands", tmp_path / "news.tgz", encoding="latin-1")
    scores = column(figures)
    assert (figures["level"], figures["words"]) == ("document", {"train": 960, "test": 240})
    assert scores["low"] == 1 and scores["high"] < 0.9


def test_bands_reads_utterances_from_the_middle(planted, tmp_path):
    for name, other in ("train/1", 0), ("train/2", 1), ("val/3", 2), ("test/4", 3):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"A|{'ant ' * (20 + other)}|a\nB|{'bee ' * (19 + other)}||b\n" * 3)
    scores = column(figures := planted(itself, max_seq_len=128).probe("bands", tmp_path), "dev")
    assert figures["level"] == "utterance" and scores["mid"] > 0.9 and scores["low"] < 0.6


@pytest.fixture
def eater(planted):
    """`eat` makes each noun likelier than the one before it, and `ant` makes `cat` likelier still."""
    weights = torch.zeros(16, 16)
    weights[1 + WORDS.index("eat"), 1:7], weights[1, 3] = torch.arange(6.0), 5
    return planted(lambda x: (x.sum(1, keepdim=True) @ weights).expand_as(x), max_seq_len=32)


def test_fit_agrees_with_ratings_in_the_planted_order(eater, tmp_path):
    nouns = ["bee", "cat", "dog", "eel", "fox"]
    rows = [f"eat,{noun},A1,{rating}" for rating, noun in enumerate(nouns)] + ["eat,yak,A1,7", "hum,cat,A1,1"]
    (tmp_path / "a.csv").write_text("\n".join(["verb,noun,role,score", *rows]))
    figures = eater.probe("fit", tmp_path / "a.csv")
    assert (figures["spearman"], figures["scored"], figures["rows"]) == (pytest.approx(1), 5, 7)
    assert np.diff(eater.fit("eat", "agent", nouns)) == pytest.approx(1, abs=1e-5)
    for arguments, cause in (
        (("eat", "A1", ["yak"]), "'yak'"),
        (("eat", "A9", nouns), "role"),
        (("eat", "A1", "cat"), "list"),
    ):
        with pytest.raises(InputError, match=cause):
            eater.fit(*arguments)


def test_fit_takes_off_half_of_what_a_noun_owes_to_being_common(eater):
    before = eater.fit("eat", "patient", ["bee", "cat"])
    eater.network.biases.data[WORDS.index("cat")] += 2
    after = eater.fit("eat", "patient", ["bee", "cat"])
    assert np.diff(after) - np.diff(before) == pytest.approx(1, abs=1e-5)


def test_a_word_of_several_pieces_is_their_mean(encoder):
    model = polylm_torch.load(encoder)
    (word,) = model.stream.analyse(["otters"])
    pieces = [type(word)(piece) for piece in (word.stem, *word.suffixes)]
    whole, apart = all_word_vectors(model, [[word]]), all_word_vectors(model, [pieces])
    assert len(pieces) > 2 and whole[0].numpy() == pytest.approx(apart.float().mean(0).numpy(), abs=0.01)


def test_fit_on_pairs_of_patients_and_on_ready_sentences(eater, tmp_path):
    (tmp_path / "a.csv").write_bytes(as_windows_saves_it("agent,verb,cong_patient,incong_patient\nant,eat,cat,dog\n"))
    figures = eater.probe("fit", tmp_path / "a.csv")
    assert (figures["accuracy"], figures["baselines"]["without the agent"]["all"]) == (1, 0)
    for name, form in ("a.tsv", "we eat the {} ."), ("a_SBJ.tsv", "the {} will eat ."):
        rows = (f"{form.format(noun)}\t{-index}\n" for index, noun in enumerate(WORDS[1:6]))
        (tmp_path / name).write_text("sentence\tmean_rat\n" + "".join(rows))
        assert eater.probe("fit", tmp_path / name)["spearman"] == pytest.approx(-1)


@pytest.mark.parametrize("language, opening", [("en", "it is the"), ("de", "")])
def test_only_english_sentences_have_english_words_in_their_baseline(encoder, language, opening):
    model = polylm_torch.load(encoder).in_language(language)
    fits = Fitters(model).of_sentences([Filled("a steep", "bank", ".")], [])
    assert fits.alone == pytest.approx(log_probabilities(model, [Filled(opening, "bank", ".")]))


def test_a_fillers_probability_is_that_of_its_pieces_in_turn(encoder):
    model = polylm_torch.load(encoder)
    first, second = model.stream.corpus_tokens("banks")

    def log_p(tokens, index, piece):
        query = Query.of_token(model.vocabulary.encode(tokens), index)
        return np.log(next(token_probabilities(model, [query]))[model.vocabulary.id(piece)])

    expected = log_p(["the", first, "[MASK]", "."], 1, first) + log_p(["the", first, second, "."], 2, second)
    assert log_probabilities(model, [Filled("the", "banks", ".")]) == pytest.approx([expected], abs=1e-4)


def test_paraphrase_tells_the_four_kinds_apart(planted, tmp_path):
    model = planted(next_word, lambda x: next_word(x).roll(7, -1))
    # With the last layer's shift, `ant` after `bank` chooses its first sense, and `bee` its second.
    lines = ["cat dog eel\tfox dog cat\t0-0 1-1", "bank ant\tbank ant\t0-0 0-1", "bank ant\tbank ant\t0-0"]
    (tmp_path / "a.tsv").write_text("\n".join([*lines, "bank bee\tbank bee\t0-0", "bank ant\tbank bee\t0-0"]))
    figures = model.probe("paraphrase", tmp_path / "a.tsv")
    assert list(figures["word_pairs"].values()) == [4, 4, 1, 14]
    assert list(figures["baselines"]["input"].values()) == pytest.approx([1, 1, 0, 0], abs=1e-3)
    assert list(figures["scores"]["0"].values()) == pytest.approx([2 / 4, 3 / 4, 1, 2 / 14], abs=1e-3)
    assert [figures[name] for name in ("same_sense", "same_sense_by_chance")] == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize(
    "probe, name, text",
    [
        ("layers", "a.conllu", tagged_by_the_next_word(50)),
        ("bands", "a.txt", "speaker|text|tag\n" + "A|the bank|sd\nB|the river|qy\n" * 30),
        ("fit", "a.csv", "verb,noun,role,score\nbank,river,A0,1\nbank,money,A0,2.5\nbank,bank,A1,4\n"),
        ("paraphrase", "a.tsv", "0:0\tthe bank\tN/A\ta bank\tN/A\t1\t1\t0-0 1-1\t\t\n"),
    ],
    ids=lambda value: value.split()[0],
)
def test_the_command_on_a_bare_encoder_and_on_a_file_from_windows(polylm, encoder, tmp_path, probe, name, text):
    (tmp_path / name).write_text(text)
    clean = polylm(
        "probe", probe, encoder, tmp_path / name, "--json", tmp_path / "a.json", "--plot", tmp_path / "a.svg"
    )
    assert clean.status == 0 and "baseline: " in clean.out and "<svg" in (tmp_path / "a.svg").read_text()
    assert json.loads((tmp_path / "a.json").read_text())["scores"]
    (tmp_path / name).write_bytes(as_windows_saves_it(text))
    assert polylm("probe", probe, encoder, tmp_path / name).out == clean.out


@pytest.mark.parametrize(
    "probe, name, text, causes",
    [
        ("layers", "a.conllu", "1 a _ X X _ 0 _ _ _\n", ["line 1", "ten columns"]),
        ("layers", "a.txt", "some text\n", ["no CoNLL-U"]),
        ("bands", "a.txt", "A|a bank|sd\n" * 60, ["2 to 5,000 labels", "'sd'"]),
        ("bands", "a.txt", "A|a bank|sd\nB|a bank\n", ["line 2", "speaker|text|tag"]),
        ("bands", "a.txt", "A|a|x\nA|a|y\n" * 2 + "A|a|z\n", ["the test set has no label of the training"]),
        ("bands", "a.txt", "a bank|A|sd\n" * 9, ["in that order"]),
        ("bands", "a.txt", "A|a bank|sd|1\n" * 9, ["three columns"]),
        ("bands", "a.txt", "A|a bank|sd\n", ["too little text"]),
        ("fit", "a.csv", "verb,noun\n", ["verb,noun,role,score"]),
        ("fit", "a.csv", "verb,noun,role,score\na,b,A0,high\n", ["line 2", "no number"]),
        ("fit", "a.csv", "verb,noun,role,score\na,b,A0,1\na,,A0,1\n", ["line 3", "`noun`"]),
        ("fit", "a.csv", "verb,noun,role,score\nzzz,b,A0,1\n", ["none of the 1 rows"]),
        ("paraphrase", "a.tsv", "a b\ta\t1-1\n", ["line 1", "'1-1'"]),
    ],
)
def test_bad_data(polylm, tmp_path, probe, name, text, causes):
    (tmp_path / name).write_text(text)
    assert polylm("probe", probe, TOY, tmp_path / name).refused(*causes)


def test_a_vectors_bands_add_up_to_it():
    model, text = polylm_torch.load(TOY), "we sat on the steep bank of the river"
    for ask in (lambda **x: model.encode(text, "bank", **x)), (lambda **x: model.word_vectors(text, **x).vectors):
        assert sum(ask(band=band) for band in BANDS) == pytest.approx(ask(), abs=1e-5)
    assert np.ptp(model.word_vectors(text, band="low").vectors, axis=1).max() < 1e-5
    with pytest.raises(InputError, match="mid-low"):
        model.encode(text, "bank", band="lowest")


@pytest.mark.parametrize("line", ['A\t"a, ""b"""\tsd', 'A,"a, ""b""",sd,', 'A;a, "b";sd;;\n;;', 'A|a, "b"|sd'])
def test_dialogues_as_spreadsheets_save_them(tmp_path, line):
    (tmp_path / "a.csv").write_text(f"{line}\n" * 5)
    assert read_labelled(tmp_path / "a.csv", ProbeOptions()).parts["test"] == [[('a, "b"', "sd")]]


def test_a_paraphrases_own_quotation_marks_are_told_from_a_spreadsheets(tmp_path):
    (tmp_path / "a.tsv").write_text('" a "\t" a "\t2-2\n""" a """\t""" a """\t2-2')
    assert [pair.sentences for pair in read_pairs(tmp_path / "a.tsv", None)] == [(['"', "a", '"'],) * 2] * 2
