"""Meaning vectors, their map, and senses at two levels, through each call and through a saved folder."""

import json
import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file

import polylm_torch
from polylm_torch import InputError
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.induction.naming import Example, Namer
from polylm_torch.inference.likeness import Likeness
from polylm_torch.inference.meaning import space_of
from tests.helpers import TOY, TOY_CORPUS, as_windows_saves_it, edit

TEXT = "the steep bank was muddy ."


@pytest.fixture(scope="module")
def two_levels(encoder, tmp_path_factory):
    """A folder in which `bank` has eight fine senses, and fewer coarse ones."""
    folder = tmp_path_factory.mktemp("levels") / "model"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "polylm_torch.induction.from_text.likeness_for", lambda _: Likeness(coarse=0.6, fine=2, same_sense=-1)
        )
        model = polylm_torch.induce(encoder, TOY_CORPUS, ["bank"], per_word=100, out=folder)
    assert 1 < model.n_senses("bank") < model.at_granularity("fine").n_senses("bank")
    return folder


@pytest.fixture
def table(tmp_path):
    """Twelve words of the toy corpus, labelled by the length of their sentence."""
    lines = [line.split() for line in TOY_CORPUS.read_text().splitlines()[:600]]
    words = sorted({word for line in lines for word in line if len(word) > 4 and word.isalpha()})[:30]
    rows = [f"{x},{' '.join(line)},{len(line) % 2}\n" for line in lines for x in words if line.count(x) == 1]
    (tmp_path / "table.csv").write_text("word,sentence,label\n" + "".join(row for row in rows if row.count(",") == 2))
    return tmp_path / "table.csv"


def test_a_meaning_is_the_standardised_mean_of_a_words_pieces_and_of_its_window(encoder):
    model = polylm_torch.load(encoder)
    text = "a wet otter swam"
    ids = model.vocabulary.encode(model.stream.tokens(text))
    start, end, _ = model.vocabulary.frame_ids
    network = model.network
    with torch.no_grad():
        stages = network.predict(
            network.inventory(), torch.tensor([[start, *ids, end]]), torch.tensor([len(ids) + 2]), None
        )
    top = stages.stages["prediction"][-2][0, 1:-1]
    first = len(model.stream.tokens("a wet"))
    pieces = top[first : first + len(model.stream.tokens("otter"))]
    space = space_of(model)
    assert len(pieces) > 1
    assert space.word_scales.any(1).tolist() == [False, False, True, False]  # neither the lower layers nor the head
    expected = pieces.mean(0) * space.word_scales[2] + top.mean(0) * space.window_scales - space.offset
    np.testing.assert_allclose(model.meaning(text, "otter"), F.normalize(expected, dim=0), atol=1e-5)


@pytest.mark.parametrize("name", ["encoder", "toy", "wiki-mini"])
def test_any_model_has_meanings_that_depend_on_the_question_alone(encoder, name):
    source = {"encoder": encoder, "toy": TOY}.get(name, name)
    model = polylm_torch.load(source)
    other = "that bank was private , and the judge liked the court ."
    alone = polylm_torch.load(source).meaning(TEXT, "bank")
    together = model.meaning_batch([other, TEXT], "bank")
    np.testing.assert_allclose(together[1], alone, atol=1e-5)
    assert np.linalg.norm(alone) == pytest.approx(1)
    assert model.similarity(TEXT, "bank", TEXT) == pytest.approx(1)
    assert model.similarity(TEXT, "bank", other) == pytest.approx(together[0] @ together[1], abs=1e-5)
    assert model.similarity(TEXT, "bank", other, "court") != pytest.approx(together[0] @ together[1], abs=1e-3)
    assert model.meaning_batch([], "bank").shape == (0, len(alone))


def test_pairs_of_unequal_lists_are_refused():
    with pytest.raises(InputError, match="2 texts, but 1 other"):
        polylm_torch.load(TOY).similarity_batch([TEXT, TEXT], "bank", [TEXT])


