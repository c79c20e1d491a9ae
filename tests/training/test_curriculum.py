from itertools import islice

import numpy as np
import pytest

from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.checkpoint.state import Curriculum, Run
from polylm_torch.corpus.store import Corpus
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.training.batches import Batches
from polylm_torch.training.curriculum import portion_at
from polylm_torch.training.recipes.one_sense import PackedBatches
from polylm_torch.training.step import Trainer
from tests.helpers import TINY, assert_same_state

# Example i is token i, so many times.
SIZES = [3, 6, 1, 5, 2, 4]
CORPUS = Corpus(np.repeat(np.arange(6), SIZES), np.cumsum([0, *SIZES]), np.array(SIZES))
VOCABULARY = Vocabulary.from_counts([(f"w{index}", 9 - index) for index in range(6)], 0)
ONE_ROW = TrainingOptions(batch_size=1, mask_prob=1.0)


def portion(step=0, *curriculum):
    return portion_at(CORPUS, Run(100, 110, curriculum=Curriculum(*curriculum)), 100 + step)


def first_examples(portion, n):
    return [int(batch.unmasked[0, 1]) for batch, _ in islice(Batches(portion, VOCABULARY, ONE_ROW, 0).stream(), n)]


@pytest.mark.parametrize(
    "order, expected",
    [("corpus", [0, 1, 2, 3, 4, 5]), ("ascending", [2, 4, 0, 5, 3, 1]), ("descending", [1, 3, 5, 0, 4, 2])],
)
def test_one_stage_is_read_in_order_over_and_over(order, expected):
    assert first_examples(portion(0, order)[0], 12) == 2 * expected


@pytest.mark.parametrize("cumulative, expected", [(False, ["24", "05", "13"]), (True, ["24", "0245", "012345"])])
def test_stages_share_out_the_examples_and_the_steps(cumulative, expected):
    assert [portion(step, "ascending", 3)[1] for step in range(10)] == [104] * 4 + [107] * 3 + [110] * 3
    seen = [set(first_examples(portion(step, "ascending", 3, cumulative)[0], 60)) for step in (0, 4, 9)]
    assert seen == [set(map(int, examples)) for examples in expected]


def test_shuffled_stages_share_no_example():
    assert sorted(x for step in (0, 5) for x in portion(step, "shuffled", 2)[0].examples) == list(range(6))


def test_the_quick_recipe_cuts_its_rows_from_the_ordered_text():
    packed = PackedBatches(portion(0, "ascending")[0], VOCABULARY, ONE_ROW, 0, max_seq_len=8)
    starts, sizes = packed.spans(0)
    assert (starts[:4].tolist(), sizes[:4].tolist()) == ([0, 2, 6, 12], [2, 4, 6, 6])
    assert packed.portion.tokens(np.arange(8)).tolist() == [2, 4, 4, 0, 0, 0, 5, 5]


@pytest.mark.parametrize(
    "flags, stop",
    [
        ("--curriculum=corpus", 4),
        ("--stages=3", 6),
        ("--curriculum=descending --stages=3 --cumulative --preset=quick", 4),
    ],
)
def test_resuming_is_exact_and_needs_no_flag(train, tmp_path, flags, stop):
    assert train("straight", *TINY, *flags.split(), "--steps=12", "--save_every=2", "--keep=0").status == 0
    (tmp_path / "resumed").mkdir()
    (tmp_path / f"straight/step-{stop}").rename(tmp_path / f"resumed/step-{stop}")
    assert train("resumed", "--steps=12").status == 0
    assert_same_state(tmp_path / "resumed", tmp_path / "straight")


def test_a_run_meets_its_stages_in_turn(monkeypatch, train):
    lengths, right = [], Trainer.steps
    monkeypatch.setattr(Trainer, "steps", lambda self, steps: lengths.append(steps[0][0].lengths) or right(self, steps))
    assert train("run", *TINY, "--curriculum=ascending", "--stages=2", "--steps=16").status == 0
    assert len(lengths) == 16 and max(map(max, lengths[:8])) <= min(map(min, lengths[8:]))


def test_flags_that_cannot_be_met(train):
    assert train("run", *TINY, "--steps=3", "--stages=4").refused("--stages 4", "3 steps")
    assert train("run", *TINY, "--stages=100000").refused("--stages 100,000", "examples")
    assert train("run", *TINY, "--cumulative").refused("needs --stages")
