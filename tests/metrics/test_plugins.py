"""Metrics as plugins: what they are given, how they are chosen, and how they may fail."""

import shutil
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import brier_score_loss, log_loss

import recbench
from recbench import InputError, RunError
from recbench.cache.code import Code
from recbench.core.registry import Registry
from recbench.metrics.bootstrap import with_draws
from recbench.metrics.comparison import slices_for
from recbench.metrics.measure import ArmRows, ChosenMetric, resolve_metrics, stored_lists
from recbench.metrics.mitigation import compare_mitigated
from recbench.metrics.results import Result
from recbench.metrics.targets import UNLISTED
from recbench.settings import Settings
from recbench.tasks.choice import TASKS
from recbench.tasks.fitting import fit_and_predict
from recbench.testing.contracts.metrics import MetricContract
from recbench.testing.findings import Findings, run_contract
from support.files import save
from support.ratings import generate

ROOT = Path(__file__).parents[2]
OWN = """
import recbench

@recbench.register("metric", "own-precision")
class Precision(recbench.UserMetric):
    needs = "ranks"
    def per_user(self, rows):
        return rows.groupby("user")["hit"].sum() / self.k

@recbench.register("metric", "own-overlap")
class Overlap(recbench.UserMetric):
    needs = "lists"
    def per_user(self, rows):
        clean = self.clean_rows().groupby("user")["item_id"].agg(set)
        return rows.groupby("user")["item_id"].agg(set).combine(clean, set.intersection).map(len)

@recbench.register("metric", "family")
class Family(Precision):
    variants = ("a",)

@recbench.register("metric", "unfinished")
class Unfinished(recbench.UserMetric):
    needs = "ranks"

@recbench.register("model", "short-lists")
class ShortLists(recbench.Model):
    def fit(self, train, valid): ...
    def recommend(self, users, k): ...
"""
ASKED = ["own-precision@3", "own-overlap@3", {"name": "novelty", "floor": 0.01}, "coverage@3"]


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = save(tmp_path_factory.mktemp("metrics"), OWN, "own_metrics.py").parent
    if "novelty" not in Registry().of_kind("metric"):
        shutil.copy(ROOT / "plugins/example/recbench_example/novelty.py", folder)
    return folder


@pytest.fixture(scope="module")
def rank(run, plugins):
    def evaluate(metrics, model="itemknn", task="topn"):
        options = {"task.k": 3, "task.metrics": metrics, "leak.in_domain": 0.2}
        return run(model, "in-domain", options, task=task, plugins=plugins, data=generate())

    return evaluate


@pytest.fixture(scope="module")
def measured(rank):
    return rank(ASKED)


def figure(evaluation, metric, rows="all"):
    return evaluation.results.set_index(["metric", "slice"]).loc[metric, rows]


def top(evaluation, arm, k=3):
    lists = pd.read_parquet(evaluation.folder / "lists.parquet")
    return lists[lists["rank"] <= k].groupby("user_id")[arm].agg(set)


def test_a_list_metric_equals_a_plain_count_on_the_users_of_each_slice(measured):
    events, table = generate(), measured.predictions
    popularity = events[events.timestamp < 11].item_id.value_counts() / 24
    bits = top(measured, "dirty").map(
        lambda own: np.mean([-np.log2(max(popularity.get(item, 0), 0.01)) for item in own])
    )
    is_seen = bits.index.isin(table.user_id[table.exposure == "seen"])
    assert 0 < is_seen.sum() < 24
    for rows, own in {"all": bits, "seen": bits[is_seen], "unseen": bits[~is_seen]}.items():
        result = figure(measured, "novelty@3", rows)
        assert (result.dirty, result.users) == (pytest.approx(own.mean()), len(own))
    covered = set().union(*top(measured, "dirty")[is_seen])
    assert figure(measured, "coverage@3", "seen").dirty == len(covered) / 30
    assert list(measured.results.query("metric == 'popularity@3'").slice) == ["all"]


def test_a_metric_may_compare_the_arms(measured):
    clean, dirty = top(measured, "clean"), top(measured, "dirty")
    shared = [len(clean[user] & dirty[user]) for user in clean.index]
    result = figure(measured, "own-overlap@3")
    assert (result.clean, result.dirty) == (3, pytest.approx(np.mean(shared)))
    assert result.ci[0] <= result.delta <= result.ci[1] <= 0


