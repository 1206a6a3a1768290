import json
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from mlflow import MlflowClient

import recbench
from recbench.backbones.forward.network import Network
from recbench.results.base import Document
from recbench.results.logged import RunData
from recbench.store.recorder import attach
from recbench.store.server import Store, fresh_name
from recbench.store.ui import landing_urls
from recbench.store.workspace import Workspace
from support.reports import skip_figures


@pytest.fixture(scope="module")
def runs(main_run, mlflow_client):
    return {arm: mlflow_client.get_run(id) for arm, id in main_run.to_dict()["mlflow"].items()}


def test_both_runs_hold_their_own_scores_under_the_same_names(main_run, runs):
    clean, dirty = (runs[arm].data.metrics for arm in ("clean", "dirty"))
    assert set(clean) == {name for name in dirty if not name.startswith("leak/")}
    for result in main_run.to_dict()["results"]:
        name = f"{result['metric']}_{result['slice']}"
        assert (clean.get(name), dirty.get(name)) == (result["clean"], result["dirty"])
        assert dirty.get(f"delta/{name}") == result["delta"]
        interval = [dirty.get(f"delta/{name}_ci_{end}") for end in ("low", "high")]
        assert interval == (result["ci"] or [None, None])
    assert dirty["delta/auc_exposure"] == pytest.approx(
        dirty["delta/auc_seen"] - dirty["delta/auc_unseen"]
    )


def test_the_parameters_tell_what_ran(main_run, runs):
    document, dirty = main_run.to_dict(), runs["dirty"].data.params
    assert runs["clean"].data.params == dirty | {"arm": "clean"}
    assert dirty["data.fingerprint"] == document["fingerprint"]
    assert dirty["backbone.revision"] == document["backbone_revision"]
    assert (dirty["backbone.precision"], dirty["backbone.processes"]) == ("fp32", "1")
    assert dirty["version.recbole"] == "1.2.0"
    assert (dirty["leak"], dirty["channel"], dirty["model.hash.bits"]) == ("mixed", "backbone", "8")
    assert {run.info.status for run in runs.values()} == {"FINISHED"}


def test_the_time_of_each_stage_is_logged(main_run, runs):
    document = main_run.to_dict()
    timings = {each["stage"]: each for each in document["timings"]}
    assert set(timings) >= {"set-up", "hash", "tuning", "leak", "scores", "statistics", "report"}
    for name, timing in timings.items():
        reused = [stage["reused"] for stage in document["stages"] if stage["name"] == name]
        assert (timing["cached"], timing["built"]) == (reused.count(True), reused.count(False))
        assert runs["clean"].data.metrics[f"seconds/{name}"] == timing["seconds"] >= 0
    assert json.loads((main_run.folder / "result.json").read_bytes()) == document


def test_loss_curves_survive_the_cache(run, main_run, mlflow_client):
    dirty = run("binllm", "mixed").to_dict()["mlflow"]["dirty"]
    for stage, steps in {"leak": 6, "hash": 20, "text": 17}.items():
        curve = mlflow_client.get_metric_history(dirty, f"{stage}/loss")
        assert sorted(point.step for point in curve) == list(range(1, steps + 1))


def test_the_artifacts_lie_under_mlruns(main_run, runs, workspace):
    folder = Path(runs["dirty"].info.artifact_uri.removeprefix("file://"))
    assert folder.is_relative_to(workspace / "mlruns")
    names = "config.yaml leak-sample.txt ledger.parquet predictions.csv predictions.parquet"
    names += " report.html result.json"
    logged = {file.name for file in folder.iterdir()}
    assert logged == {file.name for file in main_run.folder.iterdir()} >= set(names.split())
    assert "generated stand-ins" in (folder / "leak-sample.txt").read_text(encoding="utf-8")
    assert "generated stand-ins" in runs["dirty"].data.tags["mlflow.note.content"]


