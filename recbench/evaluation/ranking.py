"""Top-N metrics. Each is its exact mean over all orders of tied items, so ties favour nobody.

A target's *standing* is its score, and how many rivals score above it and the same. A rival is a
candidate that is none of the user's targets. Any subset of targets can be ranked from standings.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from recbench.evaluation.metrics import Floats, Ints

STANDING = ("score", "above", "tied")
RANKING_METRICS = ("hr", "ndcg", "recall", "mrr")
CHOOSING_LENGTH = 10

Pairs = tuple[Ints, Ints]
"""The positions of users, and of items."""

# Bounds memory: users × items held at one time.
_CELLS = 500_000


def is_target(rows: pd.DataFrame, masked: pd.DataFrame) -> pd.Series:
    """The likes among `rows`. A masked item cannot be found, and one that recurs only once."""
    pair = ["user_id", "item_id"]
    liked = rows.loc[rows["label"] == 1, pair]
    is_new = ~pd.concat([masked[pair], liked]).duplicated().iloc[len(masked) :]
    return is_new.reindex(rows.index, fill_value=False)


def standings(
    score_catalogue: Callable[[Ints], Floats], targets: Pairs, masked: Pairs, items: int
) -> Floats:
    """Targets × `STANDING`. `score_catalogue` gives users × items; `masked` pairs are no rivals."""
    users, found = np.unique(targets[0]), np.empty((len(targets[0]), len(STANDING)))
    own_targets, own_masked = (
        pd.Series(pairs[1]).groupby(pairs[0]).indices for pairs in (targets, masked)
    )
    step = max(1, _CELLS // items)
    for start in range(0, len(users), step):
        batch = users[start : start + step]
        for user, scores in zip(batch, score_catalogue(batch), strict=True):
            rows = own_targets[user]
            is_rival = np.ones(items, bool)
            is_rival[targets[1][rows]] = is_rival[masked[1][own_masked.get(user, [])]] = False
            rivals, own = np.sort(scores[is_rival]), scores[targets[1][rows]]
            below, not_above = (np.searchsorted(rivals, own, side) for side in ("left", "right"))
            found[rows] = np.column_stack([own, len(rivals) - not_above, not_above - below])
    return found


def per_user(users: Ints, standing: Floats, cutoffs: Sequence[int]) -> pd.DataFrame:
    """A row for each user with a target, and a column for each metric, such as `ndcg@10`.

    >>> per_user(np.array([0]), np.array([[0.9, 2, 0]]), [3]).iloc[0].round(2).to_dict()
    {'hr@3': 1.0, 'ndcg@3': 0.5, 'recall@3': 1.0, 'mrr@3': 0.33}
    """
    table = pd.DataFrame(standing, columns=STANDING).assign(user=users, score=-standing[:, 0])
    # Targets with one score share a block of places with the rivals that tie with them.
    blocks = table.groupby(["user", "score"]).agg(
        targets=("above", "size"), above=("above", "first"), tied=("tied", "first")
    )
    by_user = blocks["targets"].groupby("user")
    before = (blocks["above"] + by_user.cumsum() - blocks["targets"]).astype(np.int64)
    size = (blocks["tied"] + blocks["targets"]).astype(np.int64)
    density, total = blocks["targets"] / size, by_user.sum()
    best = (by_user.cumcount() == 0).to_numpy()

    columns = {}
    for k in cutoffs:
        gains = np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))
        first, last = np.minimum(before, k), np.minimum(before + size, k)
        gain = (density * (gains[last] - gains[first])).groupby("user").sum()
        top = (part[best].to_numpy() for part in (before, size, blocks["targets"]))
        columns[f"hr@{k}"], columns[f"mrr@{k}"] = _first_hit(k, *top)
        columns[f"ndcg@{k}"] = np.minimum(gain / gains[np.minimum(total, k)], 1)
        columns[f"recall@{k}"] = (density * (last - first)).groupby("user").sum() / total
    names = [f"{metric}@{k}" for metric in RANKING_METRICS for k in cutoffs]
    return pd.DataFrame(columns, index=total.index)[names]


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
