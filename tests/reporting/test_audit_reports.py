"""Pages and reports on audits and on runs with no leak, from planted figures."""

import json
import os
import re
import shutil
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy import stats

import recbench
from recbench.analysis.analysis import Analysis
from recbench.analysis.effects import score_interval
from recbench.analysis.published import memorization_line, memorization_paper
from recbench.audits.verdict import verdict as audit_verdict
from recbench.core.registry import Registry
from recbench.metrics.bootstrap import with_draws
from recbench.reporting.blocks import Figure, Section
from recbench.reporting.console import to_terminal
from recbench.reporting.files import report_files
from recbench.reporting.formatting import parameter_count
from recbench.reporting.views.audit.page import audit_report
from recbench.reporting.views.audit.summary import audit_summary
from recbench.reporting.views.study.accuracy import score_tables
from recbench.reporting.views.study.verdict import verdict
from recbench.results.audit import AuditResult
from recbench.settings import resolve_settings
from recbench.store.publishing import write
from recbench.store.reading import Stored
from recbench.store.workspace import Workspace
from support.audits import DETECTORS, audit_document, write_audit
from support.latex import cells, faults, needs_pdflatex

USERS = 100
UNSET = ("channel", "leak", "leaked_rows", "leak_records", "lists", "search", "endpoint")
HOSTILE = "<script>alert(1)</script> 100% $x_1$"
# Each backbone's parameters, item coverage, and users with a hit.
BACKBONES = {"a/tiny": (1e7, 0.01, 5), "a/small": (1e8, 0.03, 12), "gpt-4o": (None, 0.6, 60)}
BACKBONES |= {"a/large": (1e9, 0.2, 10), "a/huge": (1e10, 0.4, 31)}


def write_run(folder, model, hits, backbone=None, split="file-order", popular=30, task="topn"):
    """Each user has one target, which the first `hits` users get in first place."""
    flags = {"model": model, "task": task, "split": split, "baseline": "mostpop"}
    document = dict.fromkeys(UNSET) | {"backbone_revision": "abc123", "task": task, "split": split}
    document |= {key: {} for key in ("rows", "warmth", "truncated", "mlflow")}
    document |= {key: [] for key in ("results", "exposure_effects", "stages", "timings")}
    document |= dict.fromkeys(["verdict", "predictions", "report", "mlflow_url"], "")
    document |= {"format": 1, "model": model, "backbone": backbone, "dataset": "ml-100k", "seed": 0}
    document |= {"fingerprint": "f" * 16, "protocol": split, "device": "cpu"}
    document["notes"] = [f"Here {model} is tuned."]
    settings = resolve_settings(None, flags, {}).model_dump(mode="json")
    document |= {"settings": settings, "versions": {}}
    table = pd.DataFrame({"user_id": [f"u{n:03}" for n in range(USERS)], "item_id": "1"})
    for arm, count in {"clean": hits, "baseline": popular}.items():
        table[[arm, f"{arm}_tied"]] = 0.0
        table[f"{arm}_above"] = np.where(table.index < count, 0.0, 99.0)
    folder.mkdir(parents=True)
    table.assign(label=1, exposure="unexposed", dirty=np.nan).to_parquet(
        folder / "predictions.parquet"
    )
    (folder / "result.json").write_text(json.dumps(document))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("memorized")
    results = workspace / "results"
    os.utime(write_audit(results / "stale", "a/tiny", 0.9) / "audit.json", (0, 0))
    for at, (name, (parameters, coverage, hits)) in enumerate(BACKBONES.items()):
        write_audit(results / f"audit{at}", name, coverage, parameters=parameters)
        write_run(results / f"run{at}", "llm-topn", hits, name)
    write_run(results / "popular", "mostpop", 30)
    write_run(results / "shuffled", "mostpop", 70, split="random", popular=70)
    return recbench.build_report(workspace=workspace, progress=False)


