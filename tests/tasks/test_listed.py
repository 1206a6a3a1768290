"""Models that give lists and no scores."""

import json
from math import log2

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recbench
from recbench.tasks.listed import checked_lists, competing, listed_ranks
from recbench.testing import check
from support.metrics import ranking_metrics

PLUGINS = """
import random

import recbench


@recbench.register("model", "fixed-lists")
class Fixed(recbench.Model):
    tasks = ("topn",)

    class Options(recbench.Options):
        clean: list[list[str | None]] = [[], [], []]
        dirty: list[list[str | None]] = [[], [], []]

    def fit(self, train, valid):
        self.lists = self.options.dirty if len(train) > 6 else self.options.clean

    def recommend(self, users, k):
        return self.lists


@recbench.register("model", "popular-list")
class Popular(recbench.Model):
    tasks = ("topn",)

    class Options(recbench.Options):
        fault: str = ""

    def fit(self, train, valid):
        self.best = list(train["item_id"].value_counts().index)

    def recommend(self, users, k):
        skipped = len(users) if self.options.fault == "company" else 0
        if self.options.fault == "noise":
            random.SystemRandom().shuffle(self.best)
        return [self.best[skipped:] + [7] * (self.options.fault == "id") for _ in users.index]


@recbench.register("model", "lists-for-like")
class ForLike(Popular):
    tasks = ("like", "topn")
"""
PARTS = {
    "train": {"u1": "ab", "u2": "ac", "u3": "ad"},
    "valid": {"u1": "c", "u2": "b", "u3": "b"},
    "test": {"u1": "de", "u2": "f", "u3": "e"},
}
# u1 keeps [None, d, f, e]; u2 keeps [f]; u3 lists nothing.
LISTS = [["a", None, "d", "d", "c", "f", "e"], ["a", "f"], []]


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listers")
    (folder / "listers.py").write_text(PLUGINS)
    return folder


@pytest.fixture(scope="module")
def listed(run, plugins, tmp_path_factory):
    data = tmp_path_factory.mktemp("parts")
    for part, users in PARTS.items():
        rows = [f"{user},{item}\n" for user, items in users.items() for item in items]
        (data / f"{part}.csv").write_text("user_id,item_id\n" + "".join(rows))

    def evaluate(leak=None, model="fixed-lists", task="topn", **options):
        options = {name.replace("_", ".", 1): value for name, value in options.items()}
        return run(model, leak, options, task=task, data=data, dataset="file", plugins=plugins)

    return evaluate


@pytest.fixture(scope="module")
def by_hand(listed):
    return listed(model_clean=LISTS, task_k=[1, 2, 10])


def _overall(evaluation, arm="clean"):
    return evaluation.results.query("slice == 'all'").set_index("metric")[arm]


def test_metrics_are_those_worked_out_by_hand(by_hand):
    first = (1 / log2(3) + 1 / log2(5)) / (1 + 1 / log2(3))
    expected = {"hr@1": 1 / 3, "hr@2": 2 / 3, "hr@10": 2 / 3, "recall@2": 1.5 / 3}
    expected |= {"mrr@10": 1.5 / 3, "ndcg@10": (first + 1) / 3}
    # Of six items, d, e and f are listed. One user in three has d in training.
    expected |= {"coverage@1": 1 / 6, "coverage@10": 3 / 6, "popularity@2": (1 / 3 + 0) / 2}
    assert _overall(by_hand)[list(expected)].to_dict() == pytest.approx(expected)
    assert by_hand.results.set_index("metric").loc["popularity@2", "users"] == 2


def test_the_entries_are_counted_and_stored_in_their_places(by_hand):
    counts = {"ranked": 4, "invented": 1, "repeated": 1, "seen": 3, "outside": 0}
    assert by_hand.to_dict()["lists"] == {"clean": counts | {"users": 3, "empty": 1, "short": 3}}
    assert "4 ranked, 1 invented, 1 repeated, 3 already seen" in by_hand.report.read_text()
    lists = pd.read_parquet(by_hand.folder / "lists.parquet").groupby("user_id").agg(list)
    assert list(lists["clean"]) == [[None, "d", "f", "e"], ["f", None, None], [None] * 3]
    assert set(lists.loc["u3", "baseline"]) == {"c", "e", "f"}


