"""What each row may know about its user's past."""

from collections import defaultdict

import pandas as pd

from recbench.config import HistoryOptions
from recbench.data.table import PARTS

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


def _latest(items: list[str], count: int, without: str) -> History:
    latest: list[str] = []
    for item in reversed(items):
        if len(latest) == count:
            break
        if item != without:
            latest.append(item)
    return tuple(reversed(latest))
