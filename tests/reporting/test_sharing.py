"""Pages, LaTeX tables and figures of runs whose every input has a private path."""

import html
import json
import shutil

import pytest
from matplotlib.text import Text

import recbench
from recbench.analysis.naming import tell_apart
from recbench.reporting.blocks import Section
from recbench.reporting.blocks import Text as Words
from recbench.reporting.figures.canvas import Canvas
from recbench.reporting.figures.marks import name_lines
from recbench.reporting.sharing import shareable
from recbench.results.study import StudyResult
from support.adapters import save_adapter
from support.files import save
from support.ratings import TITLES, generate, write_ratings

PRIVATE = ("Brien", "thesis", "pytest-", "/tmp")
FAILING = """
import recbench

@recbench.register("model", "failing")
class Failing(recbench.Model):
    def fit(self, train, valid):
        open(__file__ + ".weights")

    def score(self, rows):
        return rows["item_id"].astype(int)
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory, neox, with_empty_store):
    folder = tmp_path_factory.mktemp("home") / "O'Brien" / "my thesis"
    with_empty_store(folder / "workspace")
    titles = {item: f"Face/Off /r/films/{item}" for item in TITLES}
    write_ratings(folder / "data", generate(users=6), titles)
    for attempt in ("first", "second"):
        shutil.copytree(neox, folder / attempt / "out" / "model")
    return folder


@pytest.fixture
def shared(home, monkeypatch):
    """Gives all text of a result's page, tables and figures. Figures are drawn, but not saved."""
    labels = []

    def read_labels(draw, kind, narrow=False):
        if kind == "svg" and not narrow:
            draw(canvas := Canvas(narrow))
            labels.extend(each.get_text() for each in canvas.figure.findobj(Text))
        return b"", 1

    def text_of(page):
        files = [page, *page.parent.glob("tables/*.tex")]
        text = "\n".join([*(html.unescape(f.read_text(encoding="utf-8")) for f in files), *labels])
        assert [words for words in PRIVATE if words in text] == []
        return text

    for module in ("html", "files"):
        monkeypatch.setattr(f"recbench.reporting.{module}.image_of", read_labels)
    monkeypatch.setenv("RECBENCH_COMMAND", str(home / "recbench" / "run"))
    return text_of


@pytest.fixture
def flags(home):
    return {"data": home / "data", "workspace": home / "workspace", "progress": False}


def test_evaluations_and_their_report_keep_namesakes_apart(home, flags, shared):
    first, second = (home / attempt / "out" / "model" for attempt in ("first", "second"))
    flags |= {"options": {"bootstrap_draws": 100, "cases": 1}, "device": "cpu"}
    flags |= {"items": home / "data" / "ml-100k.item"}
    adapter = save_adapter(first, home / "adapter")
    runs = [
        recbench.evaluate("icl", backbone=first, dirty_backbone=second, **flags),
        recbench.evaluate("icl", backbone=second, **flags),
        recbench.evaluate("tallrec", adapter=adapter, **flags),
    ]
    ready, _, adapted = (shared(run.report) for run in runs)
    assert "The dirty backbone is …/second/…/model" in ready
    assert "which rows the adapter …/adapter was trained on" in adapted
    report = recbench.build_report(*runs, workspace=flags["workspace"], progress=False)
    text = shared(report.page)
    assert "Backbone: …/first/…/model and …/second/…/model." in text
    assert f"--config '…/{runs[1].folder.name}/config.yaml'" in text
    assert str(second) in json.dumps(report.to_dict()["notes"])
    assert runs[1].to_dict()["backbone"] == str(second)


def test_a_study_hides_its_file_its_plugins_and_the_error_of_a_cell(home, flags, shared):
    study = save(home, "models: [mostpop, failing]\nseeds: 1\nsettings: {task: topn}", "s.yaml")
    plugins = save(home / "plugins", FAILING, "failing.py").parent
    options = {"bootstrap_draws": 100}
    swept = recbench.sweep(study, plugins=plugins, workers=0, options=options, **flags)
    text = shared(swept.report)
    assert "…/s.yaml" in text
    assert "…/failing.py.weights" in text
    assert "Face/Off /r/films/" in text
    assert str(plugins) in swept.failed[0]["error"]


def test_the_pages_of_outside_predictions_and_of_a_screen(home, flags, shared):
    export, data = home / "export", flags.pop("data")
    recbench.export(export, data=data, options={"bootstrap_draws": 100}, progress=False)
    rows = generate(users=6).query("timestamp >= 15")[["user_id", "item_id"]]
    rows.assign(score=range(len(rows))).to_csv(file := home / "answers.csv", index=False)
    assert "…/answers.csv" in shared(recbench.score(export, file, **flags).report)
    screening = recbench.screen(predictions=file, export=export, **flags)
    assert "Protocol: " in shared(screening.folder / "report.html")


def test_an_audit_hides_the_programs_own_path(home, flags, shared):
    options = {"audit.rows": 50, "audit.probes": "interaction", "audit.control_rows": 0}
    options |= {"audit.max_tokens": 2, "audit.detectors": "loss"}
    audit = recbench.audit(home / "first" / "out" / "model", options=options, **flags)
    text = shared(audit.folder / "report.html")
    assert f"recbench audit --config '…/{audit.folder.name}/config.yaml'" in text
    assert r"Backbone: \dots{}/model" in text


def test_relative_paths_and_servers_are_hidden_and_hub_ids_stay():
    command = "recbench sweep leakage --set dataset.path=private/r.csv --set backbone=our/tiny"
    command += """ --set 'endpoint.url="http://gpu7.lab.example/v1"'"""
    names = dict.fromkeys(["name", "title", "preset", "mlflow_run", "finished"], "")
    about = "After https://arxiv.org/abs/2505.10212, on Face/Off and/or A / B."
    study = StudyResult(**names, about=about, command=command, cells=[], failed=[])
    [shown, unchanged] = shareable(Section("", [Words(command), Words(about)]), study).blocks
    assert "dataset.path=…/r.csv --set backbone=our/tiny" in shown.text
    assert 'endpoint.url="server-' in shown.text
    assert unchanged.text == about


def test_long_options_and_names_leave_a_figure_room():
    bodies = [json.dumps({"chat_template_kwargs": {"thinking": False}, "seed": n}) for n in (1, 2)]
    one, other = tell_apart([{"endpoint.body": body} for body in bodies])
    assert one != other
    assert len(one) < 60
    [panel] = (canvas := Canvas(False)).panels([""], 1, 2)
    name_lines(panel, [f"llm-topn on served ({one}, {bodies[0]})", "x" * 200])
    canvas.figure.draw_without_rendering()
    assert panel.get_position().width > 0.6
    name_lines(panel, [f"{'a' * 50}{n}{'z' * 50}" for n in (1, 2)])
    assert len({label.get_text() for label in panel.get_yticklabels()}) == 2
