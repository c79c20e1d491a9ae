"""ResRoFa-MT: its formulas, its training and its answers."""

import csv
import json
import math
import random

import numpy as np
import pytest
import torch

import polylm_torch
from polylm_torch import InputError
from polylm_torch.analysis.probes.fitters import EVENT_WEIGHT
from polylm_torch.event_model import training
from polylm_torch.event_model.network import MISSING, ResRoFa, targets_of
from polylm_torch.event_model.settings import EventSettings
from polylm_torch.event_model.starts import vectors_in_file
from tests.helpers import DATA, TOY

PEOPLE = "child", "teacher", "cashier", "otter"
THINGS = {"watch": ("screen", "film"), "eat": ("bread", "soup"), "saw": ("bank", "rock")}


def made_up(n=600):
    rng = random.Random(0)
    verbs = rng.choices(list(THINGS), k=n)
    return [{"verb": verb, "agent": rng.choice(PEOPLE), "patient": rng.choice(THINGS[verb])} for verb in verbs]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("events") / "model"
    polylm_torch.events(made_up(), out)
    return out


@pytest.fixture(scope="module")
def model(folder):
    return polylm_torch.load_events(folder)


def test_the_child_watches_the_screen_and_not_the_reverse(model):
    screen, child = model.fit("watch", "patient", ["screen", "child"], agent="child")
    assert screen > child + 2
    screen, child = model.fit("watch", "A0", ["Screen", "child"])
    assert child > screen + 2
    assert model.roles("screen", verb="watch")["patient"] > 0.9 < model.roles("child", verb="watch")["agent"]
    assert list(model.roles("child", verb="watch"))[0] == "agent" and "verb" not in model.roles("child", verb="watch")
    fillers = model.fillers("patient", 2, verb="eat", agent="child")
    assert set(fillers) == {"bread", "soup"} and sum(fillers.values()) > 0.9
    assert model.report.by_role["agent"] == 600 and model.report.role_accuracy == 1
    assert model.report.loss == pytest.approx((math.log(4) + math.log(2)) / 3, abs=0.15)  # what cannot be known


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("role_vectors", ["product", "one_hot", 3])
def test_the_forward_pass_is_the_formulas(shared, role_vectors):
    network = ResRoFa(EventSettings(width=4, shared=shared, role_vectors=role_vectors), 9)
    generator = torch.Generator().manual_seed(0)
    for weight in network.parameters():
        weight.data.normal_(generator=generator)
    w = {name: weight.detach().numpy() for name, weight in network.named_parameters()}
    E, R = w["words"], w["roles"]
    target_E = E if shared else w["own_target_words"]
    target_R = R if shared and role_vectors == "product" else w["own_target_roles"]

    def h(word, role):
        p = E[word] * R[role] if role_vectors == "product" else np.concatenate([E[word], R[role]])
        p = p * (word != MISSING)
        inner = w["into_residual"] @ p
        return p + w["out_of_residual"] @ np.where(inner > 0, inner, w["slopes"] * inner)

    events = [[1, 2, MISSING, 3, MISSING, MISSING, 8], [4, MISSING, 4, MISSING, MISSING, MISSING, MISSING]]
    of_words, of_roles = [], []
    for event in events:
        for target in (role for role in range(7) if event[role] != MISSING):
            c = np.mean([h(event[role], role) for role in range(7) if role != target], 0)
            of_words.append(w["word_outputs"] @ (w["into_word_head"] @ c * target_R[target]) + w["word_biases"])
            of_roles.append(w["role_outputs"] @ (w["into_role_head"] @ c * target_E[event[target]]) + w["role_biases"])
    with torch.no_grad():
        words, roles = targets_of(torch.tensor(events))
        contexts = network.contexts_of_targets(torch.tensor(events))
        np.testing.assert_allclose(network.word_scores(contexts, roles), of_words, rtol=1e-3, atol=1e-3)
        np.testing.assert_allclose(network.role_scores(contexts, words), of_roles, rtol=1e-3, atol=1e-3)
        torch.testing.assert_close(network.contexts(torch.tensor([[MISSING, *events[0][1:]]]))[0], contexts[0])