def test_correlations_are_spearmans_with_p_from_all_orders(report):
    trends = report.tables["trends"].query("match == 'exact'").set_index(["probe", "against"])
    size = trends.loc["item", "size"]
    assert (size.backbones, size.rho, size.p) == pytest.approx((4, 1, 2 / 24))
    accuracy = trends.loc["item", "nDCG@10 of llm-topn, file-order split"]
    _, coverage, hits = zip(*BACKBONES.values(), strict=True)
    # One of the 120 orders is perfect, and four swap two neighbours; as many run the other way.
    expected = stats.spearmanr(coverage, hits).statistic, 2 * (1 + 4) / 120
    assert (accuracy.rho, accuracy.p) == pytest.approx(expected)
    assert trends.loc["user"].rho.isna().all()


def test_the_verdict_needs_no_leak_and_claims_no_more_than_five_points_show(report):
    said = " ".join(report.verdict)
    for words in (
        "recited beyond chance by gpt-4o (item), large (item) and huge (item).",
        "Not detected in tiny and small.",
        "1.0% to 60.0% for item lines (chance 2.0%)",
        "exact item coverage is higher for gpt-4o and huge; not clearly different for large.",
        # A perfect order has p = 2/120, and four correlations are tested.
        "among 5 backbones not even a perfect one would",
        "Against mostpop's 0.3000, it is higher for llm-topn (on gpt-4o);",
        "lower for llm-topn (on tiny, small and large);",
        "not clearly different for llm-topn (on huge).",
        "mostpop's nDCG@10 is 0.3000 (file-order split) and 0.7000 (random split)",
    ):
        assert words in said
    assert not re.search("clean|leak|dirty", said.lower())


def analysis_of(workspace):
    return Analysis(Stored([], Workspace.at(workspace)), (), {}, Registry())


def test_a_backbone_audited_again_with_a_reference_is_one_point(tmp_path):
    for size in (1, 2, 3):
        for reference in (None, "a/fresh"):
            keys = {"parameters": size * 1e8, "settings": {"audit": {"reference": reference}}}
            folder = tmp_path / "results" / f"{size}-{bool(reference)}"
            write_audit(folder, f"a/{size}", size / 10, **keys)
    trend = analysis_of(tmp_path).trends[0]
    assert (len(trend.points), trend.p) == pytest.approx((3, 2 / 6))


def test_an_adapters_audit_is_paired_with_its_own_run_and_not_its_backbones(tmp_path):
    for at, (adapter, coverage, hits) in enumerate([(None, 0.1, 5), ("/lora", 0.6, 60)]):
        keys = {"adapter": adapter, "adapter_revision": adapter and "def456"}
        version = "abc123" + " + adapter def456" * bool(adapter)
        folder = tmp_path / "results" / f"run{at}"
        write_audit(folder.with_name(str(at)), "a/tiny", coverage, model_versions=[version], **keys)
        write_run(folder, "llm-topn", hits, "a/tiny")
        document = json.loads((folder / "result.json").read_text())
        (folder / "result.json").write_text(json.dumps(document | keys))
    trend = next(each for each in analysis_of(tmp_path).trends if each.measure == "ndcg@10")
    scores = {point.backbone: point.value for point in trend.points}
    assert scores == pytest.approx({"tiny": 0.05, "tiny (adapter lora)": 0.6})


def test_audits_with_other_titles_or_another_precision_all_count(tmp_path):
    reduced = {"backbone": {"name": "our/tiny", "precision": "bf16"}}
    for at, keys in enumerate([{"data_key": "other"}, {"settings": reduced}, {}]):
        write_audit(tmp_path / "results" / str(at), **{"data_key": "usual"} | keys)
    stored = Stored([], Workspace(tmp_path))
    assert len(Analysis(stored, (), {}, Registry()).audited) == 3


def test_six_backbones_could_show_a_very_strong_correlation(tmp_path):
    for size, coverage in enumerate([0.3, 0.1, 0.6, 0.2, 0.5, 0.4], 1):
        write_audit(tmp_path / "results" / str(size), f"a/{size}", coverage, parameters=size * 1e8)
    assert "among 6 backbones only a very strong one would" in verdict(analysis_of(tmp_path))[0]


def test_a_flag_on_fuzzy_matches_alone_is_named_as_such(tmp_path):
    write_audit(tmp_path / "results" / "near", "a/near", 0.09)
    assert "by near (fuzzy item only)." in verdict(analysis_of(tmp_path))[0]


