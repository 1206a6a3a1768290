import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ttest_1samp
from sklearn.metrics import roc_auc_score

import recbench
from recbench.screening.checks.rewritten import _median_of_the_others
from recbench.screening.evidence import Excess
from recbench.tasks.choice import TASKS
from recbench.tasks.options import TaskOptions
from recbench.tasks.rewrites import rewritten_tasks
from support.ratings import TITLES, generate, rows_of
from support.suspects import PAIR, SMALL, Author, check, published

NAME = "rewritten-rows"


def auc_of(rows):
    return roc_auc_score(rows["label"], rows["score"])


@settings(max_examples=12)
@given(
    st.sampled_from(["like", "topn"]),
    st.sampled_from([1, 2, 30]),
    st.sampled_from(["frozen", "with-validation", "rolling"]),
    st.integers(0, 9),
)
def test_a_rewrite_keeps_the_row_and_shows_nothing_held_out(name, length, mode, seed):
    mode = "frozen" if (name, mode) == ("topn", "rolling") else mode
    rows = rows_of(generate(users=5), {"task": name, "history": {"length": length, "mode": mode}})
    task = TASKS[name](rows, TaskOptions(name=name))
    past = rows.past_of("test").query("label == 1").groupby("user_id")["item_id"].agg(set)
    for version, other in rewritten_tasks(task, seed).items():
        lists = ["history", "history_titles"]
        pd.testing.assert_frame_equal(*(t.asked.drop(columns=lists) for t in (task, other)))
        for old, new in zip(task.asked.itertuples(), other.asked.itertuples(), strict=True):
            unused = past[old.user_id] - set(old.history)
            assert len(set(new.history)) == len(new.history) == len(old.history)
            assert set(new.history) <= unused | set(old.history)
            assert new.history_titles == tuple(TITLES[item] for item in new.history)
            kept = int(version.startswith("older"))
            assert new.history[len(old.history) - kept :] == old.history[len(old.history) - kept :]
            assert len(set(new.history) & unused) == min(len(unused), len(old.history) - kept)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-3, 3)), min_size=1))
def test_the_median_of_the_others_leaves_each_value_out(pairs):
    groups, values = pd.factorize(np.array(pairs)[:, 0])[0], np.array(pairs, float)[:, 1]
    others = (np.delete(values, at)[np.delete(groups, at) == own] for at, own in enumerate(groups))
    expected = [np.median(own) if len(own) else 0 for own in others]
    assert _median_of_the_others(pd.Series(values), groups).tolist() == expected


