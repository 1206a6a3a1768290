"""What each row may know about its user's past."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import pandas as pd

from recbench.data.options import HistoryOptions
from recbench.data.rows import PARTS, known_parts

History = tuple[str, ...]


def liked_before(ordered: pd.DataFrame, options: HistoryOptions) -> list[History]:
    """For each row, the user's last liked items, oldest first, never with the row's own item."""
    known = {part: known_parts(part, options.mode) for part in PARTS}
    readers = {part: [each for each in PARTS if part in known[each]] for part in PARTS}
    # For each user and part, the likes that a row of that part may know.
    liked: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    histories = []
    columns = (ordered[name] for name in ("user_id", "item_id", "part", "label"))
    for user, item, part, label in zip(*columns, strict=True):
        histories.append(_latest(liked[user, part], options.length, without=item))
        for reader in readers[part] if label == 1 else ():
            liked[user, reader].append(item)
    return histories


def users_after(known: pd.DataFrame, users: Sequence[str], length: int) -> pd.DataFrame:
    """A row for each of `users`, with the time and the history at which their `known` rows end."""
    liked = known[known["label"] == 1].groupby("user_id").tail(length).groupby("user_id")
    table = pd.DataFrame({"user_id": users})
    last_times = table["user_id"].map(known.groupby("user_id")["timestamp"].max())
    table["timestamp"] = last_times.fillna(known["timestamp"].max())
    for column, source in (("history", "item_id"), ("history_titles", "title")):
        histories = {user: tuple(own) for user, own in liked[source]}
        table[column] = [histories.get(user, ()) for user in users]
    return table


def _latest(items: list[str], count: int, without: str) -> History:
    others = (item for item in reversed(items) if item != without)
    return tuple(islice(others, count))[::-1]