def test_further_metrics_reach_mlflow_and_the_settings(measured, workspace):
    from mlflow import MlflowClient

    document = measured.to_dict()
    client = MlflowClient(f"sqlite:///{workspace}/mlruns/mlflow.db")
    logged = client.get_run(document["mlflow"]["dirty"]).data.metrics
    assert logged["own-precision_at_3_seen"] == figure(measured, "own-precision@3", "seen").dirty
    assert "delta/novelty_at_3_exposure" in logged
    # No plugin is looked up to read them.
    assert Settings.parse(document["settings"]).task.metrics[2].options == {"floor": 0.01}


def test_other_metrics_rescore_nothing_unless_they_need_longer_lists(rank, measured):
    other, longer = rank(["hr@20"]), rank("coverage@12")
    assert all(stage["reused"] for stage in other.to_dict()["stages"])
    assert top(longer, "clean", 99).map(len).max() == 12
    for each in (other, longer):
        assert each.to_dict()["protocol"] == measured.to_dict()["protocol"]
        assert each.predictions.equals(measured.predictions)
        assert top(each, "dirty", 10).equals(top(measured, "dirty", 10))


def test_stored_tables_give_the_runs_figures_or_say_what_they_lack(measured):
    results = [Result(**each) for each in measured.to_dict()["results"]]
    lists = stored_lists(pd.read_parquet(measured.folder / "lists.parquet"), False, None, results)
    table, weights = with_draws(measured.predictions, 2000, 0)

    def draws(name, arm="dirty"):
        (metric,) = resolve_metrics([name], Registry())
        rows = table[slices_for(metric.needs, table)["all"]]
        return metric.draws(ArmRows(rows, lists), arm, weights).values

    assert draws("ndcg@3")[0] == pytest.approx(figure(measured, "ndcg@3").dirty)
    assert draws("coverage@2")[0] == len(set().union(*top(measured, "dirty", 2))) / 30
    low, high = figure(measured, "coverage@3").ci
    spread = np.std(draws("coverage@3") - draws("coverage@3", "clean"))
    assert 2 * 1.96 * spread == pytest.approx(high - low, rel=0.1)
    with pytest.raises(InputError, match=r"coverage@11 .* lists of 10 items"):
        draws("coverage@11")
    with pytest.raises(InputError, match=r"popularity@2 .* did not store"):
        draws("popularity@2")


@pytest.mark.parametrize(
    ("metrics", "setting", "message"),
    [
        ("novelti", {}, "Did you mean 'novelty'"),
        ("auc", {}, "needs scores, .* --task like"),
        ("hr", {"task": "like"}, "needs ranks, .* --task topn"),
        ("brier", {"task": "like"}, "only LLM recommenders"),
        ("auc@5", {"task": "like"}, "takes no cutoff"),
        *[(f"hr@{k}", {}, "cutoff from 1 to 10,000") for k in ("", "0", "-1", "x", "10001", "1@2")],
        ("family:a", {}, "MLflow cannot log"),
        ("unfinished", {}, "lacks the method per_user"),
        ([{"floor": 1}], {}, "needs a name"),
        ([{"name": "novelty", "flor": 1}], {}, "task.metrics.floor"),
        (["novelty", {"name": "novelty@3", "floor": 0.5}], {}, "given twice"),
        ("hr@11", {"model": "short-lists"}, "Add 11 to task.k"),
    ],
)
def test_a_metric_that_cannot_be_measured_is_refused_at_once(rank, metrics, setting, message):
    with pytest.raises(InputError, match=message):
        rank(metrics, **setting)


def test_probabilities_are_refused_behind_a_mitigation_that_rescores(run):
    with pytest.raises(InputError, match="brier needs probabilities"):
        run("icl", "in-domain", {"task.metrics": "brier", "mitigations": "cross-signal"})


