"""The manual's findings are the stored results, as `benchmarks.findings` draws them."""

import re
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import recbench
from benchmarks.findings import stored
from benchmarks.findings.cells import estimate
from benchmarks.findings.figures import FIGURES
from benchmarks.findings.tables import TABLES, with_tables
from recbench.reporting.figures.canvas import figure_of

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page.read_text(encoding="utf-8") for page in ROOT.glob("docs/concepts/*.md")}


def test_each_table_stands_once_and_as_the_stored_results_give_it():
    marked = [name for text in PAGES.values() for name in re.findall("<!-- table: (.+) -->", text)]
    assert sorted(marked) == sorted(TABLES)
    assert {name: with_tables(text) for name, text in PAGES.items()} == PAGES


def test_a_table_that_was_edited_by_hand_is_put_back():
    page = PAGES["findings.md"]
    edited = page.replace("| `tallrec` |", "| `another` |", 1)
    assert with_tables(edited) == page != edited


def test_the_readme_repeats_only_figures_that_the_manual_has():
    figures = re.compile(r"(?<![\w.])\.\d{3}\b")
    repeated = set(figures.findall((ROOT / "README.md").read_text(encoding="utf-8")))
    assert repeated
    assert repeated - set(figures.findall("".join(PAGES.values()))) == set()


def test_an_estimate_is_bold_if_it_survives_holms_correction():
    assert estimate(0.1234, -0.0456, 1, p_holm=0.05) == "+.123 (−.046, +1.000)"
    assert estimate(-0.2, -0.3, -0.1, p_holm=0.049) == "**−.200** (−.300, −.100)"


def test_the_headline_figure_shows_the_stored_scores():
    effects = stored.read("effects", "claims").query("metric == 'auc' and slice == 'seen'")
    leaked = effects[effects.leak.str.contains("labelled")]
    lines = figure_of(FIGURES["headline"]).axes[0].lines
    joined = [tuple(line.get_xdata()) for line in lines if len(line.get_xdata()) == 2]
    assert joined[1::2] == list(zip(leaked.clean, leaked.dirty, strict=True)) != []


def test_storing_a_study_replaces_its_own_rows_and_no_others(tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/stored/0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    sweep = recbench.load("stored", workspace=tmp_path)
    monkeypatch.setattr(stored, "FOLDER", tmp_path)
    old = pd.DataFrame({"study": ["other", "stored"], "slice": "all", "delta": [0.25, 9]})
    old.to_csv(tmp_path / "effects.csv", index=False)
    stored.store(sweep)
    assert list(stored.read("effects", "other").delta) == [0.25]
    [delta] = stored.read("effects", "stored").query("metric == 'auc' and slice == 'all'").delta
    assert delta == pytest.approx(sweep.results.delta[0], abs=1e-6)
    assert stored.read("effects", "stored").delta.max() < 1


def test_a_screens_errors_and_detections_follow_a_worked_example(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "FOLDER", tmp_path)
    columns = [
        "leak",
        "seed",
        "given",
        "status",
        "all",
        "unexposed",
        "estimate",
        "ci_low",
        "ci_high",
    ]
    rows = [
        ["clean", 0, "nothing", "not-detected", 0.50, 0.50, 0.50, 0.4, 0.6],
        ["clean", 1, "nothing", "abstained", 0.60, 0.60, 0.60, 0.5, 0.7],
        ["tenth", 0, "nothing", "detected", 0.80, 0.70, 0.72, 0.6, 0.8],
        ["tenth", 1, "nothing", "not-detected", 0.66, 0.64, 0.66, 0.65, 0.7],
        ["tenth", 0, "non-members", "detected", 0.80, 0.70, 0.69, 0.6, 0.8],
    ]
    screens = pd.DataFrame(rows, columns=columns).assign(model="m", task="like")
    stored.store_tables("screening", {"screens": screens})
    assert [list(line.values())[1:] for line in TABLES["errors"]()] == [
        ["unexposed", ".060", ".020 (1 of 2)", ".010 (1 of 1)"],
        ["clean twin", ".180", ".140 (0 of 2)", ".190 (0 of 1)"],
    ]
    assert [line["Detected"] for line in TABLES["by inflation"]()] == ["1 of 1", "0 of 1"]


def test_false_alarms_are_counted_by_group_with_an_exact_bound(tmp_path, monkeypatch):
    real = stored.read("screens", "screening").drop(columns="study")
    alarms = (real.leak == "train-only") & (real.model == "d3") & (real.given == "nothing")
    monkeypatch.setattr(stored, "FOLDER", tmp_path)
    statuses = alarms.map({True: "detected", False: "not-detected"})
    stored.store_tables("screening", {"screens": real.assign(status=statuses)})
    lines = {own["No leaked test row"]: own for own in TABLES["false alarms"]()}
    assert [own["Alarms"] for own in lines.values()] == ["0", "5", "0", "0", "5", "0", "0"]
    assert lines["Clean backbones"]["Upper bound"] == f"{1 - 0.05 ** (1 / 15):.1%}"
