"""Held-back rows, gain by memorization, and what a screen makes of all its checks."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import ndcg_score, roc_auc_score
from typer.testing import CliRunner

import recbench
from recbench.cli import app
from recbench.core.registry import Registry
from recbench.metrics.measure import resolve_metrics
from recbench.results.screen import ScreenResult
from recbench.screening.checks.memorization import _within_bands
from recbench.screening.measuring import Scorer
from support.endpoint import serving
from support.suspects import PAIR, SMALL, Author, check, published

HELD_BACK, GAIN = "held-back-rows", "memorization-gain"
EVERYTHING = slice(0, 0)


def auc_of(rows):
    return roc_auc_score(rows["label"], rows["score"])


def scorer_of(rows, metric):
    [chosen] = resolve_metrics([metric], Registry())
    return Scorer(rows.assign(item_id=""), np.ones(len(rows), bool), chosen, 100, 0)


def test_the_rows_shares_of_auc_average_to_it():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        random.integers([9, 2, 6], size=(200, 3)), columns=["user_id", "label", "score"]
    )
    shares = scorer_of(rows, "auc").by_row(rows[["score"]].to_numpy(float))
    assert pd.Series(shares).groupby(rows["label"]).mean().tolist() == pytest.approx(
        [auc_of(rows)] * 2
    )


def test_a_lone_targets_share_is_its_ndcg():
    rows = pd.DataFrame({"user_id": range(15), "label": 1})
    ranked = np.column_stack([np.zeros(15), np.arange(15), np.zeros(15)])
    expected = ndcg_score(np.eye(15), np.tile(-np.arange(15), (15, 1)), k=10)
    assert scorer_of(rows, "ndcg@10").by_row(ranked).mean() == pytest.approx(expected)


def test_a_subset_of_targets_is_measured_on_the_scale_of_all():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"user_id": np.repeat(range(300), random.integers(1, 25, 300)), "label": 1})
    above = random.integers(60, size=len(rows))
    ranked = np.column_stack([random.random(len(rows)) - above, above, 0 * above])
    scorer = scorer_of(rows, "ndcg@10")
    overall = scorer.overall(ranked).values
    assert scorer.among(ranked, scorer.measured).values == pytest.approx(overall)
    halves = [scorer.among(ranked, random.random(len(rows)) < 0.5).values[0] for _ in range(10)]
    assert np.mean(halves) == pytest.approx(overall[0], rel=0.04)


def test_a_better_score_on_public_rows_is_found_and_the_non_members_give_the_estimate(liker):
    known = liker.test.sample(frac=0.4, random_state=0)
    answers = liker.answer(liker.test.drop(known.index), EVERYTHING)
    screening = liker.screen(answers, non_members=known[PAIR])
    rows, estimate, found = (
        screening.rows,
        screening.to_dict()["estimate"],
        check(screening, HELD_BACK),
    )
    assert (found["status"], estimate["basis"]) == ("detected", HELD_BACK)
    assert estimate["score"] == pytest.approx(auc_of(rows.loc[known.index]))
    assert found["effect"] == pytest.approx(auc_of(rows.drop(known.index)) - estimate["score"])
    assert found["p_adjusted"] == pytest.approx(2 * found["p"])


def test_non_members_that_are_harder_for_every_model_accuse_nobody(liker):
    """Here they are mostly rows that go against their item's usual label."""
    is_odd = (liker.test["item_id"].astype(int) % 2 == 0) != liker.test["label"]
    known = liker.test[np.random.default_rng(0).random(len(is_odd)) < np.where(is_odd, 0.7, 0.3)]
    found = check(liker.screen(published(liker.answer()), non_members=known[PAIR]), HELD_BACK)
    assert found["ci"][0] > 0.1
    assert found["status"] == "not-detected"


def test_fewer_targets_alone_make_no_gap(sequences, workspace, tmp_path):
    ranker = Author(tmp_path, sequences, workspace, "topn")
    known = ranker.test.sample(frac=0.2, random_state=0)
    screening = ranker.screen(published(ranker.answer(skill=1)), non_members=known[PAIR])
    assert check(screening, HELD_BACK)["status"] == "not-detected"


def test_a_day_past_the_data_is_named(liker):
    screening = liker.screen(liker.answer(), after="2023-09-30")
    [note] = (note for note in screening.to_dict()["notes"] if "--after" in note)
    assert "lies past the end of the data: the last scored row is from 1970-01-01 00:00:31" in note
    assert screening.checks["status"].tolist() == ["not-detected", *["not-run"] * 4]


