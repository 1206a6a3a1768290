"""The contract of a metric."""

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats
from recbench.core.digests import generator
from recbench.core.errors import RunError
from recbench.metrics.measure import ArmRows, ChosenMetric, Draws, Lists, check_declarations
from recbench.metrics.metric import Catalogue
from recbench.metrics.targets import UNLISTED, rank_targets
from recbench.testing.contracts.contract import Contract, Skip

_USERS, _ITEMS, _ROWS, _CUTOFF = 12, 20, 6, 5
# As in a real slice, some columns of the weights belong to users with no row.
_PRESENT = list(range(1, _USERS - 1))


class MetricContract(Contract):
    checks, needed = ("members", "values", "determinism", "weights"), 2

    def members(self) -> None:
        check_declarations(self.plugin)
        cutoff = _CUTOFF if self.plugin.needs in ("ranks", "lists") else 0
        self._metric = ChosenMetric(self.plugin, self.options, cutoff)

    def values(self) -> None:
        """On the sample, and on a draw that repeats its first user and lacks its second."""
        weights = np.ones((2, _USERS))
        weights[1, _PRESENT[:2]] = 2, 0
        self._first = self._draws(_PRESENT, weights)

    def determinism(self) -> None:
        first = self._first
        self.values()
        if not np.array_equal(first.values, self._first.values, equal_nan=True):
            raise RunError("It gave other values for the same rows and weights.")

    def weights(self) -> None:
        if np.isnan(self._first.values[0]):
            raise Skip("It is undefined on the generated rows.")
        if self._first.leave_one_out is None:
            given, users = self._first.values[1], [_PRESENT[0], _PRESENT[0], *_PRESENT[2:]]
            fault = "Weights of 2 and 0 give {:.6g}, but repeating and dropping those users {:.6g}."
        else:
            given, users = self._first.leave_one_out[0], _PRESENT[1:]
            fault = "Its leave_one_out gives {:.6g} for a user, but dropping that user {:.6g}."
        plain = self._draws(users, np.ones((1, _USERS))).values[0]
        if not np.isclose(given, plain, equal_nan=True):
            raise RunError(fault.format(given, plain))

    def _draws(self, users: list[int], weights: Floats) -> Draws:
        """Each of `users` gets a new id, so that one who is named twice is two users."""
        numbers = pd.DataFrame({"toy": users, "user": _PRESENT[: len(users)]})
        numbers["user_id"] = "user-" + numbers["user"].astype(str)
        predictions, listed = _toy_tables()
        rows = predictions.merge(numbers)
        popularity = pd.Series({f"item-{item}": item / _ITEMS for item in range(_ITEMS)})
        lists = Lists(listed.merge(numbers), _CUTOFF, Catalogue(_ITEMS, popularity))
        source = ArmRows(rows[rows["label"] == 1], lists) if self._metric.k else ArmRows(rows)
        return self._metric.draws(source, "dirty", weights)


def _toy_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Predictions and lists with ties, an unlisted target, and places that hold no item."""
    random = generator(0, "toy metrics")
    names = np.array([f"item-{item}" for item in range(_ITEMS)], object)
    users = np.repeat(np.arange(_USERS), _ROWS)
    items = random.random((_USERS, _ITEMS)).argsort()[:, :_ROWS].ravel()
    rows = pd.DataFrame({"toy": users, "item_id": names[items], "label": np.arange(len(users)) % 2})
    places = {"toy": range(_USERS), "rank": range(1, _CUTOFF + 1)}
    lists = pd.MultiIndex.from_product(places.values(), names=list(places)).to_frame(index=False)
    for arm in ("clean", "dirty"):
        scores = random.normal(size=(_USERS, _ITEMS)).round(1)
        ranked = rank_targets(scores.__getitem__, (users, items), (users[:0], items[:0]), _ITEMS)
        ranked[-_ROWS - 1] = scores.min() - 1, UNLISTED, 0
        rows[[arm, f"{arm}_above", f"{arm}_tied"]] = ranked
        lists[arm] = names[(-scores).argsort()[:, :_CUTOFF].ravel()]
        lists.loc[::7, arm] = None
    return rows, lists
