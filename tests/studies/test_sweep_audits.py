"""Studies that hold audits, run against a mock server that knows a file of items."""

import json
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

import recbench
from support.endpoint import Status, serving
from support.reports import skip_figures

TITLES = {str(item): f"Tale of {item * 7919 % 1009} Nights" for item in range(1, 81)}
STUDY = """
models: [llm-topn, mostpop]
audits: {rows: 50, control_rows: 0, probes: [item]}
backbones: [{name: reciter, endpoint: true}, {name: novice, endpoint: true}]
settings: {task: topn, split: random, bootstrap_draws: 100, endpoint.retries: 0}
"""


@pytest.fixture(scope="module", autouse=True)
def _no_figures():
    with pytest.MonkeyPatch.context() as monkeypatch:
        skip_figures(monkeypatch)
        yield


@pytest.fixture(scope="module")
def server():
    def answer(asked):
        item = asked.text.rstrip(",:\t")
        if item not in TITLES:
            return "\n".join(f"{rank}. {TITLES[str(rank)]}" for rank in range(1, 21))
        if asked.body["model"] == "flaky" and int(item) % 10 == 0 and not asked.earlier:
            return Status(500)
        return TITLES[item] if asked.body["model"] == "reciter" else "Something Else"

    with serving(answer) as running:
        yield running


@pytest.fixture(scope="module")
def sweep(tmp_path_factory, workspace):
    folder = tmp_path_factory.mktemp("audited")
    rows = [(user, 1 + (user * 3 + n * n) % 80) for user in range(12) for n in range(15)]
    lines = (f"{user},{item},{TITLES[str(item)]}" for user, item in rows)
    (folder / "ratings.csv").write_text("\n".join(["user_id,item_id,title", *lines]))
    (folder / "items.csv").write_text("\n".join(["item_id,title", *map(",".join, TITLES.items())]))

    def run(text, url=None, dry_run=False, **options):
        (folder / "audited.yaml").write_text(text)
        options |= {"dataset.items": folder / "items.csv"} | ({"endpoint.url": url} if url else {})
        flags = {"data": folder / "ratings.csv", "workspace": workspace, "progress": False}
        return recbench.sweep(
            folder / "audited.yaml", dry_run=dry_run, workers=0, options=options, **flags
        )

    return run


@pytest.fixture(scope="module")
def swept(sweep, server):
    return sweep(STUDY, server.url)


@pytest.fixture
def _no_report(monkeypatch):
    def build_report(folder, **_):
        return SimpleNamespace(page=folder / "report.html", verdict=[], to_dict=dict)

    monkeypatch.setattr("recbench.reporting.api.build_report", build_report)


def test_audits_stand_beside_the_cells_and_in_the_verdict(swept):
    document = json.loads(json.dumps(swept.to_dict(), allow_nan=False))
    assert [cell["model"] for cell in document["cells"]] == ["llm-topn", "mostpop", "llm-topn"]
    assert [(a["backbone"], a["flagged"]) for a in document["audits"]] == [
        ("reciter", True),
        ("novice", False),
    ]
    assert "beyond chance by reciter (item). Not detected in novice." in swept.verdict[0]
    assert "clean" not in " ".join(swept.verdict).lower()
    assert {trend["backbones"] for trend in document["findings"]["trends"]} == {2}


def test_the_studys_run_has_its_figures_and_finds_its_audits(swept, workspace):
    client = MlflowClient(f"sqlite:///{workspace}/mlruns/mlflow.db")
    run = client.get_run(swept.to_dict()["mlflow_run"])
    assert run.data.metrics["coverage/file/item_exact/reciter"] == 1
    scores = swept.results.query("model == 'mostpop' and metric == 'ndcg@10' and slice == 'all'")
    logged = run.data.metrics["accuracy/random_split/ndcg_at_10/mostpop"]
    assert logged == pytest.approx(scores.clean.item())
    [tag] = (name for name in run.data.tags if name.startswith("study_"))
    assert all(tag in client.get_run(audit["mlflow_run"]).data.tags for audit in swept.audits)


@pytest.mark.usefixtures("_no_report")
def test_a_rerun_repeats_no_audit_even_under_another_cap(swept, sweep, server):
    sent = len(server.asked)
    plan = sweep(STUDY, server.url, dry_run=True)
    assert {cell.state for cell in plan.cells} == {"finished"}
    assert sweep(STUDY, server.url, **{"endpoint.max_requests": 9999}).audits == swept.audits
    plan = sweep(STUDY, server.url, dry_run=True, **{"audit.rows": 51})
    assert plan.stages["audit"] == {"cached": 0, "left": 2}
    assert (len(server.asked), server.listings) == (sent, 0)


@pytest.mark.usefixtures("_no_report")
def test_with_no_server_named_only_the_served_cells_fail(swept, sweep):
    found = sweep(STUDY)
    assert ([cell["model"] for cell in found.cells], found.audits) == (["mostpop"], [])
    assert found.failed[0]["label"] == "audit, reciter at an endpoint, seed 0"
    assert ["--set endpoint.url" in failure["error"] for failure in found.failed] == [True] * 4


@pytest.mark.usefixtures("_no_report")
def test_a_rerun_asks_again_for_just_what_the_server_failed_to_give(sweep, server):
    text = "audits: {rows: 50, control_rows: 0, probes: [item]}\nbackbones: [flaky]"
    first = sweep(text, server.url, **{"endpoint.retries": 0}).audits[0]["results"][0]
    sent = len(server.asked)
    second = sweep(text, server.url, **{"endpoint.retries": 0}).audits[0]["results"][0]
    assert len(server.asked) - sent == first["failed"] > 0
    assert (second["n"], second["failed"]) == (50, 0)


def test_an_audit_is_found_by_its_mlflow_run(swept, workspace):
    audit = swept.audits[1]
    found = recbench.build_report(audit["mlflow_run"], workspace=workspace, progress=False)
    assert found.title == "Memorization on file, from 1 audit"
    assert set(found.tables["coverage"].backbone) == {"novice"}
