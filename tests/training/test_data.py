from collections import Counter
from itertools import islice, pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.source import read_checkpoint
from polylm_torch.corpus.store import open_corpus
from polylm_torch.model.config import ModelConfig
from polylm_torch.sense_model import SenseModel, empty_network
from polylm_torch.text.streams.lemmas import LemmaStream
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.training.batches import POOL_EXAMPLES, Batches, shuffled
from polylm_torch.training.curriculum import Portion
from tests.helpers import TOY, TOY_CORPUS

SMALL = Vocabulary.from_counts({"a": 9, "b": 8, "<pl>": 7}.items(), 1)


@pytest.fixture
def corpus_of(tmp_path):
    def make(text, vocabulary=SMALL, max_seq_len=8):
        (tmp_path / "text").write_text(text)
        model = SenseModel(empty_network(ModelConfig(max_seq_len=max_seq_len), vocabulary), vocabulary, LemmaStream())
        return open_corpus(tmp_path / "text", model, tmp_path / "cache")

    return make


@pytest.fixture
def toy_batches(corpus_of):
    vocabulary = read_checkpoint(TOY).model.vocabulary
    corpus = corpus_of(TOY_CORPUS.read_text(), vocabulary, 32)
    return lambda seed=0, **options: Batches(
        Portion(corpus), vocabulary, TrainingOptions(batch_size=32, **options), seed
    )


@given(st.integers(1, 3000), st.integers(0, 99))
def test_each_epoch_is_a_permutation(size, epoch):
    assert sorted(shuffled(np.arange(size), size, 0, np.full(size, epoch))) == list(range(size))


def test_epochs_and_seeds_shuffle_differently():
    orders = [shuffled(np.arange(5000), 5000, seed, np.full(5000, epoch)) for seed, epoch in ((0, 0), (0, 1), (1, 0))]
    assert np.abs(np.corrcoef([np.arange(5000), *orders]) - np.eye(4)).max() < 0.05


@pytest.mark.parametrize("max_seq_len", [3, 4, 5, 8, 11])
def test_long_lines_are_split_and_nothing_is_dropped(corpus_of, max_seq_len):
    line = "a <PL> b b <PL> a a <PL> " * 9
    corpus = corpus_of(f"{line}\nb\n", max_seq_len=max_seq_len)
    assert corpus.ids.tolist() == SMALL.encode([*line.split(), "b"])
    assert all(0 < end - start <= max_seq_len - 2 for start, end in pairwise(corpus.bounds))
    assert max_seq_len == 3 or SMALL.id("<pl>") not in corpus.ids[corpus.bounds[:-1]]
    assert corpus.split_lines == 1


def test_the_ids_are_made_once_and_again_when_text_or_vocabulary_changes(corpus_of, tmp_path):
    corpus_of("a b\n")
    (ids,) = tmp_path.glob("cache/*/ids.bin")
    made = ids.stat().st_mtime_ns
    assert corpus_of("a b\n").ids.tolist() == [0, 1] and ids.stat().st_mtime_ns == made
    assert corpus_of("b a\n").ids.tolist() == [1, 0]
    assert corpus_of("b a\n", Vocabulary.from_counts({"b": 2, "a": 1}.items(), 1)).ids.tolist() == [0, 1]
    assert len(list(tmp_path.glob("cache/*"))) == 1


def test_special_tokens_in_the_text_are_never_targets(corpus_of):
    corpus = corpus_of("<S> a <MASK> <PAD> </S>\n<S> <S>\n")
    batches = Batches(Portion(corpus), SMALL, TrainingOptions(mask_prob=1.0), 0).pool(0)
    assert set(torch.cat([batch.targets for batch in batches]).tolist()) == {SMALL.id("a")}


def test_targets_follow_the_rate_and_the_policy(toy_batches):
    batches, fates, tokens = toy_batches(mask_prob=0.5, masking_policy="0.6 0.3 0.1"), Counter(), 0
    for batch in batches.pool(0):
        shown = batch.masked.flatten()[batch.target_positions]
        assert torch.equal(batch.unmasked.flatten()[batch.target_positions], batch.targets)
        assert (batch.masked != batch.unmasked).sum() == (shown != batch.targets).sum()
        assert (batch.unmasked[:, 0] == batches.start).all() and (
            batch.unmasked[range(32), batch.lengths - 1] == batches.end
        ).all()
        assert not np.isin(shown, [batches.start, batches.end, batches.pad]).any()
        fates.update(
            masked=int((shown == batches.masker.mask).sum()), kept=int((shown == batch.targets).sum()), all=len(shown)
        )
        tokens += int(batch.lengths.sum()) - 2 * 32
    shares = fates["all"] / tokens, fates["masked"] / fates["all"], fates["kept"] / fates["all"]
    assert shares == pytest.approx((0.5, 0.6, 0.3), abs=0.01)


def test_rows_need_little_padding(toy_batches):
    pool = toy_batches().pool(0)
    assert sum(int(batch.lengths.sum()) for batch in pool) > 0.99 * sum(batch.masked.numel() for batch in pool)


def test_the_stream_can_be_entered_anywhere(toy_batches):
    straight = list(islice(toy_batches().stream(), POOL_EXAMPLES // 32 + 5))
    assert straight[-1][1][0] == 1
    resumed = islice(toy_batches().stream(straight[99][1]), len(straight) - 100)
    torch.testing.assert_close([batch for batch, _ in resumed], [batch for batch, _ in straight[100:]])
    assert not torch.equal(next(toy_batches(seed=1).stream())[0].targets, straight[0][0].targets)
