"""Top-N metrics. Each is its exact mean over all orders of tied items, so ties favour nobody.

A target's *standing* is its score, and how many rivals score above it and the same. A rival is a
candidate that is none of the user's targets. Any subset of targets can be ranked from standings.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints

STANDING = ("score", "above", "tied")
RANKING_METRICS = ("hr", "ndcg", "recall", "mrr")
CHOOSING_LENGTH = 10

Pairs = tuple[Ints, Ints]
"""The positions of users, and of items."""

# Bounds memory: users × items held at one time.
_CELLS = 2_000_000


def is_target(rows: pd.DataFrame, masked: pd.DataFrame) -> pd.Series:
    """The likes among `rows`. A masked item cannot be found, and one that recurs only once."""
    pair = ["user_id", "item_id"]
    liked = rows.loc[rows["label"] == 1, pair]
    is_new = ~pd.concat([masked[pair], liked]).duplicated().iloc[len(masked) :]
    return is_new.reindex(rows.index, fill_value=False)


class ByUser:
    """Finds the pairs of a batch of users, without a pass over all pairs."""

    def __init__(self, pairs: Pairs) -> None:
        self._rows = np.argsort(pairs[0], kind="stable")
        self._users, self._items = pairs[0][self._rows], pairs[1]

    def of(self, batch: Ints) -> tuple[Ints, Pairs]:
        """Their rows among the pairs, and their cells in a table of `batch` × items."""
        starts = self._users.searchsorted(batch)
        counts = self._users.searchsorted(batch, "right") - starts
        places = np.repeat(np.arange(len(batch)), counts)
        rows = self._rows[np.arange(len(places)) + (starts - counts.cumsum() + counts)[places]]
        return rows, (places, self._items[rows])


def standings(
    score_catalogue: Callable[[Ints], Floats], targets: Pairs, masked: Pairs, items: int
) -> Floats:
    """Targets × `STANDING`. `score_catalogue` gives users × items; `masked` pairs are no rivals."""
    users, found = np.unique(targets[0]), np.empty((len(targets[0]), len(STANDING)))
    own_targets, own_masked = ByUser(targets), ByUser(masked)
    step = max(1, _CELLS // items)
    for start in range(0, len(users), step):
        batch = users[start : start + step]
        given, (rows, cells) = score_catalogue(batch), own_targets.of(batch)
        scores = given.astype(np.result_type(given, np.float32))
        own = scores[cells]
        # Below every target, these count as neither above nor tied.
        scores[cells] = scores[own_masked.of(batch)[1]] = -np.inf
        scores.sort(axis=1)
        found[rows] = np.column_stack([own, *_above_and_tied(scores, cells[0], own)])
    return found


def _above_and_tied(rivals: Floats, places: Ints, own: Floats) -> tuple[Ints, Ints]:
    """For each of `own`, in the sorted row of `rivals` that its place names."""
    ends = places.searchsorted(np.arange(len(rivals) + 1)).tolist()
    parts = [slice(*pair) for pair in pairwise(ends)]
    below = np.concatenate(
        [row.searchsorted(own[at]) for row, at in zip(rivals, parts, strict=True)]
    )
    not_above = below.copy()
    for place in np.unique(places[rivals[places, below.clip(max=rivals.shape[1] - 1)] == own]):
        not_above[parts[place]] = rivals[place].searchsorted(own[parts[place]], "right")
    return rivals.shape[1] - not_above, not_above - below


def per_user(users: Ints, standing: Floats, cutoffs: Sequence[int]) -> pd.DataFrame:
    """A row for each user with a target, and a column for each metric, such as `ndcg@10`.

    >>> per_user(np.array([0]), np.array([[0.9, 2, 0]]), [3]).iloc[0].round(2).to_dict()
    {'hr@3': 1.0, 'ndcg@3': 0.5, 'recall@3': 1.0, 'mrr@3': 0.33}
    """
    table = pd.DataFrame(standing, columns=STANDING).assign(user=users, score=-standing[:, 0])
    total = table.groupby("user").size()
    # Most targets lie beyond every cutoff, and only count toward their user's total.
    table = table[table["above"] < max(cutoffs)]
    # Targets with one score share a block of places with the rivals that tie with them.
    blocks = table.groupby(["user", "score"]).agg(
        targets=("above", "size"), above=("above", "first"), tied=("tied", "first")
    )
    by_user = blocks["targets"].groupby("user")
    before = (blocks["above"] + by_user.cumsum() - blocks["targets"]).astype(np.int64)
    size = (blocks["tied"] + blocks["targets"]).astype(np.int64)
    density, own_total = blocks["targets"] / size, total[by_user.size().index]
    best = (by_user.cumcount() == 0).to_numpy()

    columns = {}
    for k in cutoffs:
        gains = np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))
        first, last = np.minimum(before, k), np.minimum(before + size, k)
        gain = (density * (gains[last] - gains[first])).groupby("user").sum()
        top = (part[best].to_numpy() for part in (before, size, blocks["targets"]))
        columns[f"hr@{k}"], columns[f"mrr@{k}"] = _first_hit(k, *top)
        columns[f"ndcg@{k}"] = np.minimum(gain / gains[np.minimum(own_total, k)], 1)
        columns[f"recall@{k}"] = (density * (last - first)).groupby("user").sum() / own_total
    names = [f"{metric}@{k}" for metric in RANKING_METRICS for k in cutoffs]
    return pd.DataFrame(columns, index=own_total.index)[names].reindex(total.index, fill_value=0)


def mean_ndcg(users: Ints, standing: Floats) -> float:
    """The measure by which checkpoints and settings are chosen."""
    return float(per_user(users, standing, [CHOOSING_LENGTH])[f"ndcg@{CHOOSING_LENGTH}"].mean())


def _first_hit(k: int, *block: Ints) -> tuple[Floats, Floats]:
    """The chance of a hit in the first `k` places, and the first hit's mean reciprocal rank."""
    before, size, targets = block
    missed, reciprocal = np.ones(len(size)), np.zeros(len(size))
    for offset in range(min(k, size.max(initial=0))):
        place = before + offset + 1
        chance = np.where(place <= k, targets / np.maximum(size - offset, targets), 0)
        reciprocal += missed * chance / place
        missed *= 1 - chance
    return 1 - missed, reciprocal
