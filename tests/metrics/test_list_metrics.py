"""Precision, MAP, Gini, tail share and overlap."""

import numpy as np
import pandas as pd
import pytest

import recbench
from recbench.metrics import Catalogue
from recbench.metrics.comparison import compare_predictions
from recbench.metrics.measure import ArmRows, Lists
from recbench.metrics.targets import rank_targets
from support.files import save
from support.metrics import built_in
from support.reports import skip_figures

FIVE = ["precision", "map", "gini", "tail-share", "overlap"]


def listed(clean, dirty, catalogue):
    """From each arm's users × places."""
    users, places = np.indices(np.shape(clean)).reshape(2, -1)
    arms = {"baseline": np.ravel(clean), "clean": np.ravel(clean), "dirty": np.ravel(dirty)}
    lists = pd.DataFrame({"user_id": users, "rank": places + 1, **arms})
    targets = pd.DataFrame({"user_id": range(len(clean)), "label": 1, "exposure": "seen"})
    return targets.assign(user=targets.user_id, dirty=0), Lists(lists, places[-1] + 1, catalogue)


def measured(name, table, lists=None):
    weights = np.ones((1, table.user.max() + 1))
    return built_in(name).draws(ArmRows(table, lists), "dirty", weights)


def test_they_equal_recboles(monkeypatch):
    from recbole.evaluator import metrics

    monkeypatch.setattr(np, "float", float, raising=False)
    config = {"topk": [5], "metric_decimal_place": 9, "tail_ratio": 0.8}
    random = np.random.default_rng(0)
    scores, relevant = random.random((40, 20)) * np.arange(20), random.random((40, 20)) < 0.25
    relevant[:, 9] = True
    top, (users, items) = (-scores).argsort()[:, :5], np.nonzero(relevant)
    ranked = rank_targets(scores.__getitem__, (users, items), (users[:0], items[:0]), 20)
    ranks = pd.DataFrame(ranked, columns=["dirty", "dirty_above", "dirty_tied"]).assign(user=users)
    popularity = pd.Series(random.permutation(20))
    shown, hits = listed(top, top, Catalogue(20, popularity)), np.take_along_axis(relevant, top, 1)
    theirs = [
        metrics.Precision(config).metric_info(hits)[:, -1].mean(),
        metrics.MAP(config).metric_info(hits, relevant.sum(axis=1))[:, -1].mean(),
        metrics.GiniIndex(config).get_gini(top, 20),
        metrics.TailPercentage(config).get_tail(top, popularity.to_dict()).mean(),
    ]
    ours = [measured(f"{name}@5", ranks) for name in FIVE[:2]]
    ours += [measured(f"{name}@5", *shown) for name in FIVE[2:4]]
    assert [each.values[0] for each in ours] == pytest.approx(theirs)


def test_short_lists_and_a_tie_at_the_tails_end_in_a_worked_example():
    clean = [["a", "b"], ["a", None], ["c", "d"], [None, None]]
    dirty = [["b", "a"], ["a", "e"], [None, None], [None, None]]
    catalogue = Catalogue(5, pd.Series({"a": 0.5, "b": 0.5, "c": 0.1, "d": 0.1, "e": 0.0}))
    shown = listed(clean, dirty, catalogue)
    assert measured("overlap@2", *shown).values == pytest.approx([(1 + 1 / 2 + 0) / 3])
    assert measured("tail-share@2", *shown).values == pytest.approx([(1 / 2 + 3 / 4) / 2])
    # The counts are 0, 0, 1, 1, 2; without either of the first users, 0, 0, 0, 1, 1.
    gini = measured("gini@2", *shown)
    assert [*gini.values, *gini.leave_one_out] == pytest.approx([0.5, 0.6, 0.6, 0.5, 0.5])


@pytest.mark.parametrize("name", FIVE[2:])
def test_an_arm_that_lists_nothing(name):
    table, lists = listed([["a"]] * 6, [[None]] * 6, Catalogue(2, pd.Series({"a": 1, "b": 0})))
    result = compare_predictions(table, [built_in(f"{name}@1")], 20, 0, lists).results[0]
    assert result.dirty == (0 if name == "overlap" else None)


def test_ginis_interval_is_centred_and_holds_the_true_difference():
    random, users, items = np.random.default_rng(0), 60, 100
    chances = np.full(items, 1 / items), random.dirichlet(np.full(items, 0.5))

    def draw():
        keys = (random.exponential(size=(users, items)) / chance for chance in chances)
        return [own.argsort()[:, :3] for own in keys]

    def gini(lists):
        counts = np.bincount(lists.ravel(), minlength=items)
        return np.abs(counts[:, None] - counts).mean() / (2 * counts.mean())

    truth, held = (
        np.mean([gini(dirty) - gini(clean) for clean, dirty in (draw() for _ in range(300))]),
        [],
    )
    for _ in range(40):
        table, lists = listed(*draw(), Catalogue(items))
        found = compare_predictions(table, [built_in("gini@3")], 1, 0, lists, unsliced=["gini@3"])
        (low, high), delta = found.results[0].ci, found.results[0].delta
        assert (low + high) / 2 == pytest.approx(delta)
        assert high - low < 0.25
        held.append(low < truth < high)
    assert np.mean(held) >= 0.95


def test_a_study_measures_them_over_seeds_and_overlap_only_under_a_leak(
    workspace, ratings, tmp_path, monkeypatch
):
    skip_figures(monkeypatch)
    settings = f"{{task: {{name: topn, k: 5, metrics: {FIVE}}}, bootstrap_draws: 100}}"
    text = f"models: [itemknn]\nleaks: [null, in-domain]\nseeds: 2\nsettings: {settings}"
    place = {"workspace": workspace, "progress": False}
    swept = recbench.sweep(save(tmp_path, text, "study.yaml"), workers=0, data=ratings, **place)
    document = swept.to_dict()
    effects = pd.DataFrame(document["findings"]["effects"]).query("slice == 'all'")
    effects = effects.dropna(subset="delta").set_index("metric").loc[[f"{n}@5" for n in FIVE]]
    of_cells = swept.results.query("slice == 'all'").groupby("metric").delta.mean()
    assert list(effects.delta) == pytest.approx(list(of_cells[effects.index]))
    assert ((effects.ci_low < effects.delta) & (effects.delta < effects.ci_high)).all()
    assert effects.clean["overlap@5"] == 1 > effects.dirty["overlap@5"]
    without_leak = {each["metric"] for each in document["findings"]["accuracy"]}
    assert set(effects.index) - without_leak == {"overlap@5"}


def test_a_run_without_a_leak_says_that_it_has_no_overlap(run, workspace):
    found = run("mostpop", None, {"task.metrics": ["overlap", "gini@3"]}, task="topn")
    assert not found.results.metric.str.startswith("overlap").any()
    [note] = (note for note in found.to_dict()["notes"] if "compares two arms" in note)
    assert "overlap" in note
    with pytest.raises(recbench.InputError, match="needs a leak"):
        recbench.build_report(found.folder, metrics=["overlap"], workspace=workspace)
