"""No text is read twice, and the cache never changes an answer."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

import polylm_torch
from polylm_torch.inference import cache
from tests.helpers import TOY, TOY_CORPUS

LINES = [line for line in TOY_CORPUS.read_text().splitlines() if line.split().count("bank") == 1][:60]


@pytest.fixture(autouse=True)
def file(monkeypatch, tmp_path):
    monkeypatch.setenv("POLYLM_CACHE", str(tmp_path))
    return tmp_path / "vectors/vectors.sqlite"


@pytest.fixture
def read(monkeypatch):
    """The queries that reach the encoder."""
    queries = []
    read_meanings = cache.read_meanings

    def spy(model, asked, reading):
        queries.extend(asked)
        return read_meanings(model, asked, reading)

    monkeypatch.setattr(cache, "read_meanings", spy)
    return queries


def scores(model, lines=LINES):
    return [match.score for match in model.find(lines, "a steep [bank]", min_score=-1, language="en")]


def uncached(monkeypatch, model):
    with monkeypatch.context() as patch:
        patch.setenv(cache.SIZE_VARIABLE, "0")
        return scores(model)


def test_other_senses_groups_and_commands_read_nothing_again(encoder, read):
    model = polylm_torch.load(encoder)
    rows = list(model.usage(LINES, ["bank"], language="en"))
    assert len(read) == len(set(LINES))  # though it both induced and labelled
    rows[0]["name"] = "mine"
    taught = model.teach(rows, language="en")
    assert taught.usage({"a": LINES[:9], "b": LINES[9:]}, ["bank"], language="en")[0]["name"] == "mine"
    taught.find(LINES, LINES[0].replace("bank", "[bank]"), language="en")
    assert len(read) == len(set(LINES))


@pytest.mark.parametrize("change", ["one embedding", "one weight", "precision", "senses of a trained model"])
def test_no_entry_is_stale(monkeypatch, encoder, change):
    model = polylm_torch.load(TOY if change.startswith("senses") else encoder)
    model = model.teach([("court", "the court", "a")], language="en")  # which fixes its space
    before = scores(model)
    if change == "one embedding":
        model.weights["embeddings"][model.network.sense_rows[model.vocabulary.id("the"), 0]] *= -1
    elif change == "one weight":
        model.weights["prediction.bert.embeddings.LayerNorm.bias"][0] += 1
    elif change == "precision":
        model = model.on(precision=cache.torch.bfloat16)
    else:
        model.weights["biases"][model.network.sense_rows[model.vocabulary.id("bank"), 0] - 1] += 9
        model.weights["biases"][model.network.sense_rows[model.vocabulary.id("the"), 0] - 1] += 9
    assert scores(model) == uncached(monkeypatch, model)
    assert scores(model) != before or change.startswith("senses")


@pytest.mark.parametrize("damage", ["a value", "swapped values", "the file", "the folder"])
def test_damage_costs_only_time(encoder, file, damage):
    model = polylm_torch.load(encoder)
    expected = scores(model)
    if damage == "the file":
        file.write_bytes(b"x" * 5000)
    elif damage == "the folder":
        file.unlink()
        file.mkdir()
    else:
        other = "zeroblob(length(value))" if damage == "a value" else "(SELECT min(value) FROM entries)"
        with sqlite3.connect(file) as database:
            database.execute(f"UPDATE entries SET value = {other}")
    assert scores(model) == pytest.approx(expected, abs=2e-4) == scores(model)


def test_it_keeps_to_its_size_and_drops_the_oldest(file):
    store = cache._Store(file, most_bytes=1_000_000)
    keys = [b"%d" % number for number in range(600)]
    for start in range(0, 600, 100):
        store.put(dict.fromkeys(keys[start : start + 100], b"x" * 4000))
    assert 500_000 < file.stat().st_size <= 1_000_000
    assert list(store.get([keys[0], keys[-1]])) == [keys[-1]]


def test_runs_share_it_and_it_can_be_switched_off(monkeypatch, encoder, file, read):
    model = polylm_torch.load(encoder)
    expected = uncached(monkeypatch, model)
    assert not file.parent.exists()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scores, [model] * 4)) == [pytest.approx(expected, abs=2e-4)] * 4
    read.clear()
    scores(model)
    assert not read and file.parent.stat().st_mode & 0o077 == 0
    monkeypatch.setenv(cache.SIZE_VARIABLE, "big")
    with pytest.raises(polylm_torch.InputError, match="megabytes"):
        scores(model)