def test_a_coarse_sense_is_the_sum_of_its_fine_ones(two_levels):
    model = polylm_torch.load(two_levels)
    fine = model.disambiguate(TEXT, "bank", granularity="fine")
    coarse = model.disambiguate(TEXT, "bank")
    for sense in model.senses("bank"):
        assert coarse[sense.number - 1] == pytest.approx(sum(fine[part.number - 1] for part in sense.finer))
        assert sense.prior == pytest.approx(sum(part.prior for part in sense.finer))
        assert {part.coarse for part in sense.finer} == {sense.number}
        np.testing.assert_allclose(sense.vector, sum(x.prior * x.vector for x in sense.finer) / sense.prior, atol=1e-5)


@pytest.mark.parametrize("granularity", ["coarse", "fine"])
def test_every_call_and_command_takes_the_level(polylm, two_levels, tmp_path, granularity):
    model = polylm_torch.load(two_levels)
    level = {"granularity": granularity}
    p = polylm_torch.load(two_levels, **level).disambiguate(TEXT, "bank")
    assert len(p) == (8 if granularity == "fine" else model.n_senses("bank"))
    (tmp_path / "text").write_text(TEXT)
    (tmp_path / "table.tsv").write_text(f"word\tsentence\nbank\t{TEXT}\n")
    (line,) = polylm_torch.tag_files(model, tmp_path / "text", **level)
    for tag in model.tag(TEXT, **level)[0], line.tags[0]:
        assert tag.probabilities == pytest.approx(p)
    (listed,) = polylm_torch.list_senses(model, ["bank"], text=[TEXT], **level)
    assert [sense.count for sense in listed] == np.eye(len(p))[p.argmax()].tolist()
    assert model.usage([TEXT], ["bank"], **level)[0]["probability"] == pytest.approx(p.max(), abs=1e-4)
    key = polylm_torch.wsi(model, tmp_path / "table.tsv", **level).key
    assert key["bank"]["bank.1"] == {f"bank.{p.argmax() + 1}": pytest.approx(p.max(), abs=1e-4)}
    polylm_torch.export(model, tmp_path / "vectors.txt", "word2vec", **level)
    assert (tmp_path / "vectors.txt").read_text().count("\nbank#") == len(p)

    flag = f"--granularity={granularity}"
    tagged = json.loads(polylm("tag", two_levels, tmp_path / "text", "--format=jsonl", flag).out)
    assert tagged["tags"][0]["probabilities"] == pytest.approx(p)
    shown = polylm("senses", two_levels, "bank", "--neighbours=0", flag).out
    assert shown.count("bank#") == len(p)
    assert shown.count("fine #") == (8 if granularity == "coarse" else 0)


def test_a_wrong_level_or_too_many_senses_are_refused(encoder):
    with pytest.raises(InputError, match="granularity is"):
        polylm_torch.load(TOY).disambiguate(TEXT, "bank", granularity="medium")
    with pytest.raises(InputError, match="room for 8 senses"):
        polylm_torch.induce(encoder, TOY_CORPUS, ["bank"], senses=9)


def test_saving_converting_and_inducing_other_words_change_no_answer(polylm, two_levels, tmp_path):
    model = polylm_torch.load(two_levels, granularity="fine")
    model.save(tmp_path / "saved")
    assert polylm("convert", two_levels, tmp_path / "converted").status == 0
    polylm_torch.induce(two_levels, TOY_CORPUS, ["rock"], per_word=20, out=tmp_path / "more")
    for name in "saved", "converted", "more":
        other = polylm_torch.load(tmp_path / name, granularity="fine")
        np.testing.assert_allclose(*(x.disambiguate(TEXT, "bank") for x in (model, other)), atol=1e-4)
        assert other.vocabulary.groups["bank"] == model.vocabulary.groups["bank"]


def test_a_words_senses_do_not_depend_on_how_it_is_read_beside_others(two_levels):
    """`rock` is read from r, as a word of an older folder is."""
    model = polylm_torch.induce(two_levels, TOY_CORPUS, ["rock"], per_word=40, senses=3)
    del model.centres["rock"]
    text = "the rock lay on the bank ."
    expected = [model.for_training().disambiguate(text, "rock"), model.disambiguate(text, "bank")]
    assert [tag.probabilities for tag in model.tag(text)] == [pytest.approx(p, abs=1e-5) for p in expected]