def test_hit_is_the_share_of_the_orders_of_a_tie_that_list_the_target(plugins):
    # Below one negative, two targets tie with another. A third target was not listed.
    ranked = [[0.0, UNLISTED, 0], [0.5, 1, 1], [0.5, 1, 1]]
    rows = pd.DataFrame(ranked, columns=["clean", "clean_above", "clean_tied"]).assign(user=0)
    for metric in resolve_metrics(["own-precision"], Registry(plugins), [1, 2, 3, 4, 10_000]):
        hits = [sum([0, *order][: metric.k]) for order in permutations([1, 1, 0])]
        found = metric.draws(ArmRows(rows), "clean", np.ones((1, 1))).values[0]
        assert found == pytest.approx(np.mean(hits) / metric.k)


def test_losses_are_scikit_learns_and_a_leak_that_lowers_one_inflates_it():
    random = np.random.default_rng(0)
    labels, noise = random.integers(2, size=200), random.normal(size=200)
    table = pd.DataFrame({"user_id": np.arange(200) // 10, "label": labels, "clean": noise})
    table = table.assign(dirty=noise + 4 * labels - 2, exposure="seen", retained=True)
    metrics = resolve_metrics(["brier", "logloss"], Registry())
    results = compare_mitigated("mine", table, table.assign(dirty=noise), 0, metrics, 100, 0)
    for result, loss in zip(results, (brier_score_loss, log_loss), strict=True):
        fall = loss(labels, expit(table.clean)) - loss(labels, expit(table.dirty))
        assert (result.effects["inflation"], result.share) == (pytest.approx(fall), 1)


def failures(plugin):
    findings = Findings(plugin.name, plugin)
    run_contract(MetricContract(plugin, plugin.Options(), Path()), findings)
    return {each.check: each.reason for each in findings.checks if each.status != "passed"}


def faulty(base=recbench.Metric, **members):
    return type("Faulty", (base,), {"name": "faulty", "needs": "scores"} | members)


def mean_score(self, rows, weights):
    return np.average(np.tile(rows["score"], (len(weights), 1)), 1, weights[:, rows["user"]])


def test_the_built_ins_and_the_examples_keep_the_contract(plugins):
    known = Registry(plugins).of_kind("metric")
    built_in = "auc uauc brier logloss hr ndcg recall mrr coverage popularity"
    for name in [*built_in.split(), "novelty", "own-precision", "own-overlap"]:
        assert failures(known[name]) == {}, name


@pytest.mark.parametrize(
    ("plugin", "check", "reason"),
    [
        (faulty(compute=mean_score, needs="score"), "members", "must set `needs`"),
        (faulty(compute=lambda *_: 0.5), "values", "shape () for 2 draws"),
        (faulty(compute=lambda _, rows, w: 1 / (0 * w[:, 0])), "values", "infinite"),
        (faulty(compute=lambda _, rows, w: rows["rank"]), "values", "KeyError: 'rank'"),
        (faulty(compute=lambda _, rows, w: w.fill(0)), "values", "read-only"),
        (
            faulty(
                recbench.UserMetric, per_user=lambda _, r: r[r.score > 1].groupby("user").size()
            ),
            "values",
            "one value for each `user`",
        ),
        (faulty(compute=lambda _, r, w: np.random.default_rng().random(len(w))), "determinism", ""),
        (faulty(compute=lambda _, r, w: np.full(len(w), r.score.mean())), "weights", "2 and 0"),
        (
            faulty(compute=mean_score, leave_one_out=lambda _, r: r.groupby("user").score.mean()),
            "weights",
            "leave_one_out",
        ),
    ],
)
def test_each_check_of_the_contract_can_fail(plugin, check, reason):
    assert reason in failures(plugin)[check]


def test_a_faulty_metric_is_named():
    metric = ChosenMetric(faulty(compute=lambda *_: 1 / 0), recbench.Options())
    rows = pd.DataFrame({"user": [0], "label": 1, "clean": 0.0})
    with pytest.raises(RunError, match=r"The metric faulty failed\. ZeroDivisionError"):
        metric.draws(ArmRows(rows), "clean", np.ones((1, 1)))


def test_the_stage_that_scores_a_model_runs_no_metric():
    parts = Code([fit_and_predict, *TASKS.values()]).parts
    of_metrics = {name for name in parts if "metrics" in name}
    assert of_metrics == {"recbench.metrics.scores", "recbench.metrics.targets"}
