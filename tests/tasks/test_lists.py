"""Sampled candidates, top lists, coverage and popularity."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from recbench import InputError, export
from recbench.core.registry import Registry
from recbench.metrics import Catalogue
from recbench.metrics.comparison import compare_predictions
from recbench.metrics.measure import Lists, resolve_metrics
from recbench.tasks import top_lists as lists
from recbench.tasks.candidates import item_counts, sample_candidates
from support.files import save
from support.ratings import generate, rows_of

MODELS = """
from pathlib import Path
import recbench

@recbench.register("model", "highest")
class Highest(recbench.Model):
    def fit(self, train, valid): ...
    def score(self, rows):
        rows.to_pickle(Path(__file__).with_name(f"{self.name}-{self.context.seed}.pkl"))
        return rows.item_id.astype(int)

@recbench.register("model", "constant")
class Constant(Highest):
    def score(self, rows):
        return 0 * super().score(rows)
"""


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    return save(tmp_path_factory.mktemp("listers"), MODELS, "listers.py").parent


@pytest.fixture(scope="module")
def rank(run, plugins):
    return lambda *given, **named: run(*given, task="topn", plugins=plugins, **named)


def figure(evaluation, metric):
    return evaluation.results.set_index(["metric", "slice"]).loc[metric, "all"]


def test_lists_coverage_and_popularity_equal_a_plain_count(rank):
    events = generate()
    evaluation = rank("highest", options={"task.k": 2})
    test = evaluation.predictions
    known = events.merge(test, how="left").query("label.isna()").groupby("user_id").item_id
    expected = {
        user: [str(item) for item in range(29, -1, -1) if str(item) not in set(own)][:2]
        for user, own in known
    }
    saved = pd.read_parquet(evaluation.folder / "lists.parquet").query("rank <= 2")
    assert saved.groupby("user_id").clean.agg(list).to_dict() == expected
    shown = sum(expected.values(), [])  # noqa: RUF017
    in_training = events[events.timestamp < 11].item_id.value_counts() / 24
    assert figure(evaluation, "coverage@2").clean == len(set(shown)) / 30
    assert figure(evaluation, "popularity@2").clean == pytest.approx(in_training[shown].mean())


def test_tied_items_fill_the_lists_evenly_and_alike_in_both_arms(rank):
    evaluation = rank("constant", "in-domain", {"task.k": 1}, data=generate(users=600))
    first = pd.read_parquet(evaluation.folder / "lists.parquet").query("rank == 1")
    assert first.clean.nunique() == 30
    assert chisquare(first.clean.value_counts()).pvalue > 0.01
    assert figure(evaluation, "coverage@1").ci == figure(evaluation, "popularity@1").ci == [0, 0]


def test_the_interval_of_coverage_holds_the_true_difference_at_least_95_times_in_100():
    random, users, items = np.random.default_rng(0), 60, 200
    chances = {"clean": np.full(items, 1 / items), "dirty": random.dirichlet(np.full(items, 0.3))}
    clean, dirty = (np.mean(1 - (1 - chance) ** users) for chance in chances.values())
    held, coverage = [], resolve_metrics(["coverage@1"], Registry())
    targets = pd.DataFrame({"user_id": range(users), "label": 1, "exposure": "seen", "dirty": 0})
    for _ in range(100):
        arms = {arm: random.choice(items, users, p=chance) for arm, chance in chances.items()}
        table = pd.DataFrame(arms).assign(user_id=range(users), rank=1, baseline=0)
        shown = Lists(table, 1, Catalogue(items))
        found = compare_predictions(targets, coverage, 1, 0, shown, unsliced=["coverage@1"])
        low, high = found.results[0].ci
        assert high - low < 0.2
        held.append(low < dirty - clean < high)
    assert np.mean(held) >= 0.95


def test_all_models_and_seeds_get_the_same_candidates_and_are_ranked_among_them(rank, plugins):
    options = {"task.candidates": 4, "task.k": 1}
    highest, constant = rank("highest", options=options), rank("constant", options=options, seed=1)
    asked = pd.read_pickle(plugins / "highest-0.pkl")
    assert asked.equals(pd.read_pickle(plugins / "constant-1.pkl"))
    assert asked.equals(asked.sort_values(["user_id", "item_id"]))
    assert set(asked.groupby("user_id").size()) == {5 + 4}
    met = asked.merge(generate(), on=["user_id", "item_id"])
    assert len(met) == len(met.merge(highest.predictions)) == 24 * 5
    best = asked.item_id.astype(int).groupby(asked.user_id).max().astype(str).reset_index()
    assert figure(highest, "hr@1").clean == pytest.approx(len(best.merge(highest.predictions)) / 24)
    assert figure(constant, "hr@1").clean == pytest.approx(5 / 9)

    assert "few candidates" not in " ".join(highest.to_dict()["notes"])
    saturated = rank("constant", options=options | {"task.k": 3}, seed=1)
    assert f"at least {figure(saturated, 'hr@3').clean:.2f}" in str(saturated.to_dict()["notes"])

    protocols = [each.to_dict()["protocol"] for each in (highest, constant, rank("mostpop"))]
    assert protocols[0] == protocols[1] != protocols[2]


def test_candidates_are_drawn_evenly_and_stop_at_the_catalogues_end():
    items = pd.Index(list("abcdef"))
    targets = pd.DataFrame({"user_id": [f"u{n}" for n in range(400)], "item_id": "a"})
    masked = targets.assign(item_id="b")
    drawn = sample_candidates(targets, masked, items, 1, 0).item_id.value_counts()
    assert drawn.pop("a") == drawn.sum() == 400
    assert sorted(drawn.index) == list("cdef")
    assert chisquare(drawn).pvalue > 0.01
    assert "".join(sample_candidates(targets[:1], masked, items, 99, 0).item_id) == "acdef"


def test_popular_candidates_are_drawn_in_proportion_and_without_repeats():
    items, counts = pd.Index(list("abcdef")), np.array([9, 9, 1, 2, 5, 0])
    targets = pd.DataFrame({"user_id": [f"u{n}" for n in range(800)], "item_id": "a"})
    masked = targets.assign(item_id="b")
    drawn = sample_candidates(targets, masked, items, 2, 0, counts)
    own = drawn.groupby("user_id").item_id.sum()
    # The chance of drawing one and then the other, in either order.
    chances = {"acd": 2 / 56 + 2 / 48, "ace": 5 / 56 + 5 / 24, "ade": 10 / 48 + 10 / 24}
    assert set(own) == set(chances)
    assert chisquare(own.value_counts()[list(chances)], 800 * pd.Series(chances)).pvalue > 0.01
    fewer = sample_candidates(targets[700:], masked, items, 2, 0, counts)
    assert fewer.groupby("user_id").item_id.sum().equals(own[own.index.isin(fewer.user_id)])
    assert sample_candidates(targets[:1], masked, items, 99, 0, counts).item_id.sum() == "acde"


@pytest.mark.parametrize(("part", "rows"), [("test", 20), ("valid", 15)])
def test_popularity_counts_the_rows_up_to_the_scored_part(part, rows):
    expected = generate().query(f"timestamp < {rows}").item_id.value_counts()
    assert list(item_counts(rows_of(options={"score_on": part}), expected.index)) == list(expected)


def test_popular_candidates_take_away_the_lead_of_fame_and_are_exported(rank, plugins, tmp_path):
    random, fame = np.random.default_rng(0), np.exp(np.arange(300) / 40)
    items = [random.choice(300, 4, replace=False, p=fame / fame.sum()) for _ in range(300)]
    events = pd.DataFrame({"user_id": np.arange(1200) // 4, "item_id": np.ravel(items)})
    given = {"data": events.astype(str), "split": "leave-one-out"}
    options = {"task.candidates": 4, "task.k": 1}
    assert figure(rank("highest", options=options, **given), "hr@1").clean > 0.35
    options["task.sampling"] = "popularity"
    popular = rank("highest", options=options, **given)
    assert figure(popular, "hr@1").clean == pytest.approx(1 / 5, abs=0.07)
    assert "4 items, sampled by popularity" in popular.report.read_text(encoding="utf-8")
    exported = export(tmp_path, task="topn", options=options, progress=False, **given)
    assert "by popularity" in " ".join(exported["notes"])
    asked = pd.read_pickle(plugins / "highest-0.pkl")[["user_id", "item_id"]]
    assert pd.read_parquet(tmp_path / "candidates.parquet").equals(asked)


def test_a_way_of_sampling_is_refused_without_candidates(rank):
    with pytest.raises(InputError, match=r"set task\.candidates"):
        rank("mostpop", options={"task.sampling": "popularity"})


def test_candidates_are_refused_under_like(run):
    with pytest.raises(InputError, match="--task topn"):
        run("item-rate", options={"task.candidates": 5})


@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from([3, 30, 3000]))
def test_a_batch_of_lists_is_each_users_scores_sorted_with_their_lots(seed, length, levels):
    random = np.random.default_rng(seed)
    scores, lots = random.integers(levels, size=(8, 12)).astype(float), random.random((8, 12))
    scores[random.random((8, 12)) < 0.2] = -np.inf
    found = lists.top_lists(scores, lots.__getitem__, length)
    for own, own_lots, listed in zip(scores, lots, found, strict=True):
        best = sorted(np.flatnonzero(own > -np.inf), key=lambda at: (-own[at], own_lots[at]))
        assert list(listed) == [*best, *[lists.NO_ITEM] * length][:length]


@pytest.mark.parametrize("levels", [2, 200, 10**6])
def test_lists_from_a_wide_catalogue_are_a_plain_sort(levels):
    random = np.random.default_rng(0)
    scores, lots = random.integers(levels, size=(30, 700)).astype("f4"), random.random((30, 700))
    found = lists.top_lists(scores, lots.__getitem__, 20)
    assert np.array_equal(found, np.lexsort([lots, -scores])[:, :20])
