"""The interaction table, and the plugin that supplies one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from recbench.errors import InputError
from recbench.registry import Plugin
from recbench.stages.digests import digest

COLUMNS = ["user_id", "item_id", "rating", "timestamp"]


class Interactions:
    """Who rated what and when, with a title for each item.

    `events` has the columns `user_id` and `item_id` (text), `rating`, and `timestamp` (Unix
    seconds). `titles` maps item ids to titles. Every output repeats the `notes`.
    """

    def __init__(
        self, events: pd.DataFrame, titles: Mapping[str, str], *, notes: Sequence[str] = ()
    ) -> None:
        self.notes = list(notes)
        self.events = _checked(events)
        items = sorted(self.events["item_id"].unique())
        untitled = [item for item in items if not _is_text(titles.get(item))]
        if untitled:
            raise InputError(f"{len(untitled):,} rated items have no title, such as {untitled[0]}.")
        self.titles = {item: titles[item] for item in items}

    @cached_property
    def fingerprint(self) -> str:
        """Depends on the interactions alone, not on their order or how they were saved."""
        return digest(self.events.sort_values(COLUMNS))

    @cached_property
    def key(self) -> str:
        """Like the fingerprint, but covers the titles too."""
        return digest([self.fingerprint, self.titles])


class Dataset(Plugin, ABC):
    """A plugin that loads interactions."""

    kind = "dataset"

    @abstractmethod
    def load(self) -> Interactions: ...


def _checked(events: pd.DataFrame) -> pd.DataFrame:
    if missing := [column for column in COLUMNS if column not in events]:
        raise InputError(f"The interactions lack the column {missing[0]}.")
    if events.empty:
        raise InputError("The data set has no interactions.")
    table = events[COLUMNS].reset_index(drop=True)
    for column in ("user_id", "item_id"):
        if not all(map(_is_text, table[column].unique())):
            raise InputError(f"Every {column} must be text, so that 007 and 7 stay distinct.")
        table[column] = table[column].astype(object)
    for column in ("rating", "timestamp"):
        if (
            table[column].dtype.kind not in "iuf"
            or not np.isfinite(table[column].astype(float)).all()
        ):
            raise InputError(f"Every {column} must be a finite number.")
        table[column] = table[column].astype("float64")
    return table


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())
