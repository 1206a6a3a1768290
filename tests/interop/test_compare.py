"""The paired difference between any two runs or files."""

import json
import shutil
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import recbench
from recbench import InputError, compare
from recbench.cli import app


@pytest.fixture(scope="module")
def built_in(ratings, workspace):
    @cache
    def evaluate(model, leak=None, task=None, **options):
        options = {name.replace("__", "."): value for name, value in options.items()}
        flags = {"data": ratings, "workspace": workspace, "device": "cpu", "progress": False}
        options["bootstrap_draws"] = 100
        return recbench.evaluate(model, leak, task=task, options=options, **flags)

    return evaluate


@pytest.fixture
def tables():
    random = np.random.default_rng(0)
    users = np.repeat([f"u{user}" for user in range(60)], 10)
    rows = pd.DataFrame({"user_id": users, "item_id": np.tile(list("abcdefghij"), 60)})
    rows["label"] = random.integers(2, size=len(rows))
    # Each user has their own share of signal, so resampling rows would give another interval.
    signal = np.repeat(random.normal(1, 2, 60), 10) * rows["label"]
    return [rows.assign(score=random.normal(size=len(rows)) + each * signal) for each in (0, 1)]


def slices(difference):
    return set(difference.results["slice"])


@pytest.mark.parametrize(("model", "task"), [("item-rate", None), ("mostpop", "topn")])
def test_a_runs_two_arms_give_the_runs_own_figures(built_in, workspace, model, task):
    run = built_in(model, "in-domain", task, seed=1)
    document, folder = run.to_dict(), run.folder
    expected = run.results[~run.results["metric"].str.match("coverage|popularity")]
    expected = expected.rename(columns={"clean": "a", "dirty": "b"})
    expected = expected.drop(columns=["baseline", "users_skipped"])
    for sides in (
        document["mlflow"].values(),
        (run, f"{folder}:dirty"),
        (f"{folder}/predictions.csv:clean", f"{document['predictions']}:dirty"),
    ):
        difference = compare(*sides, workspace=workspace)
        pd.testing.assert_frame_equal(difference.results, expected, check_exact=True)
        assert difference.to_dict()["exposure_effects"] == document["exposure_effects"]


def test_files_are_paired_by_row_and_users_are_resampled(tables, tmp_path):
    a, b = tables
    a.to_parquet(tmp_path / "a.parquet")
    b.sample(frac=1, random_state=0).to_csv(tmp_path / "b.csv", index=False)
    difference = compare(tmp_path / "a.parquet", tmp_path / "b.csv")
    found = difference.to_dict()["results"][0]

    def auc(table, rows):
        liked, scores = table["label"].to_numpy()[rows] == 1, table["score"].to_numpy()[rows]
        return (scores[liked, None] > scores[~liked]).mean()

    own_rows, random = np.arange(600).reshape(60, 10), np.random.default_rng(1)
    resampled = own_rows[random.integers(60, size=(2000, 60))].reshape(2000, -1)
    draws = [auc(b, rows) - auc(a, rows) for rows in resampled]
    for side, table in (("a", a), ("b", b)):
        assert found[side] == pytest.approx(roc_auc_score(table["label"], table["score"]))
    assert found["ci"] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.01)
    assert "B is higher" in difference.verdict
    assert "B is lower" in compare(b, a).verdict
    assert "no clear difference" in compare(a, a).verdict
    assert compare(a.drop(columns="label")[::-1], b).to_dict()["results"][0] == found


def test_a_recurring_pair_is_matched_by_its_label(tables):
    a = tables[1].assign(item_id="the same")
    assert compare(a, a[::-1]).results["delta"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t[1:], "different rows.* lacks 1 .* user 'u0', item 'a'"),
        (lambda t: t.replace({"item_id": {"b": "z"}}), "different rows.* item 'z'"),
        (lambda t: pd.concat([t, t[:1]]), "different rows.* a duplicate"),
        (lambda t: t.assign(label=1 - t["label"]), "different labels"),
        (lambda t: t.assign(label=t["label"] * 5), "neither 0 nor 1"),
        (lambda t: t.assign(score=np.nan), "not a finite number"),
    ],
)
def test_different_rows_are_refused(tables, spoil, message):
    with pytest.raises(InputError, match=message):
        compare(tables[0], spoil(tables[1]))


