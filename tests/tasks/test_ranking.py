"""The topn task."""

import itertools
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from recbench import InputError, RunError
from recbench.metrics.targets import rank_targets
from support.files import save
from support.metrics import ranking_metrics
from support.ratings import generate

MODELS = """
import numpy as np
import pandas as pd
import recbench

@recbench.register("model", "by-number")
class ByNumber(recbench.Model):
    def fit(self, train, valid):
        self.known = set(zip(train.user_id, train.item_id))
    def score(self, rows):
        known = [pair in self.known for pair in zip(rows.user_id, rows.item_id)]
        return rows.item_id.astype(int) + 100 * np.array(known)

@recbench.register("model", "peeking")
class Peeking(ByNumber):
    def score(self, rows):
        return [len(set(past) - {i for u, i in self.known if u == user}) + time / 100 + len(past)
                for user, past, time in zip(rows.user_id, rows.history, rows.timestamp)]

@recbench.register("model", "broken")
class Broken(ByNumber):
    def score_catalogue(self, users):
        return np.full((len(users), len(self.context.items)), np.nan)

@recbench.register("model", "reversed")
class Reversed(ByNumber):
    def score_catalogue(self, users):
        return pd.DataFrame(1.0, users.user_id, self.context.items[::-1])
"""


@pytest.fixture(scope="module")
def rank(run, tmp_path_factory):
    plugins = save(tmp_path_factory.mktemp("rankers"), MODELS, "rankers.py").parent
    return lambda *given, **named: run(*given, task="topn", plugins=plugins, **named)


def figure(evaluation, metric, rows="all"):
    return evaluation.results.set_index(["metric", "slice"]).loc[metric, rows]


def plain_metrics(relevant_in_order, k):
    hits = np.flatnonzero(relevant_in_order[:k]) + 1
    ideal = np.arange(min(k, sum(relevant_in_order))) + 1
    ndcg = sum(1 / np.log2(hits + 1)) / sum(1 / np.log2(ideal + 1))
    return [
        len(hits) > 0,
        ndcg,
        len(hits) / sum(relevant_in_order),
        1 / hits[0] if len(hits) else 0,
    ]


@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from("trm")), min_size=1, max_size=5),
    st.integers(0, 2),
    st.integers(1, 7),
)
def test_ties_give_the_mean_over_every_order_as_scikit_learn_does(others, first_score, k):
    """Each item is a target, a negative or masked."""
    scores, kinds = map(np.array, zip((first_score, "t"), *others, strict=True))
    targets, masked = ((np.zeros(sum(kinds == c), int), np.flatnonzero(kinds == c)) for c in "tm")
    ranked = rank_targets(lambda users: scores[None], targets, masked, len(scores))
    ours = ranking_metrics(ranked, k)

    orders = itertools.permutations(np.flatnonzero(kinds != "m"))
    lists = [kinds[sorted(order, key=lambda item: -scores[item])] == "t" for order in orders]
    assert ours.tolist() == pytest.approx(np.mean([plain_metrics(x, k) for x in lists], axis=0))
    assert ours.max() <= 1
    precisions = [(np.cumsum(x) / np.arange(1, len(x) + 1))[:k][x[:k]] for x in lists]
    plain = [(len(own) / k, own.sum() / min(k, len(ranked))) for own in precisions]
    further = ranking_metrics(ranked, k, ("precision", "map"))
    assert further.tolist() == pytest.approx(np.mean(plain, axis=0))
    if (shown := kinds != "m").sum() > 1:
        assert ours.iloc[1] == pytest.approx(
            ndcg_score([kinds[shown] == "t"], [scores[shown]], k=k)
        )


def test_every_slice_equals_a_plain_ranking_with_known_items_and_other_targets_taken_out(rank):
    events = generate()
    evaluation = rank("by-number", "in-domain", {"leak.in_domain": 0.3, "task.k": 3})
    test = pd.read_parquet(evaluation.to_dict()["predictions"])
    seen = test.exposure == "seen"
    for name, targets in {"all": test, "seen": test[seen], "unseen": test[~seen]}.items():
        for arm in ("clean", "dirty"):
            values = []
            for user, own in targets.groupby("user_id"):
                rated = set(events.item_id[events.user_id == user])
                lifted = set(own.item_id[seen]) if arm == "dirty" else set()
                candidates = {str(item) for item in range(30)} - rated | set(own.item_id)
                order = sorted(candidates, key=lambda item: -int(item) - 100 * (item in lifted))
                values.append(plain_metrics(np.isin(order, own.item_id), 3))
            ours = [
                figure(evaluation, f"{m}@3", name)[arm] for m in ("hr", "ndcg", "recall", "mrr")
            ]
            assert ours == pytest.approx(np.mean(values, axis=0))
        assert figure(evaluation, "hr@3", name).users_skipped == 24 - len(values)
    assert figure(evaluation, "hr@3", "seen").dirty == 1
    assert "raised nDCG@3 on seen rows" in evaluation.verdict


