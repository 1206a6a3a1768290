"""What each row may know about its user's past."""

import pandas as pd

from recbench.config import HistoryOptions

History = tuple[str, ...]


def liked_before(ordered: pd.DataFrame, options: HistoryOptions) -> list[History]:
    """For each row, the user's last liked items, oldest first, never with the row's own item.

    Frozen histories take in training rows only, so no held-out label reaches any prompt.
    """
    joins = ordered["label"] == 1
    if options.mode == "frozen":
        joins &= ordered["part"] == "train"
    liked: dict[str, list[str]] = {}
    histories = []
    for user, item, joining in zip(ordered["user_id"], ordered["item_id"], joins, strict=True):
        earlier = liked.setdefault(user, [])
        histories.append(_latest(earlier, options.length, without=item))
        if joining:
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
