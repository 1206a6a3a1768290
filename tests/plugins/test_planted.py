"""Planted tastes and meaningless titles: what each model can learn, and what it cannot."""

import numpy as np
import pandas as pd
import pytest

from support.ratings import write_ratings

CLASSIC = {
    "userknn": {},
    "itemknn": {},
    "ease": {},
    **{
        name: {"training": {"epochs": 15, "batch_size": 256, "learning_rate": 0.01}}
        for name in ("bpr", "mf", "lightgcn", "sasrec", "din")
    },
}
BRISK = {"epochs": 6, "batch_size": 32, "learning_rate": 0.01}
# Tastes with no main effect start on a plateau. Stopping early, some seeds would never leave it.
LONG = BRISK | {"epochs": 12}
SHORT = BRISK | {"epochs": 2}
WITH_IDS = {
    "binllm": {"codes": LONG, "patience": 12, "hash": {"training": {"epochs": 150}}},
    "personprompt": {"ids": LONG | {"learning_rate": 0.03}, "patience": 12},
    "collm-mf": {"mapping": LONG | {"learning_rate": 0.005}, "patience": 12, "mf": CLASSIC["mf"]},
    "collm-din": {"mapping": BRISK, "din": CLASSIC["din"]},
}
TEXT_ONLY = {"icl": {}, "tallrec": {"text": SHORT}, "prompt4nr": {"prompt": SHORT}}


def tastes(likes_only=False):
    """Even users like even items, and odd users odd ones. No user or item is better as such."""
    random, each = np.random.default_rng(0), 22
    events = pd.DataFrame(
        (f"u{user}", str(item), 5 if (user + item) % 2 == 0 else 1, time)
        for user in range(60)
        for time, item in enumerate(random.permutation(30)[:each])
    ).set_axis(["user_id", "item_id", "rating", "timestamp"], axis=1)
    return events[events.rating == 5] if likes_only else events


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    titles = dict.fromkeys(map(str, range(30)), "Red River")
    return {
        task: write_ratings(tmp_path_factory.mktemp(task), tastes(task == "topn"), titles)
        for task in ("like", "topn")
    }


def score(run, planted, model, own, task="like", **options):
    # Titles tell nothing here, so the stage that reads them alone needs no small batches.
    own = own | {"text": {"batch_size": 128}} if model in WITH_IDS else own
    options |= {"model": own, "history.length": 3}
    results = run(model, options=options, data=planted[task], task=task).results
    return results.set_index(["metric", "slice"]).loc["auc" if task == "like" else "hr@1", "all"]


@pytest.mark.parametrize("model", CLASSIC | WITH_IDS)
def test_a_model_that_sees_ids_learns_the_tastes(run, planted, model):
    auc = score(run, planted, model, (CLASSIC | WITH_IDS)[model])
    assert auc.clean > 0.8 > 0.55 > auc.baseline


@pytest.mark.parametrize("model", [*TEXT_ONLY, "random"])
def test_a_model_that_sees_none_does_not(run, planted, model):
    assert score(run, planted, model, TEXT_ONLY.get(model, {})).clean == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("model", [*CLASSIC, "collm-mf"])
def test_it_ranks_items_of_the_users_own_kind_first(run, planted, model):
    """A user's 3 targets hide among 4 other items of their kind, and 15 of the other kind."""
    options = {"task.candidates": 30, "split": "file-order"} if model in WITH_IDS else {}
    hits = score(run, planted, model, (CLASSIC | WITH_IDS)[model], "topn", **options)
    assert hits.clean > 0.25 > hits.baseline
