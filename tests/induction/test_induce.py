"""`polylm induce`, and what can be done with its result."""

import itertools
import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch

import polylm_torch
from parity.options import CheckOptions
from parity.run import run_check
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.cli.main import main
from polylm_torch.induction import vectors
from polylm_torch.inference.likeness import Likeness
from polylm_torch.inference.passes import MASKED, VISIBLE
from polylm_torch.occurrences.locating import locate
from polylm_torch.occurrences.vectors import meanings_of, senses_from_vectors
from tests.helpers import TOY_CORPUS, as_windows_saves_it, contents, edit, needs_tensorflow, query_about

WORDS = "bank", "otter"  # one piece of the tiny encoder's, and several
SENTENCES = "the steep bank was muddy .", "a wet otter swam past ."


def arguments(model, out, *more, text=TOY_CORPUS):
    flags = "--per_word=60", "--precision=float32", "--words", *WORDS, *more
    return [str(word) for word in ("induce", model, "--text", text, "--out", out, *flags)]


@pytest.fixture(autouse=True, scope="module")
def senses_for_a_random_encoder():
    """Its vectors mean nothing, so their likeness must not be a reason to merge clusters."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "polylm_torch.induction.from_text.likeness_for", lambda _: Likeness(coarse=2, fine=2, same_sense=-1)
        )
        yield


@pytest.fixture(scope="module")
def induced(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("induced") / "model"
    assert main(arguments(encoder, folder)) == 0
    return folder


def answers(model):
    return np.concatenate(polylm_torch.load(model).disambiguate_batch(SENTENCES, WORDS))


def test_senses_leave_the_encoder_as_it_was(encoder, induced):
    before, after = polylm_torch.load(encoder), polylm_torch.load(induced)
    assert min(map(after.n_senses, WORDS)) > 1 and after.n_senses("steep") == 1
    text = "the otter saw the bank ."
    np.testing.assert_allclose(*(model.encode(text, "saw") for model in (before, after)), atol=1e-5)
    assert "otter" not in [substitute.word for substitute in after.substitutes(text, "otter", top=1000)]
    assert after.model.biases[after.model.sense_rows[after.word_id("otter"), 0] - 1] < -10
    assert sum(sense.prior for sense in after.senses("otter")) == pytest.approx(1)


def test_every_form_gets_the_lemmas_senses_in_one_pass(induced):
    model, text = polylm_torch.load(induced), "Banks and otters, but no embankment."
    passes = []
    model.model.encoder("prediction").register_forward_hook(lambda _, inputs, __: passes.append(len(inputs[0])))
    tags = model.tag(text)
    assert [(tag.text, tag.word) for tag in tags] == [("Banks", "bank"), ("otters", "otter")] and passes == [1]
    np.testing.assert_allclose(tags[1].probabilities, model.disambiguate(text, "otters"), atol=1e-6)
    otters = locate(model, text, "otters")
    visible, masked = (senses_from_vectors(model, otters, *meanings_of(model, otters, x))[0] for x in (VISIBLE, MASKED))
    assert visible.probabilities.max() == pytest.approx(max(tags[1].probabilities)) != masked.probabilities.max()


def test_a_word_has_context_on_both_sides_anywhere_in_a_long_text(induced):
    model, tokens = polylm_torch.load(induced), ["bank"] * 200
    queries = [query_about(model, tokens, index) for index in range(20, 180)]
    assert min(min(query.slot.start, len(query.ids) - 1 - query.slot.start) for query in queries) >= 7


def test_the_commands_take_it(polylm, encoder, induced, tmp_path):
    rows = "".join(f"{word}\t{text}\t{n}\n" for n in "ab" for word, text in zip(WORDS, SENTENCES, strict=True))
    (tmp_path / "table").write_text("word\tsentence\tlabel\n" + rows)
    assert "unknown to the model: 0" in polylm("wsi", induced, tmp_path / "table").out
    assert "otter#2" in polylm("senses", induced, "otter").out
    assert "100.0" in polylm("compare", encoder, induced).out
    assert polylm("export", induced, "--format=word2vec", tmp_path / "vectors").status == 0
    assert "\notter#2 " in (tmp_path / "vectors").read_text()
    assert polylm("export", induced, "--format=tf", tmp_path / "tf").status == 2


def test_a_killed_run_goes_on_to_the_same_model(polylm, monkeypatch, encoder, tmp_path):
    monkeypatch.setattr(vectors, "PASSAGES_AT_ONCE", 30)
    assert polylm(*arguments(encoder, tmp_path / "straight")).status == 0
    calls, real = itertools.count(), vectors._reader

    def until_killed(read, occurrences):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return read(occurrences)

    monkeypatch.setattr(vectors, "_reader", lambda *given: partial(until_killed, real(*given)))
    assert polylm(*arguments(encoder, tmp_path / "resumed")).status == 130
    (saved,) = tmp_path.glob(".resumed.unfinished/*.vectors")
    saved.write_bytes(saved.read_bytes() + b"half a vector")
    assert "resuming with" in polylm(*arguments(encoder, tmp_path / "resumed")).err
    assert list(contents(tmp_path / "resumed").values()) == list(contents(tmp_path / "straight").values())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["resumed", "straight"]


def test_text_as_windows_saves_it_gives_the_same_senses(polylm, encoder, induced, tmp_path):
    (tmp_path / "text").write_bytes(as_windows_saves_it(TOY_CORPUS.read_text()))
    assert polylm(*arguments(encoder, tmp_path / "model", text=tmp_path / "text")).status == 0
    np.testing.assert_array_equal(answers(tmp_path / "model"), answers(induced))


def test_inducing_again_replaces_senses_and_reports_rare_words(polylm, induced, tmp_path):
    (tmp_path / "words").write_text("Bank 8\n\nunicorn\n")
    flags = "--words_file", tmp_path / "words", "--per_word=20", "--seed=1", "--json", tmp_path / "report"
    result = polylm("induce", induced, "--text", TOY_CORPUS, "--out", tmp_path / "again", *flags)
    report = json.loads((tmp_path / "report").read_text())
    assert "unicorn (0)" in result.out and (list(report["words"]), report["too_rare"]) == (["bank"], {"unicorn": 0})
    old, new = polylm_torch.load(induced), polylm_torch.load(tmp_path / "again")
    assert new.n_senses("bank") == len(report["words"]["bank"]["senses"])
    np.testing.assert_allclose(
        *(model.disambiguate("an otter by the bank", "otter") for model in (old, new)), atol=1e-5
    )


def test_with_no_words_the_frequent_ones_get_senses(polylm, encoder, tmp_path):
    flags = "--frequent=3", "--per_frequent_word=20", "--json", tmp_path / "report"
    assert polylm("induce", encoder, "--text", TOY_CORPUS, "--out", tmp_path / "model", *flags).status == 0
    words = json.loads((tmp_path / "report").read_text())["words"]
    assert len(words) == 3 and not {"the", "a", "."} & words.keys()


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--words", "unicorn"], "no word got senses"),
        (["--words", "bank\x1b"], "printable"),
        (["--words", "[MASK]"], "own marks"),
        (["--language", "German"], "ISO 639"),
        (["--slim"], "hf://"),
        (["--text", "absent.txt"], "absent.txt is not a file"),
    ],
)
def test_what_cannot_be_done_leaves_nothing_behind(polylm, encoder, tmp_path, flags, cause):
    assert polylm(*arguments(encoder, tmp_path / "model", *flags)).refused(cause)
    assert not list(tmp_path.iterdir())


def test_a_slim_model_needs_the_very_encoder_and_fetches_nothing_itself(polylm, hub, induced, tmp_path):
    slim = tmp_path / "slim"
    assert polylm(*arguments("hf://team/tiny", slim, "--slim")).status == 0
    assert (slim / "model.safetensors").stat().st_size < 3000
    np.testing.assert_allclose(answers(slim), answers(induced), atol=0.02)
    assert len({polylm("senses", folder, "otter", "--neighbours=0").out for folder in (slim, induced)}) == 1

    (config,) = hub.cache.rglob("config.json")
    edit(config, '"num_attention_heads": 2', '"num_attention_heads": 4')
    assert polylm("info", slim).refused("not the file that this model's senses were made for")
    shutil.rmtree(hub.cache)
    hub.downloads.clear()
    assert polylm("info", slim).refused(f"polylm download hf://team/tiny@{hub.revision}") and not hub.downloads
    assert polylm("download", f"hf://team/tiny@{hub.revision}").status == polylm("info", slim).status == 0


def test_wsi_makes_senses_from_the_sentences_themselves(polylm, encoder, tmp_path):
    contexts = {"river": "steep muddy wet {} bank", "money": "bank cash money savings loan judge {}"}
    rows = [f"bank\t{text.format(x)}\t{label}\n" for label, text in contexts.items() for x in "abcdefghij"]
    (tmp_path / "table").write_text("word\tsentence\tlabel\n" + "".join(rows))

    def homogeneous(*flags):
        assert polylm("wsi", encoder, tmp_path / "table", "--json", tmp_path / "scores", *flags).status == 0
        return json.loads((tmp_path / "scores").read_text())["vmeasure"]

    assert homogeneous() == 0 and homogeneous("--induce") > 0.4 and homogeneous("--induce", "--text", TOY_CORPUS) > 0
    assert polylm("wsi", encoder, tmp_path / "table", "--text", TOY_CORPUS).refused("--induce")


@needs_tensorflow
@pytest.mark.slow
def test_it_trains_on_raw_text_with_all_three_losses_and_passes_the_parity_check(train, induced, tmp_path):
    assert train("refused", "--init_from", induced, "--extend_vocab").refused("polylm induce")
    flags = "--init_from", induced, "--batch_size=64", "--print_every=1"
    assert train("run", *flags, "--steps=2").status == train("run", *flags, "--steps=3").status == 0
    model = read_checkpoint(tmp_path / "run").model
    assert model.config.use_disambiguation_layer and model.reads_visible and model.vocabulary.substitutes
    metrics = [json.loads(line) for line in (tmp_path / "run/metrics.jsonl").read_text().splitlines()]
    assert all(any(line.get(loss) for line in metrics) for loss in ("lm_loss", "d_loss", "m_loss"))
    assert not torch.equal(model.network.biases, read_checkpoint(induced).model.network.biases)
    qd = polylm_torch.load(tmp_path / "run").disambiguate("two otters swam", "otters", "disambiguation")
    assert len(qd) == model.n_senses("otter") and qd.sum() == pytest.approx(1)
    report = run_check(CheckOptions(tmp_path / "run", corpus=TOY_CORPUS, towers=1))
    assert report.passed, report.text()


def test_senses_leave_the_encoders_predictions_as_they_were(encoder, induced):
    again = polylm_torch.induce(polylm_torch.load(induced), TOY_CORPUS, ["bank"], language="en")
    before, *after = (
        [x.probability for x in model.substitutes("a steep bank", "bank", candidates=["bank", "rock", "judge"])]
        for model in (polylm_torch.load(encoder), polylm_torch.load(induced), again)
    )
    assert again.n_senses("bank") > 1 and after == [pytest.approx(before, rel=1e-3)] * 2


def test_once_it_is_trained_it_predicts_with_its_own_biases(train, induced, tmp_path):
    assert train("run", "--init_from", induced, "--nouse_disambiguation_layer", "--steps=2").status == 0
    model = polylm_torch.load(tmp_path / "run")
    (substitute,) = model.substitutes("a steep bank", "bank", candidates=["bank"])
    r = torch.from_numpy(model.encode("a steep bank", "bank"))
    inventory = model.network.inventory()
    of_senses = (inventory.embeddings @ r + inventory.output_biases).softmax(0)
    expected = of_senses[model.network.sense_rows[model.word_id("bank")]].sum().item()
    assert substitute.probability == pytest.approx(expected, rel=1e-4)
