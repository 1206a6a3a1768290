import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from recbench.core.digests import generator
from recbench.metrics import auc as metrics
from recbench.metrics.comparison import compare_predictions
from support.metrics import built_in

scored_rows = st.lists(
    st.tuples(st.integers(0, 4), st.integers(0, 1), st.integers(-3, 3)), min_size=1, max_size=40
)


def compare(predictions, draws, seed, names=("auc", "uauc")):
    return compare_predictions(predictions, [built_in(name) for name in names], draws, seed)


def table(users, labels, clean, dirty=None, exposure="unexposed"):
    dirty = clean if dirty is None else dirty
    columns = {"user_id": users, "label": labels, "clean": clean, "dirty": dirty}
    return pd.DataFrame(columns).assign(exposure=exposure, baseline=0.0)


def simulated(seed, users=60, rows=12, lift=1.0):
    random = np.random.default_rng(seed)
    labels = random.integers(0, 2, users * rows)
    clean = labels + random.normal(size=len(labels))
    seen = random.random(len(labels)) < 0.3
    dirty = clean + lift * seen * labels + random.normal(scale=0.3, size=len(labels))
    ids = np.repeat(np.arange(users), rows)
    return table(ids, labels, clean, dirty, np.where(seen, "seen", "unexposed"))


@given(scored_rows, st.lists(st.integers(0, 3), min_size=5, max_size=5))
def test_weighted_auc_is_scikit_learns_on_repeated_users(rows, weights):
    users, labels, scores = np.array(rows).T
    ours = metrics.weighted_auc(users, labels, scores, np.array([weights], float))[0]
    repeats = np.array(weights)[users]
    labels, scores = np.repeat(labels, repeats), np.repeat(scores, repeats)
    if len(set(labels)) == 2:
        assert ours == pytest.approx(roc_auc_score(labels, scores), abs=1e-12)
    else:
        assert np.isnan(ours)


@given(scored_rows)
def test_uauc_is_the_mean_of_scikit_learns_per_user(rows):
    frame = table(*np.array(rows).T)
    own = [
        roc_auc_score(g.label, g.clean)
        for _, g in frame.groupby("user_id")
        if g.label.nunique() == 2
    ]
    result = compare(frame, 100, 0).result("uauc", "all")
    assert result.clean == (pytest.approx(np.mean(own)) if own else None)
    assert (result.users, result.users_skipped) == (len(own), frame.user_id.nunique() - len(own))


def test_uauc_with_only_one_class_users_is_undefined():
    comparison = compare(table(["a", "a", "b"], [1, 1, 0], [3.0, 2.0, 1.0]), 100, 0)
    result = comparison.result("uauc", "all")
    assert (result.clean, result.delta, result.ci, result.users_skipped) == (None, None, None, 2)
    assert comparison.result("auc", "all").clean == 1


@given(st.permutations([0, 0, 0, 1, 1, 1, 1, 0, 1, 1]))
def test_a_constant_scorer_gets_one_half_in_any_order(labels):
    comparison = compare(table(["a"] * 10, labels, [0.7] * 10), 100, 0)
    assert [comparison.result(metric, "all").clean for metric in ("auc", "uauc")] == [0.5, 0.5]


def test_intervals_equal_a_plain_scikit_learn_bootstrap():
    frame = simulated(0, users=30)
    by_user = [rows for _, rows in frame.groupby("user_id")]

    def delta(rows):
        return roc_auc_score(rows.label, rows.dirty) - roc_auc_score(rows.label, rows.clean)

    seen, effects = [], []
    for counts in generator(7, "bootstrap").multinomial(30, np.full(30, 1 / 30), size=100):
        drawn = pd.concat([by_user[user] for user in np.repeat(np.arange(30), counts)])
        seen.append(delta(drawn[drawn.exposure == "seen"]))
        effects.append(seen[-1] - delta(drawn[drawn.exposure != "seen"]))

    comparison = compare(frame, 100, 7)
    result = comparison.result("auc", "seen")
    assert result.delta == pytest.approx(delta(frame[frame.exposure == "seen"]))
    assert result.relative == pytest.approx(result.dirty / result.clean - 1)
    assert result.ci == pytest.approx(np.percentile(seen, [2.5, 97.5]))
    assert comparison.exposure_effects[0].ci == pytest.approx(np.percentile(effects, [2.5, 97.5]))


def test_the_interval_covers_a_known_effect_about_95_times_in_100():
    huge = simulated(999, users=20_000).query("exposure == 'seen'")
    truth = roc_auc_score(huge.label, huge.dirty) - roc_auc_score(huge.label, huge.clean)
    intervals = [
        compare(simulated(s), 300, s, ["auc"]).result("auc", "seen").ci for s in range(200)
    ]
    assert 0.90 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.985


def test_row_order_changes_nothing():
    frame = simulated(1)
    assert compare(frame.sample(frac=1, random_state=0), 200, 0) == compare(frame, 200, 0)


def test_a_few_users_give_no_interval():
    result = compare(simulated(2, users=3), 200, 0).result("auc", "all")
    assert result.delta is not None
    assert result.ci is None


def test_an_auc_interval_rests_on_the_users_who_hold_the_rarer_class():
    frame = simulated(3)
    result = compare(frame[(frame.label == 1) | (frame.user_id < 4)], 200, 0).result("auc", "all")
    assert (result.users, result.interval_users, result.ci) == (60, 4, None)


def test_hinted_rows_rank_against_unseen_negatives():
    exposure = ["hinted", "unexposed", "unexposed", "unexposed", "seen"]
    frame = table(list("abcde"), [1, 0, 0, 1, 0], [2.0, 1.0, 3.0, 9.0, 0.0], exposure=exposure)
    comparison = compare(frame, 100, 0)
    hinted = comparison.result("auc", "hinted")
    assert (hinted.positives, hinted.negatives, hinted.clean) == (1, 2, 0.5)
    assert comparison.result("auc", "unseen").n == 4
