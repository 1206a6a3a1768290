"""The model's score on all rows and on each kind of row, with a bootstrap over users."""

from collections.abc import Iterator, Sequence

import pandas as pd

from recbench.core.errors import InputError
from recbench.metrics.bootstrap import with_draws
from recbench.metrics.comparison import estimate_of, interval_of
from recbench.metrics.measure import ArmRows, ChosenMetric
from recbench.results.screen import SliceScore


class _OnlyArm(ArmRows):
    def of(self, arm: str, needs: str, k: int) -> pd.DataFrame:
        if arm != "score":
            raise InputError("It compares two arms, and a screen has one. Leave it out.")
        return super().of(arm, needs, k)


def measure_slices(
    rows: pd.DataFrame, metrics: Sequence[ChosenMetric], draws: int, seed: int
) -> Iterator[SliceScore]:
    """`rows` has `user_id, label, score, known`, and `flagged` unless the screen abstained.

    The flags stay as they are in every draw.
    """
    table, weights = with_draws(rows, draws, seed)
    slices = {"all": table}
    if "flagged" in table:
        slices |= {"unflagged": table[~table["flagged"]], "flagged": table[table["flagged"]]}
    if table["known"].any():
        slices["known"] = table[table["known"]]

    for metric in metrics:
        drawn = {k: metric.draws(_OnlyArm(v), "score", weights) for k, v in slices.items()}
        for name, own in slices.items():
            values, users = drawn[name].values, drawn[name].interval_users
            change, likes = values - drawn["all"].values, int(own["label"].sum())
            yield SliceScore(
                metric=metric.name,
                slice=name,
                n=len(own),
                positives=likes,
                negatives=len(own) - likes,
                interval_users=users,
                score=estimate_of(values),
                ci=interval_of(values, users),
                delta=estimate_of(change),
                delta_ci=interval_of(change, users),
            )
