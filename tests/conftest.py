import os
import shutil
from threading import Thread
from typing import NamedTuple

# Tests run two at a time, on models too small to gain from threads.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

from polylm_torch.cli.main import main
from tests.encoders import save_encoder
from tests.helpers import TOY, TOY_CORPUS
from tests.hub import Hub

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *causes):
        """Whether the command exited 2 with a message that names every cause."""
        assert self.status == 2, self
        return all(str(cause) in self.err for cause in causes)


@pytest.fixture
def command(capsys):
    """Run an entry point in this process."""

    def run(entry, *arguments):
        try:
            status = entry([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def polylm(command):
    return lambda *arguments: command(main, *arguments)


@pytest.fixture
def train(polylm, tmp_path):
    """Train on the toy corpus, unless another is given, into a folder under tmp_path."""
    return lambda name, *flags: polylm("train", "--model_dir", tmp_path / name, "--corpus_path", TOY_CORPUS, *flags)


@pytest.fixture
def toy(tmp_path):
    """A copy of the toy checkpoint that a test may change."""
    return shutil.copytree(TOY, tmp_path / "home" / "toy")


@pytest.fixture(autouse=True)
def few_held_out_batches(monkeypatch):
    """Scoring the usual number would take longer than the few steps that a test trains for."""
    monkeypatch.setattr("polylm_torch.training.held_out.N_BATCHES", 6)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """Tests leave the user's cache alone."""
    os.environ["POLYLM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a tiny random BERT in Hugging Face's format. Tests must not change it."""
    folder = tmp_path_factory.mktemp("encoder")
    save_encoder(folder)
    return folder


@pytest.fixture
def hub(monkeypatch, encoder, tmp_path):
    """In place of the network: a Hub with that encoder as team/tiny, and an empty cache."""
    with Hub(encoder, tmp_path / "cache") as server:
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(server.cache))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", server.address)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", server.address)
        files = server.address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", files)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.may_answer.set()
        server.shutdown()
