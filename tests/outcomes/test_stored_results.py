"""`load`, `list_runs`, `recbench runs` and `recbench show`, on one workspace."""

import json
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

import recbench
from recbench import InputError
from recbench.cli import app
from support.reports import skip_figures
from support.surface import printed

SMALL = {"bootstrap_draws": 200}
STUDY = "format: 1\nmodels: [item-rate, mostpop]\nleaks: [in-domain]\nseeds: 2\n"
KINDS = ["like", "topn", "screen", "audit", "study", "report"]


@pytest.fixture(scope="module")
def place(tmp_path_factory, with_empty_store):
    return with_empty_store(tmp_path_factory.mktemp("results"))


@pytest.fixture(scope="module")
def made(place, ratings, neox):
    """One result of each kind, as its call returned it."""
    here = {"workspace": place, "progress": False}
    asked = {"data": ratings, "options": SMALL, **here}
    (study := place / "small.yaml").write_text(STUDY)
    probes = {"audit.rows": 50, "audit.probes": ["interaction"], "audit.detectors": []}
    with pytest.MonkeyPatch.context() as patch:
        skip_figures(patch)
        results = {
            "like": recbench.evaluate("item-rate", run_name="first try", tags={"v": 2}, **asked),
            "topn": recbench.evaluate("successor", "in-domain", task="topn", **asked),
            "screen": recbench.screen("item-rate", references=["successor"], **asked),
            "audit": recbench.audit(backbone=neox, data=ratings, options=probes, **here),
            "study": recbench.sweep(study, workers=0, experiment="thesis", tags={"v": 3}, **asked),
        }
        chosen = {"metrics": ["gini@10"], "columns": "MRR@5"}
        results["report"] = recbench.build_report(results["topn"], **chosen, **here)
    return results


@pytest.fixture
def copy(place, made, tmp_path):
    shutil.copytree(place / "results", tmp_path / "results")
    return tmp_path


