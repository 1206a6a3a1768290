import io
import re
from dataclasses import replace

import pytest
from rich.console import Console
from typer.testing import CliRunner

from recbench import compare, evaluate
from recbench.backbones.given_adapter import unknown_rows
from recbench.cli import app
from recbench.core import progress
from recbench.core.notes import DOUBTS
from recbench.experiment import warnings
from recbench.experiment.outcome import record
from recbench.interop.answers import ON_TRUST
from recbench.leakage import ready
from recbench.reporting.console import to_terminal
from recbench.reporting.views.compare import compare_view
from recbench.reporting.views.evaluation import evaluation_view, verdict
from recbench.reporting.views.notes import notes_that_apply
from recbench.settings import resolve_settings
from support.ratings import TITLES, generate, write_ratings
from support.reports import IGNORES_ITS_BACKBONE, skip_figures


def with_seen(result, **changes):
    changed = [replace(r, **changes) if r.slice == "seen" else r for r in result.results]
    return result.model_copy(update={"results": changed})


@pytest.mark.parametrize(
    ("delta", "ci", "users", "words"),
    [
        (0.2, (0.1, 0.3), 50, "raised AUC on seen rows by 0.200 (95% interval +0.100 to +0.300)"),
        (-0.2, (-0.3, -0.1), 50, "lowered AUC on seen rows by 0.200"),
        (0.2, (-0.01, 0.4), 50, "made no clear difference to AUC on seen rows (+0.200,"),
        (0.2, (0.0, 0.4), 50, "made no clear difference to AUC on seen rows"),
        (0.2, (0.1, 0.3), 9, "the rarer class has only 9 users"),
        (0.2, None, 2, "moved AUC on seen rows by +0.200 (no interval, since the rarer class has"),
    ],
)
def test_the_verdict_claims_only_what_the_interval_allows(main_run, delta, ci, users, words):
    said = verdict(with_seen(main_run._result, delta=delta, ci=ci, interval_users=users))
    assert words in said
    assert "holds for this trained pair" in said


@pytest.mark.parametrize("width", [40, 80])
def test_the_table_shows_every_figure_whole_at_any_width(main_run, width):
    screen = io.StringIO()
    to_terminal(evaluation_view(main_run._result), Console(file=screen, width=width))
    overall = main_run.to_dict()["results"][0]
    line = next(line for line in screen.getvalue().splitlines() if line.startswith(" all"))
    assert line.split()[3:6] == [f"{overall[arm]:.3f}" for arm in ("baseline", "clean", "dirty")]
    assert f"{overall['ci'][0]:+.3f} to {overall['ci'][1]:+.3f}" in line
    assert "stand-ins" in screen.getvalue()


def test_the_page_needs_nothing_beside_it(main_run):
    page = main_run.report.read_text(encoding="utf-8")
    assert re.findall(r'(?:src|srcset|href)="([^,"]*)', page) == ["data:image/svg+xml;base64"]
    for words in (main_run.verdict, "generated stand-ins", "not the published MovieLens-100K"):
        assert words in page


def test_only_the_presets_own_dose_is_called_a_positive_control(run, main_run, neox, monkeypatch):
    monkeypatch.setattr(record, "notes_that_apply", lambda result: result.notes)

    def notes(options, model="icl"):
        evaluation = run(model, "in-domain", options | {"cases": 0})
        return " ".join(evaluation.to_dict()["notes"])

    default_dose = {"leak.training.epochs": 28}
    assert "the leak did not take" in notes(default_dose)
    as_if_default = resolve_settings(None, {"backbone": neox, "dataset": "ml-100k"}, {})
    monkeypatch.setattr(warnings, "resolve_settings", lambda *_: as_if_default)
    assert "is a positive control" in notes(default_dose)
    assert "the leak did not take" in notes({"leak.training.epochs": 1})
    untuned = default_dose | {"model.training.epochs": 0}
    assert "is a positive control" in notes(untuned, "d3")
    of_ids = notes(untuned | {"model.align": False}, "lc-rec")
    assert "not worded in what this model writes" in of_ids
    assert "positive control" not in of_ids


def test_the_leak_is_doubted_only_where_it_did_nothing_and_is_no_control(main_run):
    def notes(seen, **changes):
        result = with_seen(main_run._result, ci=seen)
        results = [replace(r, ci=(-1, 1)) if r.slice == "all" else r for r in result.results]
        said = [warnings._OFF_CONTROL, warnings._POSITIVE_CONTROL, "Warning: kept."] * 2
        return notes_that_apply(
            result.model_copy(update={"results": results, "notes": said} | changes)
        )

    assert len(notes((-0.1, 0.3))) == len(notes(None)) == 3
    assert notes((0.1, 0.3)) == [warnings._POSITIVE_CONTROL, "Warning: kept."]
    assert notes((-0.1, 0.3), leak="shuffled") == ["Warning: kept."]


