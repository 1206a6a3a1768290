"""`recbench ui`, in a real browser.

To renew the manual's screenshot, name the folder of a real evaluation with a leak in
SCREENSHOT_OF. The browser's test then repeats that one, from its workspace's cache.
"""

import json
import os
import re
import select
import shutil
import socket
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from recbench import InputError
from recbench.cli import app
from support.commands import RECBENCH
from support.reports import skip_figures

SCREENSHOT_OF = os.environ.get("SCREENSHOT_OF")
SCREENSHOT = Path(__file__).parents[2] / "docs/figures/mlflow.png"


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


def printed(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_a_second_ui_only_gives_the_link(port, moved):
    said = printed("ui", "--workspace", moved)
    assert said.startswith("MLflow is running already.")
    assert f"http://127.0.0.1:{port}/#/experiments/1/runs?" in said


@pytest.fixture
def page(port):
    """A laptop's screen, as a first-time visitor gets it."""
    from playwright.sync_api import expect, sync_playwright

    home = f"http://127.0.0.1:{port}/"
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        # MLflow's assistant panel may ask the server to look for language model services.
        page.route(
            lambda url: not url.startswith(home) or "/assistant/" in url, lambda r: r.abort()
        )
        yield page


def expect_line(page, run_id, name, cells):
    """Each cell is whole and in sight."""
    from playwright.sync_api import expect

    line = page.locator(f'.ag-row[row-id="{run_id}"]')
    expect(line.get_by_role("link", name=name, exact=True)).to_be_in_viewport()
    for column, value in cells.items():
        cell = line.locator(f'[col-id$=".`{column}`"]')
        text = f"{round(value, 4) + 0.0:g}" if isinstance(value, float) else str(value)
        expect(cell).to_have_text(text)
        expect(cell).to_be_in_viewport(ratio=0.99)
        assert cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth"), column


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_printed_links_show_the_headline_with_no_click(page, moved, ratings, monkeypatch):
    from playwright.sync_api import expect

    skip_figures(monkeypatch)
    asked = [
        "--model=item-rate",
        "--leak=in-domain",
        "--set=bootstrap_draws=100",
        "--data",
        ratings,
    ]
    if SCREENSHOT_OF:
        (moved / ".recbench").mkdir(exist_ok=True)
        cache = Path(SCREENSHOT_OF).resolve().parents[1] / ".recbench/stages"
        shutil.copytree(cache, moved / ".recbench/stages", dirs_exist_ok=True)
        asked = ["--config", Path(SCREENSHOT_OF, "config.yaml")]
    said = printed("eval", *asked, "--workspace", moved)
    assert "start it with" not in said
    table, comparison = re.findall(r"^(?:MLflow|Compare) +(\S+)$", said, re.MULTILINE)
    [file] = moved.glob("results/*/result.json")
    document = json.loads(file.read_bytes())
    overall, facts = document["results"][0], {k: document[k] for k in ("model", "leak", "seed")}
    assert overall["delta"] == pytest.approx(overall["dirty"] - overall["clean"])
    assert abs(overall["delta"]) > 1e-3

    def expect_pair():
        for arm, run_id in document["mlflow"].items():
            figures = {"metric": "auc", "Score": overall[arm], "Score delta": overall["delta"]}
            name = f"{arm} {facts['model']} {facts['leak']}"
            expect_line(page, run_id, name, facts | {"arm": arm} | figures)

    page.goto(table)
    expect_pair()
    expect(page.get_by_text("2 matching runs")).to_be_visible()
    if SCREENSHOT_OF:
        page.screenshot(path=SCREENSHOT, clip={"x": 0, "y": 0, "width": 1016, "height": 480})

    page.goto(comparison)
    expect(page.locator(".axis-title")).to_have_text(["arm", "Headline/auc"])
    ends = page.locator(".axis-extent-top-text, .axis-extent-bottom-text")
    expect(ends.last).to_be_in_viewport()
    shown = sorted(float(text) for text in ends.all_text_contents() if text)
    assert shown == pytest.approx(sorted([overall["clean"], overall["dirty"]]), abs=1e-4)

    page.goto(printed("ui", "--workspace", moved).split()[-1])
    expect_pair()
