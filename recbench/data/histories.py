"""What each row may know about its user's past."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import pandas as pd

from recbench.data.options import HistoryOptions
from recbench.data.rows import PARTS

History = tuple[str, ...]


def liked_before(ordered: pd.DataFrame, options: HistoryOptions) -> list[History]:
    """For each row, the user's last liked items, oldest first, never with the row's own item.

    Frozen histories take in training rows only, so no held-out label reaches any prompt. Rolling
    ones take in the row's own part too, but never a later part: that may be earlier in time.
    """
    levels = ordered["part"].map(PARTS.index) * (options.mode == "rolling")
    joins = (ordered["label"] == 1) & ((ordered["part"] == "train") | (options.mode == "rolling"))
    # For each user and part, the likes that a row of that part may know.
    liked: defaultdict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in PARTS])
    histories = []
    rows = zip(ordered["user_id"], ordered["item_id"], levels, joins, strict=True)
    for user, item, level, joining in rows:
        histories.append(_latest(liked[user][level], options.length, without=item))
        for earlier in liked[user][level:] if joining else ():
            earlier.append(item)
    return histories


def after_training(train: pd.DataFrame, users: Sequence[str], length: int) -> pd.DataFrame:
    """A row for each of `users`, with the time and the history at which their training rows end."""
    liked = train[train["label"] == 1].groupby("user_id").tail(length).groupby("user_id")
    table = pd.DataFrame({"user_id": users})
    last_times = table["user_id"].map(train.groupby("user_id")["timestamp"].max())
    table["timestamp"] = last_times.fillna(train["timestamp"].max())
    for column, source in (("history", "item_id"), ("history_titles", "title")):
        histories = {user: tuple(own) for user, own in liked[source]}
        table[column] = [histories.get(user, ()) for user in users]
    return table


def _latest(items: list[str], count: int, without: str) -> History:
    others = (item for item in reversed(items) if item != without)
    return tuple(islice(others, count))[::-1]