def test_the_notes_that_limit_a_claim_have_the_words_that_keep_them_unfolded():
    said = [ON_TRUST, unknown_rows("mine"), ready._UNKNOWN]
    said += [warnings._ON_VALIDATION, warnings._ROLLING]
    assert [note for note in said if not any(words in note for words in DOUBTS)] == []


def test_a_command_says_each_note_once_and_python_says_all_before_the_run(
    ratings, workspace, capsys, monkeypatch
):
    skip_figures(monkeypatch)
    words = ["eval", "--model=item-rate", f"--data={ratings}", f"--workspace={workspace}"]
    done = CliRunner().invoke(app, [*words, "--set=task.k=3"])
    counts = [
        [" ".join(stream.split()).count(note) for stream in (done.stderr, done.stdout)]
        for note in ("not the published MovieLens-100K", "task.k is unused")
    ]
    assert counts == [[0, 1], [1, 0]]
    evaluate("item-rate", data=ratings, workspace=workspace)
    assert "not the published MovieLens-100K" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["icl", "a-plugin-with-quite-a-long-name", "x" * 70 + "-v2"])
def test_columns_carry_the_models_name_within_80_columns(small_run, name):
    def table(view):
        screen = io.StringIO()
        to_terminal(view, Console(file=screen, width=80))
        return next(part for part in screen.getvalue().split("\n\n") if "──\n" in part).splitlines()

    control = small_run("successor", "train-only", task="topn")
    result = control._result.model_copy(update={"model": name})
    widest = {"delta": 0.15, "relative": 4.97, "ci": (0.1, 0.2), "interval_users": 9}
    large = [replace(r, **widest) for r in result.results]
    paired = table(evaluation_view(result.model_copy(update={"results": large})))
    alone = table(evaluation_view(result.model_copy(update={"leak": None})))
    compared = compare(control, f"{control.folder}:baseline")._result
    compared = compared.model_copy(update={"a": compared.a.model_copy(update={"model": name})})
    sides = table(compare_view(compared))
    for lines in (paired, alone, sides):
        assert max(map(len, lines)) <= 80
        assert name[:5] in lines[0]
        assert name[-3:] in lines[0]
    assert paired[0].index(name[:3]) >= paired[1].index(" clean")
    assert "+497%" in paired[4]
    assert paired[5] == " would-be-seen"
    assert "clean" not in alone[0]
    assert sides[0].endswith(" mostpop")


def test_a_backbone_that_the_model_cannot_use_is_pointed_out(run):
    assert "is unused" in run("item-rate").to_dict()["notes"][-1]
    assert "is unused" not in run("item-rate", backbone=None).to_dict()["notes"][-1]


def test_titles_stay_text_in_the_page(run, tmp_path):
    data = write_ratings(
        tmp_path, generate(users=8), titles=dict.fromkeys(TITLES, "<b>{{ 7 * 7 }}</b>")
    )
    page = run("tallrec", "in-domain", data=data).report.read_text(encoding="utf-8")
    assert "&lt;b&gt;{{ 7 * 7 }}&lt;/b&gt;" in page
    assert "<b>" not in page


def test_a_log_file_gets_lines_with_the_time_left(capsys, monkeypatch):
    clock = iter([0, 0, 30, 120])
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    with progress.showing(True), progress.about("[red]arm"), progress.bar("work", 4) as advance:
        advance(1)
    assert capsys.readouterr() == (
        "",
        "[red]arm: work, 25%, 1:30 left\n[red]arm: work, done in 2:00\n",
    )


def test_a_model_that_ignores_the_dirty_backbone_gets_no_verdict_on_the_leak(
    run, main_run, mlflow_client, tmp_path
):
    assert main_run.to_dict()["used_dirty_backbone"] is True
    assert run("item-rate", "in-domain").to_dict()["used_dirty_backbone"] is None
    (tmp_path / "deaf.py").write_text(IGNORES_ITS_BACKBONE)
    ignored = run("deaf", "mixed", plugins=tmp_path)
    document, words = ignored.to_dict(), "deaf did not use the dirty backbone, so this run says"
    assert document["used_dirty_backbone"] is False
    note = mlflow_client.get_run(document["mlflow"]["dirty"]).data.tags["mlflow.note.content"]
    for text in (document["verdict"], ignored.report.read_text(encoding="utf-8"), note):
        assert words in text
        assert "holds for this trained pair" not in text
    notes = compare(ignored, f"{ignored.folder}:dirty").to_dict()["notes"]
    assert "Warning: B did not use the dirty backbone." in notes
