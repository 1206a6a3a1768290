"""Asking a task's rows again, with other likes of the same user in their histories."""

from collections.abc import Callable, Sequence
from functools import cache

from recbench.core.digests import generator
from recbench.data.histories import History
from recbench.tasks.base import Task

PUBLISHED = "none"
"""In files, the `rewrite` of the rows as they were published."""

KEPT_ITEMS = {"older": 1, "whole": 0}
"""For each rewrite, how many of a history's latest items stay. The gentler one comes first."""

_DRAWS = 2
VERSIONS = {name: [f"{name}-{draw + 1}" for draw in range(_DRAWS)] for name in KEPT_ITEMS}
"""Each rewrite is drawn more than once, since one draw is too noisy."""

# Tastes drift, so the other likes come from the latest: this many for each item of a history.
_NEAREST = 2


def rewritten_tasks(task: Task, seed: int) -> dict[str, Task]:
    """By version. Without a history there is nothing to rewrite."""
    return {
        version: with_histories(task, _other_likes(task, kept, seed, version))
        for name, kept in KEPT_ITEMS.items()
        for version in VERSIONS[name]
        if task.rows.history.length
    }


def with_histories(task: Task, rewrite: Callable[[str, History, str | None], History]) -> Task:
    """`rewrite` gets a user, a history and, where the task asks about one, the item."""
    asked, table = task.asked, task.rows.table
    titles = dict(zip(table["item_id"], table["title"], strict=True))
    items = asked.get("item_id", [None] * len(asked))
    histories = list(map(rewrite, asked["user_id"], asked["history"], items))
    spelled = [tuple(titles[item] for item in history) for history in histories]
    return task.asking(asked.assign(history=histories, history_titles=spelled))


def _other_likes(
    task: Task, kept: int, seed: int, version: str
) -> Callable[[str, History, str | None], History]:
    past = task.rows.past_of(task.rows.scored_part)
    likes = past[past["label"] == 1].groupby("user_id")["item_id"].unique().to_dict()

    # Rows that shared a history still do, so that only the history's content changes.
    @cache
    def in_order_of_choice(user: str, history: History) -> list[str]:
        random = generator(seed, "rewrite", version, user, *history)

        def shuffled(items: Sequence[str]) -> list[str]:
            return [items[at] for at in random.permutation(len(items))]

        unused = [item for item in likes.get(user, ()) if item not in history]
        others = unused[-_NEAREST * len(history) - 1 :]
        # Where a user has too few other likes, the history's own items change their order.
        return (shuffled(others) + shuffled(history[: len(history) - kept]))[: len(history) + 1]

    def rewrite(user: str, history: History, item: str | None) -> History:
        count = max(0, len(history) - kept)
        drawn = [other for other in in_order_of_choice(user, history) if other != item]
        return (*drawn[:count][::-1], *history[count:])

    return rewrite
