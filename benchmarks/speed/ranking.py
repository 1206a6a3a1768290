"""Ranking MovieLens-1M's whole catalogue for every user, against RecBole's evaluator."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from recbole.data.dataloader import FullSortEvalDataLoader
from recbole.sampler import Sampler
from recbole.trainer import Trainer

from benchmarks.speed.datasets import movielens_1m
from benchmarks.speed.timing import Row, agreement, race
from recbench.classic.contained import Config, Dataset
from recbench.core.registry import Registry
from recbench.experiment.arms import clean_context
from recbench.experiment.prepare import prepare_experiment
from recbench.metrics.measure import ArmRows, resolve_metrics
from recbench.settings import resolve_settings
from recbench.tasks.base import PAIR

CUTOFFS = [1, 5, 10]
METRICS = {"hr": "Hit", "ndcg": "NDCG", "recall": "Recall", "mrr": "MRR"}
NAMES = [(metric, k) for metric in METRICS for k in CUTOFFS]
USERS_AT_ONCE = 128, 256, 512, 1024, 2048


def full_ranking() -> Row:
    options = {"model.training": {"epochs": 1, "batch_size": 8192}, "task.k": CUTOFFS}
    named = {"model": "bpr", "task": "topn", "split": "file-order", **movielens_1m()}
    experiment = prepare_experiment(resolve_settings(None, named, options), {}, Registry())
    task, train = experiment.task, experiment.rows.labelled("train")
    targets = task.scored.loc[task.scored["label"] == 1, PAIR]
    metrics = resolve_metrics(METRICS, Registry(), CUTOFFS)

    def ours() -> pd.Series:
        ranks = task.predict(model).scores[targets.index]
        table = pd.DataFrame(ranks, targets.index, ["own", "own_above", "own_tied"])
        codes, users = pd.factorize(targets["user_id"])
        rows, weights = ArmRows(targets.join(table).assign(user=codes)), np.ones((1, len(users)))
        return pd.Series([metric.draws(rows, "own", weights).values[0] for metric in metrics])

    with TemporaryDirectory() as folder:
        context = clean_context(experiment, Path(folder))
        model = experiment.model.plugin(experiment.model.options, context)
        model.fit(train, train.iloc[:0])
        evaluator = _evaluators(model._recommender, targets, folder)
        rivals = {f"{users:,} users": evaluator(users) for users in USERS_AT_ONCE}
        seconds, answers = race({"ours": ours, **rivals}, rounds=7)
    best = min(rivals, key=seconds.__getitem__)
    apart = agreement("The full ranking", answers["ours"], answers[best], 2e-4)
    detail = (
        f"{len(context.users):,} users × {len(context.items):,} items; {seconds['ours']:.2f} s "
        f"against {seconds[best]:.2f} s at RecBole's best batch of {best}; {len(NAMES)} metrics "
        f"differ by at most {apart:.0e}"
    )
    name, ratio = "Full-ranking evaluation, MovieLens-1M", seconds[best] / seconds["ours"]
    return Row(name, "RecBole's evaluator at its best batch", ratio, 1.5, detail)


def _evaluators(recommender: Any, targets: pd.DataFrame, folder: str) -> Callable[..., Any]:
    """Its data loader is built before the clock starts, as our task is."""
    context, network = recommender.context, recommender.network
    users, items = len(context.users), len(context.items)
    test = Dataset(recommender.config, context.positions(targets), users, items)
    sampler = Sampler(["train", "test"], [recommender.data, test]).set_phase("test")

    def evaluator(users_at_once: int) -> Callable[[], list[float]]:
        settings = {"metrics": list(METRICS.values()), "topk": CUTOFFS, "valid_metric": "MRR@10"}
        settings |= {"device": network.device, "checkpoint_dir": folder, "use_gpu": False}
        settings |= {"metric_decimal_place": 12}
        settings |= {"eval_batch_size": users_at_once * test.item_num}
        config = Config(model=type(network), dataset="recbench", config_dict=settings)
        loader = FullSortEvalDataLoader(config, test, sampler)
        with patch("recbole.trainer.trainer.get_tensorboard"):
            trainer = Trainer(config, network)

        def evaluate() -> list[float]:
            with patch.object(np, "float", float, create=True):
                found = trainer.evaluate(loader, load_best_model=False)
            return [found[f"{METRICS[metric].lower()}@{k}"] for metric, k in NAMES]

        return evaluate

    return evaluator
