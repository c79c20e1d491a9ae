import numpy as np
import pytest
import torch
from scipy.fft import dct, idct

import polylm_torch
from polylm_torch.model.batch import Batch
from polylm_torch.model.dropout import NO_DROPOUT
from polylm_torch.model.prism import BANDS, filtered
from tests.helpers import TINY, TOY, assert_same_state, random_checkpoint

VARIANTS = [{"contextualiser": "bilstm"}, {"prism": True}, {"contextualiser": "bilstm", "prism": True}]


@pytest.mark.parametrize("variant", VARIANTS)
def test_padding_changes_no_output_and_no_gradient(variant):
    network, results = random_checkpoint(**variant).model.network.double(), []
    rows = torch.randint(12, (2, 11), generator=torch.Generator().manual_seed(0))
    for tokens, lengths in (rows[:1, :6], [6]), (rows, [6, 11]):
        outputs = network(Batch(tokens, tokens, torch.tensor(lengths), torch.tensor([1, 4]), rows[0, [1, 4]]))
        total = outputs.target_reps.sin().sum() + outputs.qd[:, 0].sum()
        results.append([outputs.target_reps, *torch.autograd.grad(total, list(network.parameters()))])
    torch.testing.assert_close(*results)


def test_each_direction_reads_only_its_side_of_the_row():
    encoder = random_checkpoint(contextualiser="bilstm").model.network.encoder("prediction")
    x, lengths = torch.randn(2, 7, 16), torch.tensor([7, 5])
    first, layer, _ = encoder(x, lengths, NO_DROPOUT, None)
    states, _ = encoder.backwards.cells[0](first[1:, :5].flip(1))
    torch.testing.assert_close(layer[1, :5, 8:], encoder.backwards.projections[0](states)[0].flip(0))
    x[:, 3] += torch.randn(16)
    has_moved = (encoder(x, lengths, NO_DROPOUT, None)[1] != layer)[1, :5]
    assert has_moved[:, :8].any(1).tolist() == [0, 0, 0, 1, 1] and has_moved[:, 8:].any(1).tolist() == [1, 1, 1, 1, 0]


@pytest.mark.parametrize("n, edges", [(512, [0, 2, 9, 34, 130]), (128, [0, 1, 3, 9, 33]), (12, [0, 1, 2, 3, 4])])
def test_the_bands_are_those_of_scipys_transform(n, edges):
    x = torch.randn(1, n + 3, 4)
    for band, (first, end) in enumerate(zip(edges, [*edges[1:], n], strict=True)):
        is_kept = (first <= np.arange(n)) & (np.arange(n) < end)
        expected = idct(dct(x[0, :n].numpy(), axis=0) * is_kept[:, None], axis=0)
        assert filtered(x, torch.tensor([n]), band)[0, :n].numpy() == pytest.approx(expected, abs=1e-5)


def test_the_prism_layer_filters_each_fifth_of_the_last_layer():
    tokens, lengths = torch.arange(12)[None], torch.tensor([12])
    networks = (random_checkpoint(embedding_size=20, prism=prism).model.network for prism in (False, True))
    plain, split = (network.predict(network.inventory(), tokens, lengths, None).r for network in networks)
    expected = [filtered(fifth, lengths, band) for band, fifth in enumerate(plain.chunk(len(BANDS), -1))]
    torch.testing.assert_close(split, torch.cat(expected, -1))


@pytest.mark.parametrize("recipe", ["paper", "quick"])
def test_they_train_resume_exactly_and_answer(train, polylm, tmp_path, recipe):
    flags = *TINY, "--contextualiser=bilstm", "--prism", "--n_prediction_layers=2", "--preset", recipe, "--steps=12"
    assert train("straight", *flags, "--save_every=6", "--keep=0").status == 0
    (tmp_path / "resumed").mkdir()
    (tmp_path / "straight/step-6").rename(tmp_path / "resumed/step-6")
    assert train("resumed", *flags).status == 0
    assert_same_state(tmp_path / "resumed", tmp_path / "straight")

    model = polylm_torch.load(tmp_path / "resumed", precision="bfloat16")
    for source in "prediction", "disambiguation":
        assert model.disambiguate("a steep bank", "bank", source).sum() == pytest.approx(1)
    assert model.word_vectors("a steep bank").vectors.shape == (2, 3, 16)
    assert model.tag("a steep bank") and model.substitutes("a steep bank", "bank") and model.senses("bank")
    assert polylm("export", tmp_path / "resumed", "--format=tf", tmp_path / "tf").refused("no bilstm", "only BERT")
    assert train("resumed", "--steps=14", "--compile").refused("cannot compile the bilstm")
    assert train("resumed", "--steps=14", "--noprism").refused("--prism=False contradicts")


def test_a_trained_model_can_be_continued_with_a_prism_layer(train, polylm, tmp_path):
    assert train("run", "--init_from", TOY, "--prism", "--steps=2").status == 0
    assert polylm_torch.load(tmp_path / "run").config.prism
    assert polylm("export", tmp_path / "run", "--format=tf", tmp_path / "tf").refused("no prism layer")
