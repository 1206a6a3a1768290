"""A paired bootstrap of AUC, against a loop over scikit-learn."""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.speed.timing import Row, agreement, race
from recbench.core.registry import Registry
from recbench.experiment.prepare import prepare_experiment
from recbench.metrics.auc import weighted_auc
from recbench.metrics.bootstrap import with_draws
from recbench.settings import resolve_settings

DRAWS = 2000


def paired_draws() -> Row:
    """On all test rows of MovieLens-100K. The two arms are its items' and users' rates of likes."""
    settings = resolve_settings(None, {"model": "item-rate", "dataset.name": "ml-100k"}, {})
    rows = prepare_experiment(settings, {}, Registry()).rows
    train, (test, [weights]) = rows.labelled("train"), with_draws(rows.to_score(), DRAWS, seed=0)
    users, labels, draws = test["user"].to_numpy(), test["label"].to_numpy(), weights[1:]
    arms = [
        test[ids].map(train.groupby(ids)["label"].mean()).fillna(0.5).to_numpy()
        for ids in ("item_id", "user_id")
    ]

    def ours() -> np.ndarray:
        return np.subtract(*(weighted_auc(users, labels, arm, draws) for arm in arms))

    def loop() -> list[float]:
        return [
            np.subtract(*(roc_auc_score(labels, arm, sample_weight=draw[users]) for arm in arms))
            for draw in draws
        ]

    seconds, answers = race({"ours": ours, "loop": loop}, rounds=1)
    apart = agreement("The bootstrap", answers["ours"], answers["loop"], 1e-9)
    detail = (
        f"{len(test):,} rows of {draws.shape[1]:,} users; {seconds['ours']:.2f} s against "
        f"{seconds['loop']:.1f} s; the draws differ by at most {apart:.0e}"
    )
    name, ratio = f"{DRAWS:,} paired bootstrap draws of AUC", seconds["loop"] / seconds["ours"]
    return Row(name, "a scikit-learn loop", ratio, 20, detail)