def test_the_effect_within_bands_is_that_of_a_regression():
    random = np.random.default_rng(0)
    bands, recited = random.integers([5, 2], size=(60, 2)).T
    lead, weights = bands + recited + random.normal(size=60), random.random(60)
    fitted = LinearRegression().fit(np.column_stack([recited, np.eye(5)[bands]]), lead, weights)
    assert _within_bands(lead, recited, bands, weights) == pytest.approx(fitted.coef_[0])


@pytest.fixture(scope="module")
def audit(neox, sequences, workspace):
    options = {"probes": "item", "rows": "all", "max_tokens": 2, "control_rows": 0, "detectors": []}
    given = {"data": sequences, "workspace": workspace, "progress": False}
    return recbench.audit(neox, options={"audit": options}, **given)


def reciting(audit, items, folder):
    """A copy of the audit in which these items came back."""
    (folder / "audit.json").write_bytes((audit.folder / "audit.json").read_bytes())
    came_back = audit.replies["truth"].isin([f"Film {item}" for item in items])
    audit.replies.assign(exact=came_back).to_parquet(folder / "replies.parquet")
    return folder


def test_a_lead_on_recited_items_is_found(liker, audit, tmp_path):
    sets = [liker.test["item_id"].drop_duplicates().sample(40, random_state=n) for n in range(3)]
    answers = published(liker.answer(liker.test[liker.test["item_id"].isin(sets[0])]))
    leaked, *unrelated = (
        check(liker.screen(answers, audit=reciting(audit, items, tmp_path)), GAIN) for items in sets
    )
    assert leaked["status"] == "detected"
    assert leaked["ci"][0] > max(each["effect"] for each in unrelated)
    assert all(each["status"] == "not-detected" for each in unrelated)
    assert "0 came back" in check(liker.screen(liker.answer(), audit=audit), GAIN)["lacks"]


def test_an_audit_of_something_else_is_refused(audit, sequences, ratings, neox, tmp_path):
    from support.backbones import save

    asked = {"model": "icl", "backbone": neox, "data": sequences, "audit": audit.folder}
    faults = {
        "no result folder": {"audit": tmp_path},
        "of other data": {"data": ratings},
        "of another backbone": {"backbone": save("gpt2", tmp_path / "other")},
    }
    for message, change in faults.items():
        with pytest.raises(recbench.InputError, match=message):
            recbench.screen(workspace=tmp_path, progress=False, **asked | change)
    with serving(str) as server, pytest.raises(recbench.InputError, match="of another backbone"):
        recbench.screen(endpoint=server.url, workspace=tmp_path, **asked | {"backbone": "mock"})


@pytest.mark.usefixtures("draws")
def test_the_command_gives_one_page_and_one_document(liker, workspace, tmp_path):
    from mlflow import MlflowClient

    answers = tmp_path / "<b>answers.csv"
    liker.answer(liker.test.sample(frac=0.4, random_state=0)).to_csv(answers, index=False)
    words = ["screen", f"--predictions={answers}", f"--export={liker.folder}"]
    words += [f"--workspace={workspace}", "--set", f"bootstrap_draws={SMALL['bootstrap_draws']}"]
    document = json.loads(CliRunner().invoke(app, [*words, "--json"]).stdout)
    assert document["screen"]["references"] == ["item-rate", "successor", "sasrec"]
    result = ScreenResult.read(
        liker.folder.joinpath(document["report"]).with_name("screening.json")
    )
    assert result.to_dict() == document

    page, score = result.report.read_text(), f"{result.estimate.score:.3f}"
    assert score in result.paragraph
    assert "we screened the model for leakage of the test rows" in result.paragraph
    assert "we trained item-rate, successor and sasrec" in result.paragraph
    assert score in page
    assert "That is not what a clean backbone would score" in page
    assert page.count("Not run, for lack of") == 4
    assert "<b>answers" not in page
    [table] = result.report.parent.glob("tables/checks-*.tex")
    assert f"Rewritten rows & detected & +{result.checks[0].effect:.3f}" in table.read_text()
    run = MlflowClient(f"sqlite:///{workspace}/mlruns/mlflow.db").get_run(result.mlflow_run)
    assert run.data.metrics["auc_unexposed"] == result.estimate.score