def test_fit_leaves_the_bias_out(folder):
    model = polylm_torch.load_events(folder)
    before = model.fit("eat", "patient", ["bread", "film"])
    model.network.word_biases.data[model.words.index("film")] += 50
    assert model.fit("eat", "patient", ["bread", "film"]).tolist() == before.tolist()
    assert list(model.fillers("patient", 1, verb="eat")) == ["film"]


def test_adagrad_is_torchs_for_sparse_gradients_too():
    ours = torch.arange(12.0).view(4, 3)
    theirs = ours.clone().requires_grad_()
    optimiser = torch.optim.Adagrad([theirs], 0.3, eps=training.EPSILON)
    squares = torch.zeros_like(ours)
    for rows in [0, 2, 2], [1, 2]:
        optimiser.zero_grad()
        torch.nn.functional.embedding(torch.tensor(rows), theirs, sparse=True).square().sum().backward()
        training.adagrad_step(ours, squares, theirs.grad, 0.3)
        theirs.grad = theirs.grad.to_dense()
        optimiser.step()
    torch.testing.assert_close(ours, theirs.detach())


def test_a_sampled_softmax_learns_the_same_probabilities(monkeypatch):
    rng = random.Random(0)
    nouns = rng.choices([f"n{rank}" for rank in range(100)], [1 / (1 + rank) for rank in range(100)], k=6000)
    monkeypatch.setattr(training, "N_RIVALS", 24)
    model = polylm_torch.events([{"verb": "see", "patient": noun} for noun in nouns], width=8, epochs=30)
    assert model.fillers("patient", verb="see")["n0"] == pytest.approx(nouns.count("n0") / len(nouns), rel=0.25)


def test_a_run_is_seeded_and_resumes_exactly(monkeypatch, tmp_path, caplog):
    def weights(name, seed=0):
        polylm_torch.events(made_up(), tmp_path / name, width=8, epochs=2, seed=seed)
        return (tmp_path / name / "model.safetensors").read_bytes()

    monkeypatch.setattr(training, "N_RIVALS", 2)
    straight = weights("straight")
    monkeypatch.setattr(training, "SECONDS_BETWEEN_SAVES", 0)
    step = training.EventTrainer._step
    steps = []

    def dying(self, events, number):
        steps.append(number)
        if len(steps) in (7, 30):
            raise KeyboardInterrupt
        step(self, events, number)

    monkeypatch.setattr(training.EventTrainer, "_step", dying)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            weights("killed")
    assert weights("killed") == straight and len(steps) == 42
    assert weights("other", seed=1) != straight
    assert {path.name for path in tmp_path.iterdir()} == {"straight", "killed", "other"}


@pytest.mark.parametrize("name", ["vectors.txt", "vectors.bin.gz"])
def test_words_start_from_a_file_as_from_its_model_and_can_be_frozen(tmp_path, name):
    polylm_torch.export(TOY, tmp_path / name, "word2vec")
    toy = polylm_torch.load(TOY)
    vectors = vectors_in_file(tmp_path / name, ["bank", "otter", "nothing"])
    assert vectors.keys() == {"bank", "otter"} and vectors["bank"].tolist() == toy.senses("bank")[0].vector.tolist()

    def table(**options):
        model = polylm_torch.events(made_up(), shared=True, width=8, **options)
        return model.network.words[model.words.index("otter")].tolist()

    for start in {"start_vectors": tmp_path / name}, {"start_model": toy}:
        frozen = table(frozen=True, epochs=1, **start)
        assert frozen == table(frozen=True, epochs=2, **start)
        assert table(epochs=1, **start) != frozen != table(frozen=True, epochs=1)


@pytest.mark.parametrize(
    "content, cause",
    [("2 2\nchild 1 x\n", "no number"), ("child 1 2 3\neat 1\n", "line 2"), ("Kind 1 2\n", "almost none")],
)
def test_bad_vectors_are_refused(tmp_path, content, cause):
    (tmp_path / "vectors.txt").write_text(content)
    with pytest.raises(InputError, match=cause):
        polylm_torch.events(made_up(), start_vectors=tmp_path / "vectors.txt")


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda model: model.fit("eat", "patient", ["granite"]), "unknown word: 'granite'"),
        (lambda model: model.fillers("topic", verb="eat"), "a role is one of"),
        (lambda model: model.fillers("agent", agent="child"), "given twice"),
        (lambda model: model.fillers("time", verb="eat"), "had the role time"),
        (lambda model: model.roles("child"), "at least one word"),
        (lambda model: polylm_torch.events(made_up(5)), "has 5 events"),
        (lambda model: polylm_torch.events(made_up(), role_vectors="sum"), "role_vectors is"),
        (lambda model: polylm_torch.load_events(TOY), "holds no event model"),
    ],
)
def test_a_wrong_question_names_its_cause(model, call, cause):
    with pytest.raises(InputError, match=cause):
        call(model)


