"""Scoring a sample of the users."""

import json

import pandas as pd
import pytest

import recbench
from recbench.tasks.choice import with_sampled_users
from recbench.tasks.options import TaskOptions
from support.ratings import generate, rows_of
from support.reports import skip_figures


@pytest.mark.parametrize(("task", "part"), [("like", "test"), ("topn", "test"), ("topn", "valid")])
def test_the_sampled_users_get_the_predictions_of_a_whole_run(run, task, part):
    options = {"score_on": part, "leak.in_domain": 0.3}
    whole = run("itemknn", "in-domain", options, task=task)
    few = run("itemknn", "in-domain", options | {"task.users": 7}, task=task)
    users = set(few.predictions.user_id)
    expected = whole.predictions[whole.predictions.user_id.isin(users)].reset_index(drop=True)
    pd.testing.assert_frame_equal(few.predictions, expected)
    assert len(users) == 7
    assert "seen" in set(expected.exposure)
    document = few.to_dict()
    assert (document["results"][0]["users"], document["results"][0]["users_skipped"]) == (7, 0)
    assert document["protocol"] != whole.to_dict()["protocol"]
    assert "7 of the 24 users" in " ".join(document["notes"])


def test_the_sample_is_of_users_with_a_target_and_follows_the_splits_seed():
    events = generate()
    events["rating"] = 1 + 4 * (events.user_id.str[1:].astype(int) < 10)
    rows = rows_of(events, {"task": "topn", "task.threshold": 4})

    def sample(size, seed=0):
        options = TaskOptions(name="topn", users=size)
        return set(with_sampled_users(rows, options, seed).to_score().user_id)

    assert sample(3) < sample(6) < sample(99) == {f"u{user}" for user in range(10)}
    assert sample(6) != sample(6, seed=1)


def test_an_export_asks_for_the_users_that_any_seed_scores(run, ratings, workspace, tmp_path):
    options = {"task.users": 5, "split.seed": 3, "bootstrap_draws": 100}
    given = {"data": ratings, "task": "topn", "options": options, "progress": False}
    notes = " ".join(recbench.export(tmp_path, **given)["notes"])
    assert "5 of the 24 users" in notes
    assert "split.seed is unused" not in notes
    users, train = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("users", "train"))
    assert train.user_id.nunique() == 24
    lists = users[["user_id"]].assign(item_id="0", rank=1)
    outside = recbench.score(tmp_path, lists, workspace=workspace, progress=False)
    own = run("mostpop", None, options, task="topn", seed=1)
    assert set(own.predictions.user_id) == set(users.user_id)
    assert outside.to_dict()["protocol"] == own.to_dict()["protocol"]


def test_a_table_that_stands_alone_says_what_was_scored(run, tmp_path, monkeypatch):
    options = {"task": {"users": 7, "candidates": 5, "sampling": "popularity", "metrics": ["gini"]}}
    done = run("mostpop", "in-domain", options | {"score_on": "valid"}, task="topn")
    skip_figures(monkeypatch)
    report = recbench.build_report(done.folder, workspace=tmp_path, progress=False)
    latex = (report.folder / "tables" / "ndcg-10-by-exposure.tex").read_text(encoding="utf-8")
    assert "Scored rows: validation. Scored users: a sample of up to 7. Candidates: " in latex
    assert "up to 5 items, sampled by popularity." in latex
    own = done.results.set_index(["metric", "slice"])
    again = report.tables["effects"].set_index(["metric", "slice"])
    for key in (("ndcg@10", "all"), ("gini@10", "all")):
        assert again.dirty[key] == pytest.approx(own.dirty[key])


def test_all_users_are_not_called_a_sample(ratings, tmp_path):
    found = recbench.export(tmp_path, data=ratings, options={"task.users": 99}, progress=False)
    assert "task.users takes in all 24 users who have something to score." in found["notes"]


def test_a_screen_does_not_deny_that_an_unsampled_row_is_a_test_row(ratings, neox, workspace):
    rows = with_sampled_users(rows_of(generate(), {}), TaskOptions(users=1), 0)
    given = {"data": ratings, "backbone": neox, "workspace": workspace, "progress": False}
    pairs = rows.labelled("test").query("user_id not in @rows.scored_users")[["user_id", "item_id"]]
    with pytest.raises(recbench.InputError, match="is a sampled test row"):
        recbench.screen("icl", non_members=pairs, options={"task.users": 1}, **given)


def test_a_search_scores_the_sample_too(run):
    options = {"task.users": 7, "score_on": "valid", "trials": 1}
    found = run("itemknn", None, options, task="topn").to_dict()
    [ndcg] = (
        r["clean"] for r in found["results"] if (r["metric"], r["slice"]) == ("ndcg@10", "all")
    )
    assert found["search"]["trials"][0]["value"] == pytest.approx(ndcg)


def test_a_case_study_shows_the_record_of_its_own_row(small_run):
    found = small_run("icl", "in-domain", {"task.users": 2, "cases": 3, "leak.in_domain": 0.3})
    cases = json.loads((found.folder / "cases.json").read_bytes())["cases"]
    assert "seen" in {case["exposure"] for case in cases} != {"seen"}
    assert all(f'"{case["title"]}"?' in case["record"]["prompt"] for case in cases)
