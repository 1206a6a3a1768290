"""`recbench ui`, in a real browser."""

import os
import re
import select
import shutil
import socket
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection

import psutil
import pytest
from typer.testing import CliRunner

from recbench import InputError
from recbench.cli import app
from support.commands import RECBENCH


@pytest.fixture(scope="module")
def docker_mock():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


@pytest.fixture(scope="module")
def moved(workspace, main_run, tmp_path_factory):
    """The store in another place, with a file that the first place lacks."""
    folder, clean = tmp_path_factory.mktemp("moved"), main_run.to_dict()["mlflow"]["clean"]
    (artifacts := folder / "mlruns/artifacts" / clean / "artifacts").mkdir(parents=True)
    (artifacts / "only-here.txt").write_text("found")
    shutil.copy(workspace / "mlruns/mlflow.db", folder / "mlruns")
    return folder


@pytest.fixture(scope="module")
def port(moved, docker_mock, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    programs = tmp_path_factory.mktemp("programs")
    (programs / "docker").touch(mode=0o755)
    environment = {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "DOCKER_HOST": f"tcp://127.0.0.1:{docker_mock.getsockname()[1]}",
    }
    command = [*RECBENCH, "ui", "--workspace", moved, "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | environment) as server:
        try:
            deadline = time.monotonic() + 180
            while not listening(port):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            yield port
        finally:
            server.terminate()


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_the_server_leaves_docker_alone(port, docker_mock):
    assert select.select([docker_mock], [], [], 0)[0] == []


def test_the_server_listens_on_loopback_alone(port):
    sockets = psutil.net_connections()
    own = {each.laddr.ip for each in sockets if each.status == "LISTEN" and each.laddr.port == port}
    assert own == {"127.0.0.1"}


def test_artifacts_open_after_a_move(port, main_run):
    clean = main_run.to_dict()["mlflow"]["clean"]
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", f"/get-artifact?path=only-here.txt&run_uuid={clean}")
        assert connection.getresponse().read() == b"found"


def test_a_taken_port_is_explained(port, workspace, monkeypatch):
    monkeypatch.setattr("recbench.cli.workspace.serve", lambda *_: pytest.fail("It was served."))
    words = ["ui", "--workspace", str(workspace), "--port", str(port)]
    with pytest.raises(InputError, match="another --port"):
        CliRunner().invoke(app, words, catch_exceptions=False)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_link_shows_both_runs_and_compare_lines_them_up(main_run, port):
    from playwright.sync_api import expect, sync_playwright

    document, home = main_run.to_dict(), f"http://127.0.0.1:{port}/"
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page = browser.new_page(viewport={"width": 1500, "height": 2400})
        # MLflow's assistant panel may ask the server to look for language model services.
        page.route(
            lambda url: not url.startswith(home) or "/assistant/" in url, lambda r: r.abort()
        )
        page.goto(document["mlflow_url"].replace("http://127.0.0.1:5000/", home))
        names = page.get_by_role("link", name="binllm mixed")
        expect(names).to_have_text(["binllm mixed dirty", "binllm mixed clean"])

        page.locator(".ag-header-select-all input:visible").first.click()
        page.get_by_role("button", name="Compare", exact=True).click()
        metric = page.get_by_role("link", name="auc_all", exact=True)
        expect(metric).to_be_visible()
        # Names and values are separate tables, so a line is found by its height on the page.
        numbers = page.get_by_text(re.compile(r"^0\.\d+$")).all()
        line = metric.bounding_box()["y"]
        beside = [n for n in numbers if (box := n.bounding_box()) and abs(box["y"] - line) < 12]
        overall = document["results"][0]
        expected = pytest.approx([overall["dirty"], overall["clean"]], abs=5.1e-4)
        assert [float(number.inner_text()) for number in beside] == expected
