"""The bootstrap in blocks: the same figures, in far less memory."""

import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import recbench
from recbench.core.digests import generator
from recbench.core.registry import Registry
from recbench.metrics.bootstrap import with_draws
from recbench.metrics.comparison import compare_predictions
from recbench.metrics.measure import ArmRows, ChosenMetric, Lists, resolve_metrics
from recbench.metrics.metric import Catalogue


def predictions(users, rows=2):
    random, size = np.random.default_rng(0), users * rows
    ids = {"user_id": np.arange(size) // rows, "item_id": np.arange(size) % rows}
    table = pd.DataFrame(ids).astype(str).assign(label=np.arange(size) % 2, exposure="unexposed")
    return table.assign(**{arm: random.random(size) for arm in ("baseline", "clean", "dirty")})


@pytest.fixture
def small_blocks(monkeypatch):
    """Seven draws in each, and all but the first few counts in a file."""
    monkeypatch.setattr("recbench.metrics.bootstrap._CELLS", 1)
    monkeypatch.setattr("recbench.metrics.bootstrap._BYTES_IN_MEMORY", 500)


def test_memory_does_not_grow_as_draws_times_users(tmp_path):
    table = predictions(users=10_000, rows=1)
    table["label"] = np.random.default_rng(1).random(len(table)).round().astype(int)
    a, b = (table[["user_id", "item_id", "label", arm]] for arm in ("clean", "dirty"))
    a, b = (each.set_axis([*each.columns[:3], "score"], axis=1) for each in (a, b))
    tracemalloc.start()
    try:
        found = recbench.compare(a, b, workspace=tmp_path).results
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert found["ci"][0][0] < found["delta"][0] < found["ci"][0][1]
    # Drawn at once, they take 16 bytes each.
    assert peak < 2000 * 10_000 * 10


def test_blocks_give_the_intervals_of_one_whole_matrix(small_blocks):
    table, metrics = predictions(users=20), resolve_metrics(["auc", "uauc"], Registry())
    found = compare_predictions(table, metrics, draws=100, seed=3)
    users = pd.factorize(table["user_id"], sort=True)[0]
    weights = generator(3, "bootstrap").multinomial(20, [1 / 20] * 20, size=100)[:, users]
    clean, dirty = (
        np.array([roc_auc_score(table["label"], table[arm], sample_weight=own) for own in weights])
        for arm in ("clean", "dirty")
    )
    assert found.result("auc", "all").ci == pytest.approx(
        np.quantile(dirty - clean, [0.025, 0.975])
    )
    wins = table[["clean", "dirty"]].diff()[1::2] > 0
    gains = weights[:, 1::2] @ (wins["dirty"] * 1 - wins["clean"]) / 20
    assert found.result("uauc", "all").ci == pytest.approx(np.quantile(gains, [0.025, 0.975]))


def test_each_block_starts_with_ones_and_gets_untouched_rows(small_blocks):
    class Spoiler(recbench.Metric):
        name, needs = "spoiler", "scores"

        def compute(self, rows, weights):
            assert (weights[0] == 1).all()
            rows["score"] *= 2
            return np.full(len(weights), rows["score"].sum())

    table = predictions(users=20)
    metric = ChosenMetric(Spoiler, recbench.Options())
    found = compare_predictions(table, [metric], draws=100, seed=0).result("spoiler", "all")
    assert found.ci == pytest.approx([2 * (table["dirty"] - table["clean"]).sum()] * 2)


def test_lists_without_a_leak_need_no_draws(monkeypatch):
    monkeypatch.setattr("recbench.metrics.bootstrap._Counts.of_draws", None)
    table = predictions(users=20).assign(dirty=np.nan)
    shown = table.query("label == 1")[["user_id"]].assign(rank=1, baseline="0", clean="1")
    lists = Lists(shown, 1, Catalogue(2, pd.Series({"0": 0.25, "1": 0.5})))
    metrics = resolve_metrics(["popularity@1"], Registry())
    found = compare_predictions(table, metrics, 100, 0, lists).result("popularity@1", "all")
    assert (found.baseline, found.clean) == (0.25, 0.5)


def test_a_slices_rows_are_freed_without_the_garbage_collector():
    rows = weakref.ref(ArmRows(predictions(users=2)))
    assert rows() is None


@pytest.mark.parametrize("levels", [3, 10**6])
def test_aucs_of_draws_in_bytes_count_each_pair_of_rows(levels):
    table = predictions(users=30).assign(clean=lambda own: (own.clean * levels).round())
    table, weights = with_draws(table, 70, seed=0)
    [draws], (likes, dislikes) = weights, (table[table.label == label] for label in (1, 0))
    wins = (np.sign(np.subtract.outer(likes.clean.values, dislikes.clean.values)) + 1) / 2
    pairs = draws[:, likes.user, None] * draws[:, None, dislikes.user]
    own = np.equal.outer(likes.user.values, dislikes.user.values)
    auc, uauc = (
        metric.draws(ArmRows(table), "clean", weights).values
        for metric in resolve_metrics(["auc", "uauc"], Registry())
    )
    assert np.array_equal(auc, (pairs * wins).sum((1, 2)) / pairs.sum((1, 2)))
    by_user = np.bincount(likes.user, (wins * own).sum(1)) / np.bincount(likes.user, own.sum(1))
    assert uauc == pytest.approx(draws @ by_user / 30, abs=1e-12)