def test_training_keeps_the_levels_and_reads_them_from_r(train, two_levels, tmp_path):
    assert train("run", "--init_from", two_levels, "--steps=2").status == 0
    trained = read_checkpoint(tmp_path / "run").model
    assert not trained.centres
    assert trained.n_senses("bank") == polylm_torch.load(two_levels).n_senses("bank")


def test_a_damaged_meaning_file_or_group_is_refused(polylm, two_levels, tmp_path):
    folder = shutil.copytree(two_levels, tmp_path / "model")
    path = folder / "meaning.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(tensors | {"centres.weights": tensors["centres.weights"][1:]}, path)
    assert polylm("info", folder).refused("meaning.safetensors", "checksum")
    edit(folder / "config.json", '"meaning.safetensors"', '"other"')
    assert polylm("info", folder).refused("meaning.safetensors", "names and sizes")
    path.unlink()
    assert polylm("info", folder).refused("meaning.safetensors")
    edit(folder / "vocab.json", '"groups":{"bank":[0', '"groups":{"bank":[9')
    assert polylm("info", folder).refused("groups of 'bank'")


def test_a_map_is_saved_slim_and_outlives_inducing_and_training(polylm, train, hub, table, tmp_path):
    result = polylm("learn_map", "hf://team/tiny", table, "--slim", "--out", tmp_path / "map", "--precision=float32")
    assert result.status == 0
    assert "AUC on held-out words" in result.out
    assert "through a learned map" in polylm("info", tmp_path / "map").out
    expected = polylm_torch.learn_map(polylm_torch.load(hub.served), table)
    assert expected.meaning(TEXT, "bank").shape == (8,)
    pair = TEXT, "bank", "that bank was private ."
    polylm_torch.induce(tmp_path / "map", TOY_CORPUS, ["bank"], per_word=20, out=tmp_path / "senses", slim=True)
    assert train("run", "--init_from", tmp_path / "senses", "--nouse_disambiguation_layer", "--steps=1").status == 0
    for name in "map", "senses", "run":
        assert polylm_torch.load(tmp_path / name).similarity(*pair) == pytest.approx(
            expected.similarity(*pair), abs=0.01
        )


def test_a_table_as_windows_saves_it_gives_the_same_map(encoder, table, tmp_path):
    (tmp_path / "windows.csv").write_bytes(as_windows_saves_it(table.read_text().replace(",", ";")))
    first, second = (polylm_torch.learn_map(encoder, path) for path in (table, tmp_path / "windows.csv"))
    assert torch.equal(first.space.map, second.space.map)


def test_a_table_with_too_little_to_learn_from_is_refused(polylm, encoder, tmp_path):
    (tmp_path / "few.csv").write_text(f"word,sentence,label\nbank,{TEXT},a\n")
    (tmp_path / "unlabelled.csv").write_text(f"word,sentence\nbank,{TEXT}\n")
    assert polylm("learn_map", encoder, tmp_path / "few.csv", "--out", tmp_path / "out").refused("needs 8 words")
    assert polylm("learn_map", encoder, tmp_path / "unlabelled.csv", "--out", tmp_path / "out").refused("`label`")
    assert not (tmp_path / "out").exists()


def test_outside_english_a_sense_is_named_by_whole_words_of_its_sentences(encoder):
    texts = [f"Sie zahlt das Geld bei der Bank und nimmt {n} Kredite" for n in range(5)]
    texts += [f"Sie zahlt und sitzt auf der Bank neben {n} Blumen" for n in range(5)]
    examples = [Example(text, text.index("Bank"), text.index("Bank") + 4) for text in texts]
    is_money = torch.arange(10) < 5
    namer = Namer(polylm_torch.load(encoder).in_language("de"))
    money, bench = namer.names("Bank", examples, torch.zeros(10, 16), torch.stack([is_money, ~is_money]))
    assert money == ["Geld", "nehmen", "Kredit", "zahlen"]
    assert bench == ["sitzen", "Blume", "zahlen"]
