"""The small generated data on which plugins are tried."""

from itertools import product

import pandas as pd

from recbench.core.digests import generator
from recbench.data.rows import Rows
from recbench.data.splits import split_events
from recbench.data.table import Interactions
from recbench.experiment.labelling import prepare_rows
from recbench.settings import Settings

HISTORY_LENGTH = 3
COLD_USER, COLD_ITEM, COLD_TITLE = "cold-user", "cold-item", "Café, Unseen"

_USERS = 12
_PARTS = ("train",) * 6 + ("valid", "test", "test")
_NAMES = product(["Red", "Lost", "Last", "Wild"], ["Sea", "City", "Day", "Hill", "Fox", "Inn"])
_TITLES = {f"item-{number}": " ".join(words) for number, words in enumerate(_NAMES)}
# As in real splits, ids with no training row turn up in validation too.
_COLD_ROWS = [
    (COLD_USER, "item-0", 5, "valid"),
    ("user-0", COLD_ITEM, 2, "valid"),
    (COLD_USER, "item-1", 2, "test"),
    ("user-1", COLD_ITEM, 5, "test"),
    (COLD_USER, COLD_ITEM, 5, "test"),
]


def toy_rows(task: str, with_validation: bool = True) -> Rows:
    """Made by the code that makes a real run's rows, so they have the same columns and types."""
    events = _events()
    if not with_validation:
        events = events[events["part"] != "valid"]
    data = Interactions(events, _TITLES | {COLD_ITEM: COLD_TITLE})
    settings = Settings.parse({"task": {"name": task}, "history": {"length": HISTORY_LENGTH}})
    return prepare_rows(split_events(data, settings.split, None, None), data.titles, settings)


def _events() -> pd.DataFrame:
    """Even items are mostly liked. Each user starts with two of their own, so none is cold."""
    random, rows = generator(0, "toy"), []
    for user in range(_USERS):
        own = [2 * user, 2 * user + 1]
        items = own + [item for item in random.permutation(len(_TITLES)) if item not in own]
        for item, part in zip(items, _PARTS, strict=False):
            liked = random.random() < (0.3 if item % 2 else 0.9)
            rows.append((f"user-{user}", f"item-{item}", 5 if liked else 2, part))
    events = pd.DataFrame(rows + _COLD_ROWS, columns=["user_id", "item_id", "rating", "part"])
    return events.assign(timestamp=1_000_000_000 + 3600 * events.index)
