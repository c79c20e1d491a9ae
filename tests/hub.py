"""A Hugging Face Hub on the loopback interface, for the real client to talk to."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

_QUESTION = re.compile(r"/api/models/(?P<name>[^/]+/[^/]+)(/(?P<kind>\w+)(/(?P<revision>.+))?)?")
_FILE = re.compile(r"/(?P<name>[^/]+/[^/]+)/resolve/(?P<revision>.+)/(?P<file>[^/]+)")


class Hub(ThreadingHTTPServer):
    """It has one model, team/tiny."""

    revision = "ab" * 20
    conversion_revision = "cd" * 20

    def __init__(self, served, cache):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.served = served  # the folder of the main branch
        self.conversion = None  # and that of refs/pr/7
        self.cache = cache
        self.is_gated = False
        self.requests = []
        self.downloads = []  # the files that were sent whole
        self.may_answer = threading.Event()
        self.may_answer.set()

    @property
    def address(self):
        return f"http://127.0.0.1:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        hub.may_answer.wait()
        path = unquote(urlsplit(self.path).path)
        match = _QUESTION.fullmatch(path) or _FILE.fullmatch(path)
        if not match or match["name"] != "team/tiny":
            return self.answer(b"", 404, {"X-Error-Code": "RepoNotFound"})
        is_conversion = match["revision"] in ("refs/pr/7", hub.conversion_revision)
        folder = hub.conversion if is_conversion else hub.served
        commit = hub.conversion_revision if is_conversion else hub.revision
        if match.re is _FILE:
            return self.send_file(folder / match["file"], commit)
        self.answer(json.dumps(self.facts(match["kind"], folder, commit)).encode())

    do_HEAD = do_GET

    def facts(self, kind, folder, commit):
        files = sorted(folder.iterdir())
        if kind == "tree":
            return [{"type": "file", "path": x.name, "size": x.stat().st_size, "oid": digest(x)} for x in files]
        if kind == "discussions":
            offer = {"title": "Safetensors", "num": 7, "status": "open", "isPullRequest": True}
            offer |= {"author": {"name": "SFconvertbot"}, "createdAt": "2024-01-01T00:00:00.000Z"}
            offer |= {"repo": {"name": "team/tiny", "type": "model"}}
            offers = [offer] if self.server.conversion else []
            return {"discussions": offers, "count": len(offers), "start": 0}
        return {"id": "team/tiny", "sha": commit, "siblings": [{"rfilename": file.name} for file in files]}

    def send_file(self, path, commit):
        if self.server.is_gated:
            return self.answer(b"", 401, {"X-Error-Code": "GatedRepo"})
        if not path.is_file():
            return self.answer(b"", 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        content = path.read_bytes()
        headers = {"X-Repo-Commit": commit, "ETag": f'"{digest(path)}"'}
        if part := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            return self.answer(content[int(part[1]) : int(part[2]) + 1], 206, headers)
        if self.command == "GET":
            self.server.downloads.append(path.name)
        self.answer(content, 200, headers)

    def answer(self, content, status=200, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *arguments):
        """Tests read standard error."""


def digest(path):
    return hashlib.sha1(path.read_bytes()).hexdigest()