def test_an_excess_is_tested_as_a_t_test_would_and_found_four_times_in_five():
    random = np.random.default_rng(0)

    def excess_of(values):
        return Excess(np.append(values.mean(), random.choice(values, (400, 50)).mean(1)), 50, 0.1)

    values = random.normal(0.3, 1, 50)
    expected = ttest_1samp(values, 0.1, alternative="greater").pvalue
    assert excess_of(values).p == pytest.approx(expected, abs=0.02)
    smallest = np.mean([excess_of(random.normal(size=50)).detectable(0.05) for _ in range(50)])
    found = [excess_of(random.normal(smallest, 1, 50)).p <= 0.05 for _ in range(300)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize("remembers", [slice(None), slice(-1, None)])
def test_memory_of_a_history_is_found_and_taken_out(liker, remembers):
    leaked = liker.test.sample(frac=0.4, random_state=0)
    answers = liker.answer(leaked, remembers)
    screening = liker.screen(answers)
    document, rows = screening.to_dict(), screening.rows
    truth, estimate = auc_of(rows.drop(leaked.index)), document["estimate"]

    assert (document["status"], estimate["basis"]) == ("detected", NAME)
    assert auc_of(rows) - truth > 0.12
    assert estimate["score"] == pytest.approx(truth, abs=0.04)
    assert estimate["ci"][0] < truth < estimate["ci"][1]
    by_version = answers.merge(liker.test, on=PAIR).groupby("rewrite")[["label", "score"]]
    scores = by_version.apply(auc_of)
    [whole] = (e for e in document["losses"] if (e["rewrite"], e["model"]) == ("whole", "screened"))
    assert whole["loss"] == pytest.approx(scores["none"] - scores[["whole-1", "whole-2"]].mean())


def test_an_honest_model_keeps_its_score(liker):
    screening = liker.screen(liker.answer())
    document = screening.to_dict()
    assert (document["status"], document["estimate"]["basis"]) == ("not-detected", "all-rows")
    assert document["estimate"]["score"] == pytest.approx(auc_of(screening.rows))
    assert (document["counts"]["flagged"], screening.rows["flagged"].any()) == (0, False)
    assert f"An inflation of {document['detectable']:.3f}" in screening.verdict


def test_sequential_skill_is_no_leak_and_does_not_hide_one(ranker):
    skilled = ranker.screen(ranker.answer(skill=9)).to_dict()
    assert skilled["status"] == "not-detected"
    assert skilled["losses"][-3]["ci"][0] > 0.15
    blind = ranker.screen(ranker.answer(skill=9), references=["mostpop"])
    assert "that reads histories" in check(blind, NAME)["lacks"]

    leaked = ranker.test.sample(frac=0.5, random_state=0)
    answers = ranker.answer(leaked, skill=9)
    # successor reads only the latest item, so it cannot say what the older ones are worth.
    assert "is not tested" in check(ranker.screen(answers), NAME)["finding"]
    dirty = ranker.screen(answers, references=["successor", "sasrec"]).to_dict()
    honest = skilled["estimate"]["score"]
    assert (dirty["status"], dirty["estimate"]["metric"]) == ("detected", "ndcg@10")
    assert dirty["estimate"]["ci"][0] < honest < dirty["estimate"]["ci"][1]
    assert dirty["estimate"]["score"] == pytest.approx(honest, abs=0.12)


def test_it_abstains_where_a_loss_may_be_either(ranker):
    """Memory of the latest item alone is lost just where sequential skill is."""
    leaked = ranker.test.sample(frac=0.6, random_state=0)
    screening = ranker.screen(ranker.answer(leaked, slice(-1, None), skill=9))
    document = screening.to_dict()
    assert document["status"] == "abstained"
    assert "may be a leak, or may be skill" in screening.verdict
    assert document["estimate"]["ci"][0] < 0.2 < 0.5 < document["estimate"]["score"]


def test_non_members_show_that_a_loss_is_skill(liker):
    """This model does well with any published history, also that of a row it cannot have met."""
    answers, known = liker.answer(liker.test), liker.test.sample(frac=0.4, random_state=1)
    assert liker.screen(answers).to_dict()["status"] == "detected"
    screening = liker.screen(answers, non_members=known[PAIR])
    assert screening.to_dict()["status"] == "not-detected"
    assert "more than the non-members" in check(screening, NAME)["finding"]


def test_non_members_do_not_acquit_by_what_a_leak_taught_of_their_user(liker):
    """With a published history, this model knows how generous that user is."""
    known = liker.test.sample(frac=0.4, random_state=1)
    answers = liker.answer(liker.test.drop(known.index).sample(frac=0.2, random_state=0))
    generosity = answers["user_id"].map(liker.test.groupby("user_id")["label"].mean())
    answers["score"] += 4 * generosity * (answers["rewrite"] == "none")
    found = check(liker.screen(answers, non_members=known[PAIR]), NAME)
    assert found["status"] == "detected"
    assert "non-members" not in found["finding"]


def test_a_few_non_members_without_a_hit_accuse_nobody(ranker):
    answers = ranker.answer(skill=9)
    missed = ranker.screen(answers).rows.query("score_above > 60")[PAIR].head(6)
    assert check(ranker.screen(answers, non_members=missed), NAME)["status"] == "not-detected"


def test_it_says_so_where_histories_can_only_change_their_order(sequences, workspace, tmp_path):
    author = Author(tmp_path, sequences, workspace, options={"history.length": 50})
    screening = author.screen(author.answer())
    assert "other likes for only 0% of the histories' items" in check(screening, NAME)["finding"]
    assert screening.to_dict()["detectable"] is None


def test_memory_that_needs_no_history_is_not_cleared(liker):
    answers = liker.answer(liker.test)
    alike = answers.assign(score=np.tile(published(answers)["score"], 5))
    for given_, lack in ((alike, "reads the history"), (published(answers), "export --rewritten")):
        screening = liker.screen(given_)
        assert screening.verdict.startswith("The screen abstains: no check could run")
        assert lack in check(screening, NAME)["lacks"]
        assert "no check could run" in screening.to_dict()["paragraph"]
        assert screening.to_dict()["estimate"]["score"] is None


def test_a_plugin_is_asked_what_the_export_asks(ranker, sequences, workspace):
    """This is `successor`, written anew."""
    train = pd.read_parquet(ranker.folder / "train.parquet")
    pairs = pd.crosstab(train["history"].str[-1], train["item_id"])
    popularity = train["item_id"].value_counts()
    table = (pairs + popularity / (popularity.max() + 1)).stack().rename("score").reset_index()
    last = ranker.asked.assign(history=ranker.asked["history"].str[-1])
    answers = last.merge(table.set_axis(["history", "item_id", "score"], axis=1), on="history")
    outside = ranker.screen(answers[["rewrite", *PAIR, "score"]]).to_dict()
    given_ = {"task": "topn", "split": "leave-one-out", "data": sequences, "workspace": workspace}
    screen = partial(recbench.screen, "successor", options=SMALL, progress=False, **given_)
    assert "--reference sasrec" in check(screen(), NAME)["lacks"]
    inside = screen(references=["successor"]).to_dict()
    assert inside["status"] == "not-detected"
    assert inside["losses"] == outside["losses"]


def test_the_csv_holds_the_histories(liker):
    table = pd.read_csv(liker.folder / "rewritten.csv", dtype=str)
    for column in ("history", "history_titles"):
        assert table[column].map(json.loads).tolist() == list(map(list, liker.asked[column]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.query("rewrite != 'whole-2'"), "no line with the rewrite whole-2"),
        (lambda rows: rows.replace("older-1", "oldest-1"), "Did you mean 'older-1'"),
        (lambda rows: rows.iloc[:-1], r"\(rewrite whole-2\) lacks 1 of"),
        (lambda rows: rows.drop(columns="rewrite"), "column `rewrite`"),
    ],
)
def test_faulty_answers_are_refused(liker, change, message):
    with pytest.raises(recbench.InputError, match=message):
        liker.screen(change(liker.answer()))


def test_lists_without_their_rewrite_are_told_so(ranker):
    answers = ranker.answer().sort_values("score").groupby(["rewrite", "user_id"]).tail(1)
    with pytest.raises(recbench.InputError, match=r"a duplicate.*column `rewrite`"):
        ranker.screen(answers.drop(columns="rewrite"))


def test_lists_that_are_shorter_for_a_rewrite_are_warned_of(ranker):
    answers = ranker.answer()
    place = answers.groupby(["rewrite", "user_id"])["score"].rank(ascending=False)
    cut = answers[place <= np.where(answers["rewrite"] == "whole-2", 4, 30)]
    [warning] = (note for note in ranker.screen(cut).to_dict()["notes"] if "Warning" in note)
    assert "4.0 of the first 10 places for the rewrite whole-2, and 10.0 as published" in warning


def test_there_is_nothing_to_rewrite_without_histories(sequences, workspace, tmp_path):
    with pytest.raises(recbench.InputError, match=r"history\.length is 0"):
        Author(tmp_path, sequences, workspace, options={"history.length": 0})
    assert not list(tmp_path.iterdir())
