"""A model in other people's process pools, data loaders and caches."""

import copy
import os
import pickle
import resource

import pytest

import polylm_torch
from tests.helpers import ROOT, TOY, TOY_CORPUS, finish, start

TEXT = "the steep bank was muddy ."


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize("is_encoder", [False, True])
def test_a_model_is_pickled_and_copied_the_same_before_and_after_use(encoder, tmp_path, is_encoder, precision):
    if is_encoder:
        polylm_torch.induce(encoder, TOY_CORPUS, ["bank"], per_word=20, out=tmp_path)
    model = polylm_torch.load(tmp_path if is_encoder else TOY, precision=precision)
    unused = pickle.dumps(model)
    list(model.tag(TEXT))
    answer = model.disambiguate(TEXT, "bank").tolist()
    assert pickle.dumps(model) == unused
    for other in pickle.loads(unused), copy.deepcopy(model):
        assert other.disambiguate(TEXT, "bank").tolist() == answer


FORKS = f"""
import multiprocessing, sys, torch, polylm_torch

def train(name):
    folder = f"{{sys.argv[1]}}/{{name}}"
    polylm_torch.train(model_dir=folder, init_from={str(TOY)!r}, corpus_path={str(TOY_CORPUS)!r}, steps=2)
    return polylm_torch.load(folder).disambiguate({TEXT!r}, "bank").tolist()

class Sweep(torch.utils.data.IterableDataset):
    def __iter__(self):
        yield torch.tensor(train("worker"))

torch.set_num_threads(2)
parent = torch.tensor(train("parent"))
with multiprocessing.get_context("fork").Pool(1) as pool:
    torch.testing.assert_close(torch.tensor(pool.apply_async(train, ["child"]).get(60)), parent)
(worker,) = torch.utils.data.DataLoader(Sweep(), None, num_workers=1, multiprocessing_context="fork", timeout=60)
torch.testing.assert_close(worker, parent)
assert torch.get_num_threads() == 2
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.slow
def test_forked_children_train_after_their_parent_has(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "2"}
    status, _, err = finish(start("-c", FORKS, tmp_path, env=environment))
    assert status == 0, err


def doubled(x):
    return 2 * x


def test_a_damaged_or_full_cache_of_compiled_code_stops_nothing(monkeypatch, tmp_path):
    loops = pytest.importorskip("polylm_torch.model.ops.cpu.loops")
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert loops._jitted(doubled)(1) == 2
    for ending in "nbc", "nbi":
        (path,) = tmp_path.rglob(f"*.{ending}")
        path.write_bytes(b"")
        assert loops._jitted(doubled)(2) == 4
        assert path.stat().st_size

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        answer = loops._jitted(doubled)(1.5)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert answer == 3