def test_a_nan_loss_after_a_good_clean_arm_logs_no_metric(run, mlflow_client, monkeypatch):
    sound = Network.target_losses
    monkeypatch.setattr(Network, "target_losses", lambda *given: sound(*given) * float("nan"))
    with pytest.raises(recbench.RunError, match=r"for tallrec failed.*NaN.*row \d+ \('Question"):
        run("tallrec", "in-domain", seed=43)
    latest = mlflow_client.search_runs(["1"], max_results=2)
    assert [(each.info.status, each.data.metrics) for each in latest] == [("FAILED", {})] * 2


def test_runs_that_start_in_one_second_get_names_of_their_own():
    assert len({fresh_name() for _ in range(5000)}) == 5000


def test_a_workspace_may_have_any_name(run, tmp_path):
    folder = tmp_path / "my runs? 100%41 #é"
    run("item-rate", workspace=folder)
    assert list(tmp_path.iterdir()) == [folder]
    assert (folder / "mlruns/mlflow.db").stat().st_size > 0
    assert list((folder / "mlruns/artifacts").rglob("report.html"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A real MLflow server, started as `recbench ui` starts its own."""
    folder = tmp_path_factory.mktemp("server")
    (folder / "mlruns").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    code = "import sys; from recbench.store import ui as s; "
    code += "s.serve(s.Workspace.at(sys.argv[1]), int(sys.argv[2]))"
    with subprocess.Popen([sys.executable, "-c", code, folder, str(port)]) as process:
        try:
            deadline = time.monotonic() + 300
            while True:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.fixture
def track_at(monkeypatch):
    for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"):
        monkeypatch.setenv(name, "")
    return lambda address: monkeypatch.setenv("MLFLOW_TRACKING_URI", address)


def test_a_server_takes_the_runs_of_several_workspaces(
    server, track_at, ratings, tmp_path, capfd, monkeypatch
):
    skip_figures(monkeypatch)
    track_at(f"http://me:s3cret@{server}/")
    (study := tmp_path / "study.yaml").write_text("models: [item-rate]\nleaks: [in-domain]")
    flags = {"data": ratings, "workspace": tmp_path / "one", "workers": 0}
    flags["options"] = {"bootstrap_draws": 100}
    first = recbench.sweep(study, **flags).to_dict()
    assert first["mlflow_url"].startswith(f"http://{server}/#/experiments/")
    assert recbench.sweep(study, **flags).cells == first["cells"]
    assert not (tmp_path / "one/mlruns/mlflow.db").exists()
    # As if another machine had a workspace at the same path.
    shutil.rmtree(tmp_path / "one")
    recbench.sweep(study, **flags)

    client = MlflowClient(f"http://{server}")
    assert [run.info.status for run in client.search_runs(["1"])] == ["FINISHED"] * 6
    artifacts = client.list_artifacts(first["cells"][0]["mlflow"]["dirty"])
    assert "predictions.parquet" in {file.path for file in artifacts}
    output = capfd.readouterr()
    assert output.out == ""
    assert "s3cret" not in output.err + json.dumps(first)


@contextmanager
def relayed(server, refusal=lambda method, path: None):
    """A port that leads to the server, until the block ends. A `refusal` of 0 hangs up."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if (status := refusal(self.command, self.path)) is not None:
                if status:
                    self.send_error(status)
                return
            kind = {"Content-Type": self.headers["Content-Type"] or "application/json"}
            with closing(HTTPConnection(server)) as connection:
                connection.request(self.command, self.path, body, kind)
                answer = connection.getresponse()
                self.send_response_only(answer.status)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = do_PUT = do_DELETE = relay

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{relay.server_port}"
        finally:
            relay.shutdown()


@pytest.mark.parametrize("command", ["eval", "sweep"])
def test_a_server_that_goes_away_costs_no_result(
    server, track_at, ratings, tmp_path, monkeypatch, command
):
    skip_figures(monkeypatch)
    monkeypatch.setattr("recbench.store.outages.PATIENCE_SECONDS", 0)
    monkeypatch.setattr("recbench.reporting.api.build_report", lambda *_, **__: None)
    (study := tmp_path / "study.yaml").write_text("models: [item-rate]")
    ask = partial(recbench.sweep, study, workers=0)
    if command == "eval":
        ask = partial(recbench.evaluate, "item-rate")
    flags = {"data": ratings, "workspace": tmp_path, "options": {"bootstrap_draws": 100}}
    with ExitStack() as stack, monkeypatch.context() as patch:
        track_at(stack.enter_context(relayed(server)))
        sound = Document.to_json
        patch.setattr(Document, "to_json", lambda *given: (stack.close(), sound(*given))[1])
        with pytest.raises(recbench.RunError, match=r"MLflow .*127.0.0.1.* same command") as raised:
            ask(**flags)
    [result] = tmp_path.glob("results/*/result.json")
    kept = json.loads(result.read_bytes())
    assert command == "sweep" or f"safe in {result.parent}" in str(raised.value)

    track_at(f"http://{server}")
    again = ask(**flags).to_dict()
    [again] = again.get("cells", [again])
    assert again["results"] == kept["results"]
    assert all(stage["reused"] for stage in again["stages"])
    client = MlflowClient(f"http://{server}")
    statuses = [client.get_run(each["mlflow"]["clean"]).info.status for each in (kept, again)]
    assert statuses == ["KILLED", "FINISHED"]


def test_a_short_outage_at_any_request_fails_no_cell(
    server, track_at, ratings, tmp_path, monkeypatch, capsys
):
    asked = Counter()

    def twice_in_three(method, path):
        asked[method, path] += 1
        return [None, 503, 0][(asked[method, path] - (path == next(iter(asked))[1])) % 3]

    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.setattr("recbench.reporting.api.build_report", lambda *_, **__: None)
    (study := tmp_path / "study.yaml").write_text("models: [item-rate]\nseeds: 2")
    flags = {"data": ratings, "workspace": tmp_path, "options": {"bootstrap_draws": 100}}
    with relayed(server, twice_in_three) as address:
        track_at(address)
        swept = recbench.sweep(study, workers=0, **flags)
    assert (swept.failed, len(swept.cells)) == ([], 2)
    assert "gives no answer. Waiting" in capsys.readouterr().err
    client = MlflowClient(f"http://{server}")
    for cell in swept.cells:
        logged = client.get_run(run_id := cell["mlflow"]["clean"])
        assert (logged.info.status, logged.data.metrics["auc_all"]) == (
            "FINISHED",
            cell["results"][0]["clean"],
        )
        assert "result.json" in {file.path for file in client.list_artifacts(run_id)}


def test_a_server_that_takes_no_files_is_found_out_first(server, track_at, run, tmp_path):
    with relayed(server, lambda method, _: 500 if method == "PUT" else None) as address:
        track_at(address)
        with pytest.raises(recbench.InputError, match=r"write artifacts to .*500.* server's log"):
            run("item-rate", workspace=tmp_path)
    assert not list(tmp_path.glob(".recbench/stages/scores/*"))


@pytest.mark.parametrize(
    ("place", "message"),
    [("s3://bucket/runs", "boto3.* Install that"), ("{}/study.yaml/runs", "Not a directory")],
)
def test_an_artifact_store_that_cannot_be_written_is_found_out_first(
    with_empty_store, ratings, tmp_path, monkeypatch, place, message
):
    monkeypatch.setitem(sys.modules, "boto3", None)
    for name in ("getaddrinfo", "socket.connect"):
        monkeypatch.setattr(f"socket.{name}", lambda *_, **__: pytest.fail("used the network"))
    (study := with_empty_store(tmp_path) / "study.yaml").write_text("models: [itemknn]")
    client = MlflowClient(f"sqlite:///{tmp_path}/mlruns/mlflow.db")
    client.create_experiment("recbench", place := place.format(tmp_path))
    flags = {"data": ratings, "workspace": tmp_path, "options": {"trials": 2}}
    for ask in (partial(recbench.evaluate, "itemknn"), partial(recbench.sweep, study, workers=0)):
        with pytest.raises(recbench.InputError, match=f"write artifacts to {place} .*{message}"):
            ask(**flags)
    assert not list(tmp_path.glob(".recbench/stages/scores/*"))


def test_another_database_takes_the_runs_and_a_copy_leaves_them_alone(
    run, track_at, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    track_at("sqlite:///other.db")
    clean = run("item-rate", workspace="one").to_dict()["mlflow"]["clean"]
    client = MlflowClient(f"sqlite:///{tmp_path}/other.db")
    assert [each.info.run_id for each in client.search_runs(["1"])] == [clean]
    assert (tmp_path / "other-artifacts" / clean / "artifacts/result.json").is_file()
    assert not (tmp_path / "one/mlruns/mlflow.db").exists()
    for place in ("one", "elsewhere"):
        assert recbench.compare(clean, clean, workspace=place).results["delta"][0] == 0
    assert "/experiments/1/" in landing_urls(Workspace.at("one"), 5000)["recbench"]

    shutil.copytree("one", "copy")
    assert not Store(Workspace.at("copy")).owns(clean)
    shutil.move("one", "moved")
    assert Store(Workspace.at("moved")).owns(clean)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("file:./old", "retired stores that are folders"),
        ("./old", "retired stores that are folders"),
        ("sqlite:///:memory:", "such as sqlite:///runs.db"),
        ("sqlite:///notes.txt", "notes.txt: file is not a database"),
        ("postgresql+absent://me:s3cret@/runs", r"database postgresql\+absent:///runs: .*absent"),
    ],
)
def test_a_store_that_cannot_serve_is_refused(track_at, tmp_path, monkeypatch, address, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("some notes" * 99)
    track_at(address)
    (place := Workspace.at(".")).create()
    with pytest.raises(recbench.InputError, match=message) as raised:
        Store(place)
    assert "s3cret" not in str(raised.value)
    assert (tmp_path / "notes.txt").read_text() == "some notes" * 99
    assert not (tmp_path / "old").exists()


def test_a_report_needs_no_store(track_at, tmp_path, capsys):
    track_at("file:./old")
    assert not attach(Workspace.at(tmp_path), "0" * 32, [], RunData())
    assert capsys.readouterr().err.startswith("Not logged: MLFLOW_TRACKING_URI must be")


def test_a_server_that_is_not_there_is_reported_at_once(run, track_at, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        track_at(f"http://me:s3cret@{address}")
        started = time.monotonic()
        with pytest.raises(recbench.InputError, match=f"{address} gives no answer .*refused"):
            run("item-rate", workspace=tmp_path)
    assert time.monotonic() - started < 60


def test_a_denial_is_quoted_and_a_login_goes_only_to_its_own_address(track_at, tmp_path):
    had_login = []

    class Denial(BaseHTTPRequestHandler):
        def do_GET(self):
            had_login.append("Authorization" in self.headers)
            self.send_response_only(403)
            self.end_headers()
            self.wfile.write(b"Invalid Host header")

    with HTTPServer(("127.0.0.1", 0), Denial) as denying:
        for login in ("me:s3cret@", ""):
            threading.Thread(target=denying.handle_request, daemon=True).start()
            track_at(f"http://{login}127.0.0.1:{denying.server_port}")
            with pytest.raises(recbench.InputError, match=r"denies .*Invalid Host") as raised:
                Store(Workspace.at(tmp_path))
            assert "s3cret" not in str(raised.value)
    assert had_login == [True, False]


@pytest.mark.parametrize(
    "address",
    ["http://", "http://me:s3c/ret@127.0.0.1", "http://me:1#s@x", "mysql://me:s3c@ret@127.0.0.1/a"],
)
def test_a_malformed_address_is_refused_and_not_repeated(track_at, address):
    track_at(address)
    with pytest.raises(recbench.InputError, match=r"^MLFLOW_TRACKING_URI is no address"):
        Workspace.at(".")