def test_stored_predictions_earn_nothing_for_unlisted_items(by_hand, listed, workspace):
    nothing = listed(task_k=[1, 2, 10])
    compared = recbench.compare(nothing, by_hand).results.set_index("metric")
    assert compared.loc["hr@10", ["a", "b"]].tolist() == pytest.approx([0, 2 / 3])
    report = recbench.build_report(by_hand, metrics=["recall@9"], workspace=workspace)
    found = pd.DataFrame(report.to_dict()["effects"]).query("slice == 'all'")
    assert found.set_index("metric").loc["recall@9", "clean"] == pytest.approx(2 / 3)


def test_a_dirty_arm_that_lists_nothing_is_still_an_arm(listed):
    pair = listed("in-domain", model_clean=LISTS, leak_in_domain=1.0)
    dirty = _overall(pair, "dirty")
    assert dirty[["hr@10", "coverage@10"]].tolist() == [0, 0]
    assert pd.isna(dirty["popularity@10"])
    assert _overall(pair, "delta")["coverage@10"] == -0.5
    assert json.loads((pair.folder / "result.json").read_text())["lists"]["dirty"]["empty"] == 3


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"task_candidates": 2}, "cannot rank sampled candidates"),
        ({"task": "like"}, "cannot do the task like"),
        ({"task": "like", "model": "lists-for-like"}, "needs a method score"),
    ],
)
def test_what_a_list_cannot_answer_is_refused(listed, asked, message):
    with pytest.raises(recbench.InputError, match=message):
        listed(**asked)


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([["a"]], "1 lists for 2 users"),
        ({"u1": ["a"], "u2": []}, "not a dict"),
        (pd.Series([["a"], []], ["u2", "u1"]), "another order"),
        ([{"a"}, []], "user u1 a set"),
        (["a", "a"], "user u1 a str"),
        ([[], [1]], "listed 1 for user u2"),
        ([[], ["z"]], "listed 'z' for user u2"),
    ],
)
def test_faulty_lists_stop_the_run(lists, message):
    with pytest.raises(recbench.RunError, match=message):
        checked_lists(lists, ["u1", "u2"], {"a", "1"})


@given(
    st.lists(st.sampled_from([*"abcdefgz", None]), max_size=12),
    st.sets(st.sampled_from("cdefg"), min_size=1),
    st.sets(st.sampled_from("cdefg")),
    st.integers(1, 15),
)
def test_any_slice_of_targets_scores_as_in_a_plain_list(entries, targets, taken_out, k):
    targets = sorted(targets)
    sliced = [target for target in targets if target not in taken_out] or targets
    plain = [
        item
        for place, item in enumerate(entries)
        if item is None or item not in ["a", "z", *entries[:place], *{*targets} - {*sliced}]
    ]
    gain = sum(1 / log2(place + 2) for place, item in enumerate(plain[:k]) if item in sliced)
    ideal = sum(1 / log2(place + 2) for place in range(min(k, len(sliced))))

    kept, _ = competing(entries, {"a"}, set("abcdefg"))
    ranked = listed_ranks(kept, targets)[np.isin(targets, sliced)]
    found = ranking_metrics(ranked, k)
    assert found[f"ndcg@{k}"] == pytest.approx(gain / ideal)
    assert found[f"hr@{k}"] == (gain > 0)


@pytest.mark.parametrize(
    ("fault", "failed"),
    [
        ("", set()),
        ("id", {"valid lists"}),
        ("company", {"own row"}),
        ("noise", {"own row", "determinism"}),
    ],
)
def test_the_contract_judges_lists(plugins, fault, failed):
    findings = check("popular-list", plugins=plugins, options={"model.fault": fault})
    assert {finding.check for finding in findings.failures} == failed


def test_the_contract_refuses_a_task_that_needs_scores(plugins):
    assert "needs a method score" in repr(check("lists-for-like", plugins=plugins))