@pytest.mark.parametrize(
    ("flagged", "words"),
    [
        ((0, 2, 8, 32), "flags the backbone before any leak is planted"),
        ((2, 8, 32), "flags a planted leak after 2, 8 and 32 passes"),
        ((), "misses a planted leak even after 32 passes"),
    ],
)
def test_a_calibration_credits_a_probe_only_with_what_the_leak_added(flagged, words):
    probe = {"probe": "item", "method": "probe", "members": 9, "non_members": 9}
    probe |= dict.fromkeys(["auroc", "ci", "recall"])
    doses = [probe | {"dose": dose, "flagged": dose in flagged} for dose in (0, 2, 8, 32)]
    audit = AuditResult(**audit_document(results=[], calibration=doses))
    assert words in audit_verdict(audit, "the data")[-1]


def test_the_terminal_does_not_round_a_flagged_coverage_to_zero():
    document = audit_document(settings={"audit": {"strategies": ["few-shot"]}})
    document["results"][0] |= {"n": 25_000, "coverage": 10 / 25_000}
    console = Console(width=120)
    with console.capture() as printed:
        to_terminal(audit_summary(AuditResult(**document)), console)
    assert re.search(r"item +exact +25,000 +3 +0\.04 .*flagged", printed.get())


def test_a_size_that_rounds_up_to_a_billion_is_one_billion():
    counts = map(parameter_count, (14_067_712, 999_885_952, 1.8e12))
    assert list(counts) == ["14.1 million", "1 billion", "1,800 billion"]


def test_figures_whose_long_names_begin_alike_each_get_a_file():
    plots = [Figure("long " * 20 + end, "", lambda canvas: None) for end in "ab"]
    assert len(report_files(Section("", plots), [], {})["figures"]) == 2


def test_the_users_over_an_auc_are_said_to_be_those_with_the_rarer_class(tmp_path):
    folder = tmp_path / "results" / "like"
    write_run(folder, "mostpop", 30, task="like")
    rows = pd.read_parquet(folder / "predictions.parquet")
    rows.assign(label=(rows.index >= 20).astype(int)).to_parquet(folder / "predictions.parquet")
    [table] = score_tables(analysis_of(tmp_path))
    assert list(table.groups) == ["file-order split: 20 users with the rarer class"]


def test_a_note_that_differs_only_in_its_models_name_is_said_once(report):
    notes = report.to_dict()["notes"]
    assert [note for note in notes if "tuned" in note] == ["Here the model is tuned."]


def test_a_hit_rates_interval_is_close_to_the_exact_binomial_one(report):
    scores = report.tables["accuracy"].query("metric == 'hr@10' and model != 'mostpop'")
    for score, (*_, hits) in zip(scores.itertuples(), BACKBONES.values(), strict=True):
        exact = stats.binomtest(hits, USERS).proportion_ci()
        assert score.value == pytest.approx(hits / USERS)
        assert (score.ci_low, score.ci_high) == pytest.approx(tuple(exact), abs=0.008)


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.5])
def test_the_interval_covers_a_score_whose_hits_are_rare(rate):
    random = np.random.default_rng(0)
    _, [weights] = with_draws(pd.DataFrame({"user_id": range(USERS)}), 300, 0)
    gains = (random.random((300, USERS)) < rate) * random.uniform(0.2, 0.6, (300, USERS))
    draws = ((weights @ own / USERS)[None] for own in gains)
    intervals = np.array([score_interval(own, USERS, "ndcg@10") for own in draws])
    assert ((intervals[:, 0] <= 0.4 * rate) & (0.4 * rate <= intervals[:, 1])).mean() > 0.93
    assert intervals.min() >= 0