def test_a_ranker_is_told_of_training_rows_alone(rank):
    assert set(rank("peeking").predictions.clean) == {2 + 10 / 100}


def test_implicit_feedback_is_ranked_and_logged(rank, mlflow_client, tmp_path):
    # Users rate 20 items in a row, from their own start: a taste that popularity cannot see.
    shuffled = np.random.default_rng(0).permutation
    pairs = [(u, (u + i) % 60, t) for u in range(60) for t, i in enumerate(shuffled(20))]
    clicks = save(tmp_path, pd.DataFrame(pairs, columns=["user", "item", "time"]).to_csv())
    evaluation = rank("bpr", "none", {"model.training.learning_rate": 0.02}, data=clicks)
    overall = figure(evaluation, "ndcg@10")
    assert overall.clean > 0.6 > 0.2 > overall.baseline
    assert (overall.delta, overall.ci) == (0, [0, 0])
    logged = mlflow_client.get_run(evaluation.to_dict()["mlflow"]["clean"]).data.metrics
    assert logged["ndcg_at_10_all"] == overall.clean
    assert logged["training/best_valid_ndcg_at_10"] > 0.4
    assert f"{overall.clean:.4f}" in evaluation.report.read_text(encoding="utf-8")


def test_rows_that_cannot_be_found_are_no_targets(rank):
    events = generate()
    again = events[events.timestamp.isin([0, 19])].assign(timestamp=lambda e: e.timestamp + 50)
    evaluation = rank("mostpop", data=pd.concat([events, again]), options={"split.repeats": "keep"})
    assert figure(evaluation, "hr@1").n == 24 * 3
    assert "48 of the scored rows are no targets" in " ".join(evaluation.to_dict()["notes"])
    likes = rank("mostpop", options={"task.threshold": 4})
    assert figure(likes, "hr@1").n == len(events.query("timestamp >= 15 and rating == 5"))


@pytest.mark.parametrize("options", [{"split.repeats": "keep"}, {"task.threshold": 4}])
def test_bpr_chooses_its_epoch_by_the_tasks_own_ndcg(rank, mlflow_client, options):
    events = pd.concat([generate(seed=0), generate(seed=1)])
    evaluation = rank("bpr", data=events, options=options | {"score_on": "valid"})
    logged = mlflow_client.get_run(evaluation.to_dict()["mlflow"]["clean"]).data.metrics
    assert logged["training/best_valid_ndcg_at_10"] == pytest.approx(logged["ndcg_at_10_all"])


def test_non_clicks_are_never_targets_without_a_word(rank):
    clicks = generate().assign(rating=lambda events: events.rating // 5)
    assert "set task.threshold" in rank("mostpop", data=clicks).to_dict()["notes"][0]


def test_a_table_of_scores_in_another_order_fails_the_run(rank):
    with pytest.raises(RunError, match="another order"):
        rank("reversed")


def test_a_nan_in_the_catalogue_fails_the_run(rank):
    with pytest.raises(RunError, match=r"broken failed .* nan for user u0, item 0"):
        rank("broken")


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("item-rate", {}, "item-rate cannot do the task topn. These can: .*bpr, "),
        ("binllm", {}, "task.candidates=100"),
        ("bpr", {"history.mode": "rolling"}, "would show topn its targets"),
        ("bpr", {"task.k": [0]}, "task.k"),
        ("bpr", {"task.threshold": 6}, "row counts as a like"),
    ],
)
def test_a_mismatch_is_refused_before_training(rank, tmp_path, model, options, message):
    with pytest.raises(InputError, match=message):
        rank(model, options=options, workspace=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_mostpop_gives_the_memorization_papers_figures(rank, shared_data):
    # MostPop reads no history, and a million of them take seconds to make.
    options = {"history.length": 0, "bootstrap_draws": 100}
    data = shared_data / "ml-1m-no-timestamps"
    evaluation = rank("mostpop", options=options, data=data, split="file-order")
    ours = [figure(evaluation, metric).clean for metric in ("hr@1", "hr@5", "hr@10", "ndcg@10")]
    assert ours == pytest.approx([0.0212, 0.0775, 0.1520, 0.0251], abs=5e-4)


@given(st.integers(0, 999))
def test_ranks_count_negatives_one_by_one_and_hold_few_users_at_a_time(seed):
    random, asked = np.random.default_rng(seed), []
    scores, kinds = random.integers(5, size=(20, 9)).astype(float), random.integers(5, size=(20, 9))
    targets, masked = (tuple(random.permutation(np.argwhere(kinds == kind)).T) for kind in (0, 1))

    def catalogue(users):
        asked.append(len(users))
        return scores[users]

    with patch("recbench.metrics.targets._CELLS", 30):
        found = rank_targets(catalogue, targets, masked, 9, threads=seed % 4 + 1)
    assert max(asked) == 3
    for user, item, ranked in zip(*targets, found, strict=True):
        own, negatives = scores[user, item], scores[user, kinds[user] > 1]
        assert list(ranked) == [own, (negatives > own).sum(), (negatives == own).sum()]
