"""Fetching the published models, from a server on this machine."""

import random
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import polylm_torch
from polylm_torch.checkpoint import published
from tests.helpers import TOY, assert_same_state


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, content = self.server, self.server.content
        first = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        server.asked.append((self.path, first))
        self.send_response(206 if first else 200)
        self.send_header("Content-Length", str(len(content) - first))
        if first:
            self.send_header("Content-Range", f"bytes {first}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        try:
            self.wfile.write(content[first : server.stops_at])
        except ConnectionError:
            return
        if server.hangs:
            server.released.wait(30)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    model = shutil.copytree(TOY, tmp_path / "served")
    (model / "polylm.ckpt-6000.meta").write_bytes(random.Random(0).randbytes(2_000_000))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content = Path(shutil.make_archive(model, "zip", model)).read_bytes()
        server.asked, server.stops_at, server.hangs, server.released = [], None, False, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(
            published, "URLS", {name: f"http://127.0.0.1:{server.server_port}/{name}" for name in published.URLS}
        )
        monkeypatch.setenv("POLYLM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.released.set()
        server.shutdown()


def test_a_published_model_is_fetched_once_and_loads_by_name(polylm, server, tmp_path):
    assert polylm("download", "base").out.strip() == str(tmp_path / "cache/base")
    assert "bank" in polylm_torch.load("base") and "bank" in polylm_torch.load("large")
    assert server.asked == [("/base", 0), ("/large", 0)]
    assert_same_state(tmp_path / "cache/base", TOY)


def test_a_download_that_breaks_off_leaves_one_file_and_resumes(polylm, server, tmp_path):
    for server.stops_at in 1_200_000, 1_800_000:
        assert polylm("download", "base").refused("again to resume", "browser")
    (partial,) = (path for path in (tmp_path / "cache").iterdir() if path.suffix != ".lock")
    assert not partial.name.startswith(".")
    arrived, server.stops_at = partial.stat().st_size, None
    assert polylm("download", "base").status == 0
    assert server.asked[-1] == ("/base", arrived) and arrived > 1_000_000 and not partial.exists()
    assert_same_state(tmp_path / "cache/base", TOY)


def test_a_server_that_goes_silent(polylm, server, monkeypatch):
    monkeypatch.setattr(published, "TIMEOUT_SECONDS", 0.2)
    server.stops_at, server.hangs = 10, True
    assert polylm("download", "base").refused("timed out")


def test_a_page_in_place_of_the_zip_leaves_nothing_in_the_way(polylm, server):
    archive, server.content = server.content, b"<html>Too many users have downloaded this file.</html>"
    assert polylm("download", "base").refused("other than a zip", "browser")
    server.content = archive
    assert polylm("download", "base").status == 0


def test_a_cache_that_holds_the_model_is_only_read(polylm, server, tmp_path):
    polylm("convert", TOY, tmp_path / "cache/base")
    (tmp_path / "cache/base.lock").mkdir()  # which makes locking fail even for root
    assert "bank" in polylm_torch.load("base") and not server.asked