def shown(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def members(result):
    values = {name: getattr(result, name) for name in dir(result) if name[0] != "_"}
    tables = values.pop("tables", {})
    return {name: value for name, value in values.items() if not callable(value)} | tables


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_result_is_the_one_that_was_returned(kind, made, place):
    before = sorted((at, at.stat().st_mtime_ns) for at in (place / "results").rglob("*"))
    fresh, loaded = made[kind], recbench.load(made[kind].folder, workspace=place)
    assert type(loaded) is type(fresh)
    assert (loaded.to_dict(), repr(loaded)) == (fresh.to_dict(), repr(fresh))
    assert loaded._repr_html_() == fresh._repr_html_()
    theirs = members(loaded)
    for name, value in members(fresh).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(theirs[name], value, obj=name)
        else:
            assert theirs[name] == value, name
    assert before == sorted((at, at.stat().st_mtime_ns) for at in (place / "results").rglob("*"))


def test_a_result_is_found_by_any_of_its_names(made, place):
    topn, study = made["topn"], made["study"]
    ids = topn.to_dict()["mlflow"]
    for name in (*ids.values(), ids["dirty"][:8], topn.folder.name, topn.report, topn):
        assert recbench.load(name, workspace=place).folder == topn.folder
    for name in ("small", place / "small.yaml", study.to_dict()["mlflow_run"]):
        assert recbench.load(name, workspace=place).folder == study.folder
    for run in recbench.list_runs(workspace=place).itertuples():
        assert recbench.load(run.id, workspace=place).folder == run.folder


def test_report_and_compare_take_the_listed_id(made, place):
    [run_id] = recbench.list_runs(model="successor", workspace=place).id
    difference = recbench.compare(run_id, f"{run_id}:dirty", workspace=place)
    assert difference.results.delta[0] == made["topn"].results.delta[0] != 0
    assert "A is the clean arm. End it with :dirty" in " ".join(difference.to_dict()["notes"])
    named = recbench.compare("first try", "first try:baseline", workspace=place).to_dict()
    assert named["a"]["predictions"] == made["like"].to_dict()["predictions"]
    assert "B − A" in difference.plot().axes[0].get_xlabel()
    with pytest.raises(InputError, match="takes evaluations, audits and studies"):
        recbench.build_report(made["screen"].folder, workspace=place)


def test_a_run_opens_from_mlflows_copy_once_its_folder_is_gone(made, place, tmp_path):
    shutil.copytree(place / "mlruns", tmp_path / "mlruns")
    loaded = recbench.load(made["topn"].to_dict()["mlflow"]["clean"], workspace=tmp_path)
    assert loaded.predictions.equals(made["topn"].predictions)


def test_a_moved_report_reads_the_runs_that_moved_with_it(made, copy):
    report = recbench.load(copy / "results" / made["report"].folder.name, workspace=copy)
    assert report.to_dict()["runs"] == [str(copy / "results" / made["topn"].folder.name)]
    assert report.page.parent.parent == copy / "results"


@pytest.mark.parametrize(
    ("name", "words"),
    [("smal", "Its studies: small"), ("0" * 8, "has no MLflow run"), (7, "not a int"), ("", "no")]
    + [(name, "is no result folder") for name in ("~5% leak", "映" * 100)],
)
def test_an_unknown_run_is_explained(name, words, made, place):
    with pytest.raises(InputError, match=words):
        recbench.load(name, workspace=place)


def test_a_damaged_result_is_named_and_hides_no_other(made, copy, capsys):
    like, topn = (copy / "results" / made[kind].folder.name for kind in ("like", "topn"))
    (like / "result.json").write_text("{")
    (topn / "predictions.parquet").write_text("junk")
    assert len(recbench.list_runs(workspace=copy)) == 8
    assert f"Not listed: {like}" in capsys.readouterr().err
    for folder in (like, topn):
        with pytest.raises(InputError, match="missing or damaged"):
            recbench.load(folder, workspace=copy)


def test_the_list_has_each_runs_headline(made, place):
    runs = recbench.list_runs(workspace=place)
    assert list(runs.kind) == ["eval", "eval", "screen", "audit", *["eval"] * 4, "study"]
    own = made["topn"].results.query("metric == 'ndcg@10'").set_index("slice")
    figures = ["clean", "dirty", "delta", "ci_low", "ci_high"]
    assert list(runs.loc[1, figures]) == list(own.loc["all", figures])
    assert runs.delta_seen[1] == own.delta["seen"]
    assert runs.loc[0, figures].isna().tolist() == [False, True, True, True, True]
    assert f"{own.delta['all']:+.4f}" in shown("runs", "--workspace", place)


@pytest.mark.parametrize(
    ("wanted", "count"),
    [
        ({"kind": "audit"}, 1),
        ({"model": "item-rate"}, 4),
        ({"model": "item-rate", "leak": "in-domain"}, 2),
        ({"study": "small"}, 5),
        ({"run_name": "first try"}, 1),
        ({"experiment": "thesis"}, 5),
        ({"experiment": "recbench", "kind": "eval"}, 2),
        ({"dataset": "ml-1m"}, 0),
    ],
)
def test_the_list_is_filtered_alike_in_python_and_a_terminal(wanted, count, made, place):
    runs, every = (recbench.list_runs(workspace=place, **own) for own in (wanted, {}))
    flags = (f"--{name.replace('_', '-')}={value}" for name, value in wanted.items())
    listed = printed("runs", "--workspace", place, *flags)["runs"]
    assert len(runs) == count
    assert list(runs.id) == [run["id"] for run in listed]
    assert runs.dtypes.equals(every.dtypes)


def test_labels_find_a_run_and_a_studys_cells_have_its_tags(made, place):
    assert recbench.load("first try", workspace=place).folder == made["like"].folder
    assert list(recbench.list_runs(tags={"v": 2}, workspace=place).run_name) == ["first try"]
    tagged = printed("runs", "--tag", "v=3", "--workspace", place)["runs"]
    assert [run["kind"] for run in tagged] == [*["eval"] * 4, "study"]


def test_show_links_to_the_port_of_today(made, place, monkeypatch):
    monkeypatch.setattr("recbench.store.ports.choose_port", lambda _: 5432)
    text = shown("show", made["topn"].folder, "--workspace", place)
    assert text.count("http://127.0.0.1:5432/#/") == 2
    assert "ui --port 5432" in text


@pytest.mark.parametrize("kind", KINDS)
def test_a_notebook_shows_no_local_path_and_has_the_methods(kind, made, tmp_path_factory):
    shared = made[kind]._repr_html_() + made[kind].methods
    assert str(tmp_path_factory.getbasetemp()) not in shared
    assert "MovieLens" in made[kind].methods


def test_a_false_zero_is_not_listed_as_a_difference(made, copy):
    file = copy / "results" / made["topn"].folder.name / "result.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"used_dirty_backbone": False}))
    [run] = recbench.list_runs(model="successor", workspace=copy).itertuples()
    assert pd.isna(run.delta)
    assert "ignored its dirty backbone" in shown("runs", "--workspace", copy)


@pytest.mark.parametrize("kind", KINDS)
def test_show_prints_a_result_again(kind, made, place):
    words = "show", made[kind].folder, "--workspace", place
    assert printed(*words) == made[kind].to_dict()
    assert str(made[kind].folder / "report.html") in shown(*words)


@pytest.mark.parametrize("kind", KINDS)
def test_each_result_has_a_plot(kind, made):
    figure = made[kind].plot()
    assert any(panel.lines for panel in figure.axes)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_plot_holds_the_results_figures(made):
    arms, differences = made["like"].plot().axes + made["topn"].plot("scores").axes[1:]
    assert made["like"].results.clean[0] in [x for line in arms.lines for x in line.get_xdata()]
    interval = made["topn"].results.query("metric == 'ndcg@10'").ci.iloc[0]
    assert interval in [list(line.get_xdata()) for line in differences.lines]
    with pytest.raises(InputError, match=r"Unknown plot 'rank'.*'ranks'"):
        made["study"].plot("rank")


def test_tables_hold_numbers(made):
    tables = [made[kind].results for kind in KINDS[:5]]
    for table in [*tables, made["topn"].exposure_effects, made["screen"].checks]:
        assert table.ci_low.dtype == table.ci_high.dtype == float
        given = table.dropna(subset="ci")
        assert list(given.ci) == given[["ci_low", "ci_high"]].to_numpy().tolist()
    assert all(made["like"].results[["dirty", "delta", "relative_ci_low"]].dtypes == "float64")


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_name_that_fits_two_results_opens_neither(made, copy):
    like = copy / "results" / made["like"].folder.name
    for name in ("small", made["topn"].to_dict()["mlflow"]["clean"][:8]):
        edit(like / "result.json", run_name=name)
        with pytest.raises(InputError, match=f"stands for 2 results.*{like.name}"):
            recbench.load(name, workspace=copy)


def test_runs_of_other_protocols_stand_in_other_tables(made, copy):
    sampled = shutil.copytree(made["topn"].folder, copy / "results" / "sampled")
    settings = made["topn"].to_dict()["settings"]
    settings["task"]["candidates"] = 5
    edit(sampled / "result.json", settings=settings)
    text = shown("runs", "--model", "successor", "--workspace", copy)
    full, few = (line for line in text.splitlines() if line.startswith("nDCG@10 on"))
    assert "full ranking" in full
    assert "sampled ranking against 5" in few


def test_a_report_outside_of_results_follows_a_move_but_not_a_changed_run(
    made, tmp_path, monkeypatch
):
    skip_figures(monkeypatch)
    old, name = tmp_path / "old", made["like"].folder.name
    run = shutil.copytree(made["like"].folder, old / "results" / name)
    own = {"metrics": {"mean": lambda labels, scores, sample_weight: scores.mean()}}
    own |= {"columns": "mean,uauc", "output": old / "paper", "workspace": old, "progress": False}
    recbench.build_report(run, **own)
    new = old.rename(tmp_path / "new")
    report = recbench.load(new / "paper")
    assert f"{made['like'].results.clean[0]:.3f}" in report._repr_html_()
    assert "mean" in set(report.tables["accuracy"].metric)

    file = new / "results" / name / "predictions.parquet"
    rows = pd.read_parquet(file)
    rows.assign(clean=-rows.clean).to_parquet(file)
    with pytest.raises(InputError, match="no longer give the figures"):
        recbench.load(new / "paper").plot()


def test_a_table_for_a_paper_says_which_rows_it_is_about(made, copy, monkeypatch):
    skip_figures(monkeypatch)
    run, settings = copy / "results" / made["topn"].folder.name, made["topn"].to_dict()["settings"]
    settings["sample"] = {"users": 24, "items": 40, "rows_per_user": 20}
    edit(run / "result.json", settings=settings)
    report = recbench.build_report(run, workspace=copy, progress=False)
    table = (report.folder / "tables" / "main-table.tex").read_text()
    assert "Data: a partial or altered copy of MovieLens-100K (24-user slice)." in table
