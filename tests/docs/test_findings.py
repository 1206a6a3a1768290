"""The manual's findings are the stored results, as `benchmarks.findings` draws them."""

import re
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import recbench
from benchmarks.findings import stored
from benchmarks.findings.figures import FIGURES
from benchmarks.findings.tables import TABLES, estimate, with_tables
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