def test_different_protocols_are_never_paired(built_in, tmp_path):
    like = built_in("item-rate", "in-domain", None, seed=1)
    whole = built_in("mostpop", "in-domain", "topn", seed=1)
    sampled = built_in("mostpop", None, "topn", task__candidates=5)
    alone = {name: tmp_path / name for name in ("whole.parquet", "sampled.parquet", "sampled.csv")}
    for name, run in zip(alone, (whole, sampled, sampled), strict=True):
        shutil.copy(run.folder / f"predictions{alone[name].suffix}", alone[name])
    for a, b, message in [
        (like, whole, "B holds places under topn"),
        (whole, sampled, "task.candidates is None in A and 5 in B"),
        (like, built_in("item-rate", history__mode="rolling"), "history.mode is frozen in A"),
        (alone["whole.parquet"], alone["sampled.parquet"], "different protocols"),
        (whole, alone["sampled.csv"], "does not say against which items"),
        (whole, f"{sampled.folder}:dirty", "has no dirty arm"),
    ]:
        with pytest.raises(InputError, match=message):
            compare(a, b)


def test_slices_and_channels_are_compared_only_where_they_mean_the_same(built_in):
    first = f"{built_in('item-rate', 'in-domain', None, seed=1).folder}"
    other = f"{built_in('item-rate', 'in-domain', seed=2, leak__channel='backbone').folder}"
    assert slices(compare(f"{first}:dirty", f"{first}:dirty")) == {"all", "seen", "unseen"}
    unlike = compare(f"{first}:dirty", f"{other}:dirty")
    assert (slices(unlike), unlike.to_dict()["exposure_effects"]) == ({"all"}, [])
    notes = " ".join(unlike.to_dict()["notes"])
    assert "leaked different rows" in notes
    assert "different doses" in notes

    one_leak = compare(other, f"{first}:dirty").to_dict()
    assert one_leak["results"] == compare(first, f"{first}:dirty").to_dict()["results"]
    assert one_leak["notes"] == ["A is the clean arm. End it with :dirty for the other."]


def test_ledgers_that_differ_only_in_hints_keep_seen_and_unseen(tables, tmp_path):
    a = tables[0].rename(columns={"score": "dirty"})
    a["exposure"] = np.where(a["item_id"] < "d", "seen", "unexposed")
    b = a.assign(exposure=a["exposure"].mask((a["item_id"] == "j") & (a["label"] == 1), "hinted"))
    a.to_csv(tmp_path / "a.csv")
    b.to_csv(tmp_path / "b.csv")
    a, b = (f"{tmp_path / name}:dirty" for name in ("a.csv", "b.csv"))
    assert slices(compare(b, b)) == {"all", "seen", "unseen", "hinted"}
    assert slices(compare(b, a)) == {"all", "seen", "unseen"}


def test_lists_are_not_judged_beyond_the_length_that_both_were_asked_for(built_in):
    long = built_in("mostpop", "in-domain", "topn", seed=1)
    metrics = compare(long, built_in("mostpop", None, "topn", task__k=3)).results["metric"]
    assert {metric.partition("@")[2] for metric in metrics} == {"1", "3"}


def test_the_command_shows_recall_as_eval_does(built_in):
    folder = built_in("mostpop", "in-domain", "topn", seed=1).folder
    printed = CliRunner().invoke(app, ["compare", f"{folder}:clean", f"{folder}:dirty"]).stdout
    assert "Recall@10" in printed


def test_the_command(built_in, workspace, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["compare", *arguments], catch_exceptions=False).stdout

    document = built_in("item-rate", "in-domain", None, seed=1).to_dict()
    runs, overall = list(document["mlflow"].values()), document["results"][0]
    printed = run(*runs, "--workspace", str(workspace))
    assert f"B scores AUC {overall['dirty']:.3f} and A {overall['clean']:.3f}" in printed
    assert "leak in-domain through training-data" in printed
    found = json.loads(run(*runs, "--workspace", str(workspace), "--json"))
    assert (found["a"]["arm"], found["results"][0]["ci"]) == ("clean", overall["ci"])
    with pytest.raises(InputError, match="Name the --workspace"):
        run(*runs, "--workspace", str(tmp_path))
    with pytest.raises(InputError, match="is no file, folder or MLflow run id"):
        run("nothing.csv", runs[0])