def test_published_figures_stand_beside_the_same_model_alone(report):
    def lines(name):
        table = report.folder / "tables" / f"{name}-beside-the-published-figures.tex"
        return table.read_text(encoding="utf-8").splitlines()

    coverage = cells("\n".join(lines("coverage")))
    ours = next(at for at, line in enumerate(coverage) if line[0] == "gpt-4o")
    assert [line[1] for line in coverage[ours : ours + 5 : 4]] == [r"62.0\%", r"paper 80.76\%"]
    assert r"GPT-4o mini & 8.47\% & 13.34\% & 7.17\% \\" in lines("coverage")
    beside = [re.findall(r"paper (0\.\d+)", line)[-1:] for line in lines("accuracy")]
    assert list(filter(None, beside)) == [["0.1948"], ["0.0251"]]


@pytest.mark.parametrize(
    ("backbone", "name"),
    [
        ("gpt-4o-2024-08-06", "GPT-4o"),
        ("gpt-4o-mini", "GPT-4o mini"),
        ("meta-llama/Llama-3.1-8B-Instruct", "Llama-3.1 8B"),
        ("meta-llama/Llama-3.3-70B-Instruct", "Llama-3.3 70B"),
        ("meta-llama/Llama-3.2-11B-Vision", None),
        ("/models/gpt-4o/pythia", None),
    ],
)
def test_a_backbone_is_matched_to_the_papers_name_for_it(backbone, name):
    assert (memorization_line(backbone) or {}).get("name") == name


def test_the_published_figures_are_whole():
    lines = pd.DataFrame(memorization_paper()["figures"]).set_index("name")
    assert lines.count()[["accuracy", "coverage", "parameters", "tiers"]].tolist() == [16, 9, 6, 4]
    assert lines.parameters["Llama-3.1 405B"] == 405e9


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """A calibrated audit of a model that says anything, and of which one probe got no answer."""
    measured = {"members": 99, "non_members": 99, "ci": None, "recall": 0.25, "flagged": False}
    measured |= {"probe": "item", "member_coverage": 0.5, "non_member_coverage": 0.0}
    example = {"probe": "item", "strategy": "few-shot", "exact": False, "fuzzy": False}
    document = audit_document(
        calibration=[
            measured | {"dose": dose, "method": method, "auroc": 0.5 + dose / 20}
            for dose in (0, 8)
            for method in ("probe", *DETECTORS)
        ],
        examples=[example | {"asked": "1::", "truth": "Up", "reply": f"{HOSTILE}\ud800" * 99}],
    )
    undefined = ("coverage", "ci", "chance", "guesser", "excess", "excess_ci", "p_adjusted")
    document["results"][2] |= dict.fromkeys(undefined) | {"n": 0, "failed": 103}
    write(folder := tmp_path_factory.mktemp("page"), audit_report(AuditResult(**document)))
    return folder / "report.html"


@needs_pdflatex
def test_the_tables_of_audits_fit_a_two_column_page(page, report, tmp_path):
    for folder in (page.parent, report.folder):
        assert faults(folder.glob("tables/*.tex"), tmp_path) == []


def test_an_audits_files_have_each_coverage_beside_its_chance(page):
    table = (page.parent / "tables" / "coverage.tex").read_text(encoding="utf-8")
    rows = [" ".join(line) for line in cells(table)]
    entries = (" ".join(pair) for pair in pairwise(rows) if pair[0].startswith("few-shot"))
    item, _, user, _, interaction, _ = entries
    assert re.search(r"50\.0\\% 2\.0.*flagged.*40\.4.*59\.6.*previous line", item)
    assert ("no row scored" in user, "not detected" in user) == (True, False)
    assert "not detected" in interaction
    first = pd.read_csv(page.parent / "csv" / "results.csv").iloc[0]
    assert (first.coverage, first.chance, round(first.ci_low, 3)) == (0.5, 0.02, 0.404)
    assert {file.name for file in page.parent.glob("figures/*")} == {
        "coverage.pdf",
        "calibration.pdf",
    }


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_both_pages_fit_a_phone_and_a_reply_stays_text(page, report):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        shown = browser.new_page(viewport={"width": 375, "height": 800})
        for file in (report.page, page):
            shown.goto(file.as_uri())
            assert shown.evaluate("document.documentElement.scrollWidth") == 375
            assert shown.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert HOSTILE in shown.inner_text(".card")
        assert shown.locator("script").count() == 0
        browser.close()
