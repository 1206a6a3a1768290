"""Fetching, from a server on loopback."""

import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from typer.testing import CliRunner

from recbench import InputError
from recbench.cli import app
from recbench.data import Download
from recbench.data.downloads import fetch
from support.files import save
from support.forms import CLEAN, zipped

# Its checksum stands in test ids, which must be the same in every worker.
CONTENT = gzip.compress(CLEAN.encode(), mtime=0)
OTHER = gzip.compress(b"a,b\n")
MD5 = hashlib.md5(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, body, *claimed = self.server.answers.pop(0)
        self.send_response(status)
        self.send_header("Content-Length", str(claimed[0] if claimed else len(body)))
        if body == CONTENT:
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("RECBENCH_MIRROR", server.url)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def recbench(*words, **environment):
    return CliRunner().invoke(app, words, env=environment, catch_exceptions=False)


def stored(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != ".lock"}


@pytest.mark.parametrize("fault", [(503, b""), (200, CONTENT[:20], len(CONTENT)), (200, OTHER)])
def test_a_busy_server_a_broken_transfer_and_a_wrong_file_are_tried_again(server, tmp_path, fault):
    server.answers = [fault, (200, CONTENT)]
    for _ in range(2):
        fetch([Download("r.gz", server.url, MD5)], tmp_path)
    assert (stored(tmp_path), server.asked) == ({"r.gz": CONTENT}, ["/r.gz"] * 2)


@pytest.mark.parametrize(
    ("answers", "md5", "cause"),
    [
        ([(404, b"")], MD5, "answers 404"),
        ([(500, b"")] * 3, MD5, "answers 500, also after 2 retries"),
        ([(200, OTHER)] * 3, MD5, "fails its checksum"),
        ([(200, b'{"error": 1}')], None, "is no .gz file"),
        ([(200, gzip.compress(CLEAN.encode() * 60_000, 0)[:-99])], None, "cut-off archive"),
        ([(200, b"<html>Sign in</html>")], None, "is an HTML or XML page"),
    ],
)
def test_a_failure_keeps_nothing_and_says_which_file_to_put_where(
    server, tmp_path, answers, md5, cause
):
    server.answers = list(answers)
    with pytest.raises(InputError, match=rf"{cause}.*Get r\.gz from .* put it in {tmp_path}"):
        fetch([Download("r.gz", server.url, md5)], tmp_path)
    assert (stored(tmp_path), server.answers) == ({}, [])


def test_a_file_that_needs_a_sign_in_is_not_asked_for(server, tmp_path, monkeypatch):
    monkeypatch.delenv("RECBENCH_MIRROR")
    with pytest.raises(InputError, match=f"licence is accepted. Get r.gz from {server.url}"):
        fetch([Download("r.gz", server.url, MD5, by_hand=True)], tmp_path)
    assert server.asked == []


def test_the_command_fetches_once_and_shows_licence_and_citation(server, tmp_path):
    files = {"ml/ratings.csv": CLEAN, "ml/movies.csv": "movieId,title\n12,Heat\n"}
    server.answers = [(200, zipped(**files))]
    cache = {"RECBENCH_DATA": str(tmp_path)}
    with pytest.raises(InputError, match="`recbench data ml-latest`"):
        recbench("eval", "--model", "item-rate", "--dataset", "ml-latest", **cache)
    first = recbench("data", "ml-latest", **cache)
    for words in ("3 rows, 2 users, 2 items", "Licence: Research use", "Harper and Konstan"):
        assert words in first.stdout
    assert "fetching ml-latest-small.zip" in first.stderr
    assert "no published checksum" in first.stderr
    assert (
        json.loads(recbench("data", "ml-latest", "--json", **cache).stdout)["untitled_items"] == 1
    )
    assert server.asked == ["/ml-latest-small.zip"]


def test_files_put_there_by_hand_are_used_unpacked_and_checked_packed(server, tmp_path):
    files = {"ratings.dat": "1::2::3::978300760\n", "movies.dat": "2::Heat::Crime\n"}
    for name, content in files.items():
        save(tmp_path, content, f"unpacked/ml-1m/{name}")
    assert recbench("data", "ml-1m", RECBENCH_DATA=str(tmp_path / "unpacked")).exit_code == 0
    save(tmp_path, zipped(**files), "packed/ml-1m/ml-1m.zip")
    with pytest.raises(InputError, match="fails its checksum"):
        recbench("data", "ml-1m", RECBENCH_DATA=str(tmp_path / "packed"))
    assert server.asked == []