def test_the_command_trains_what_the_call_does(polylm, folder, tmp_path):
    with open(tmp_path / "events.csv", "w", newline="") as file:
        csv.writer(file).writerows([["verb", "agent", "patient"], *(event.values() for event in made_up())])
    result = polylm("events", tmp_path / "events.csv", "--out", tmp_path / "model", "--json", tmp_path / "report.json")
    assert "patient      600" in result.out and "role accuracy 100.0%" in result.out
    report = polylm_torch.load_events(folder).report
    assert json.loads((tmp_path / "report.json").read_text())["loss"] == pytest.approx(report.loss, rel=1e-2)
    assert polylm("info", tmp_path / "model").refused("is an event model")
    assert polylm("events", tmp_path / "events.csv", "--out", tmp_path / "model").refused("not empty")


def test_probe_fit_scores_it_alone_and_with_a_language_model(polylm, folder, model, tmp_path):
    rows = [("saw", "bank", "A1", 7), ("saw", "otter", "A1", 1), ("saw", "otter", "A0", 6), ("saw", "court", "A0", 2)]
    ratings = tmp_path / "ratings.csv"
    ratings.write_text("verb,noun,role,score\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    assert "3 of 4 rows were scored" in polylm("probe", "fit", folder, ratings).out
    assert polylm_torch.probe(model, "fit", ratings).facts["spearman"] == pytest.approx(1)

    toy = polylm_torch.load(TOY)
    both = polylm_torch.probe(toy, "fit", ratings, events=folder)
    assert list(both.scores) == ["model", "events", "combined"]
    assert [both.facts[x] for x in ("scored", "scored_by_events", "scored_by_both")] == [4, 3, 3]
    expected = [toy.fit(verb, role, [noun])[0] for verb, noun, role, _ in rows]
    for index, (verb, noun, role, _) in enumerate(rows[:3]):
        expected[index] += EVENT_WEIGHT * (model.fit(verb, role, [noun])[0] + math.log(len(model.words)))
    assert [score for _, score in both.points] == pytest.approx(expected, abs=1e-3)
    assert "combined" in polylm("probe", "fit", TOY, ratings, "--events", folder).out

    sentences = tmp_path / "dtfit.tsv"
    lines = [f"child\teat\t{noun}\t{score}\tThe child ate the {noun} ." for noun, score in [("soup", 7), ("film", 1)]]
    sentences.write_text("\n".join(["SUBJECT\tVERB\tOBJECT\tmean_rat\tsentence", *lines]))
    assert polylm_torch.probe(model, "fit", sentences).facts["spearman"] == pytest.approx(1)


def test_a_model_scores_the_same_alone_and_beside_one_that_knows_other_words(model, tmp_path):
    rows = "saw,bank,A1,7 saw,otter,A1,1 saw,otter,A0,6 eat,soup,A1,2 eat,film,A1,5"  # the toy lacks the last two
    ratings = tmp_path / "ratings.csv"
    ratings.write_text("\n".join(["verb,noun,role,score", *rows.split()]))
    of_events = polylm_torch.probe(TOY, "fit", ratings, events=model).scores["events"]
    assert of_events["all"] == polylm_torch.probe(model, "fit", ratings).facts["spearman"] < 0.9
    assert of_events["known to both"] == pytest.approx(1)


def test_a_folder_of_the_first_format_answers_as_it_did():
    fillers = polylm_torch.load_events(DATA / "events-format-1").fillers("patient", 2, verb="eat", agent="child")
    assert fillers == pytest.approx({"bread": 0.6441, "soup": 0.3535}, abs=1e-4)
