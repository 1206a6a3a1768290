"""The labelled rows that both arms share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from recbench.core.arrays import Mask
from recbench.core.digests import digest, table_key
from recbench.data.options import HistoryMode, HistoryOptions

PARTS = ("train", "valid", "test")
# All that a model is told about a row that it scores.
FEATURES = ["user_id", "item_id", "timestamp", "title", "history", "history_titles"]


def known_parts(part: str, mode: HistoryMode | None) -> tuple[str, ...]:
    """The parts whose earlier likes may stand in the history of a row of this `part`.

    A later part is never among them, since it may be earlier in time.

    >>> [known_parts(part, "with-validation") for part in PARTS]
    [('train',), ('train',), ('train', 'valid')]
    """
    if mode == "rolling":
        return PARTS[: PARTS.index(part) + 1]
    return ("train", "valid") if (mode, part) == ("with-validation", "test") else ("train",)


@dataclass(frozen=True)
class Rows:
    """One table in time order per user: `FEATURES`, `label` and `part`."""

    table: pd.DataFrame
    scored_part: str = "test"
    stand_in_valid: pd.Series | None = None
    """Where the split has no validation part: the training rows on which settings are chosen."""
    lines: Callable[[tuple[int, ...]], list[str]] | None = None
    """From index labels of `table` to the data file's own lines."""
    history: HistoryOptions = field(default_factory=HistoryOptions)
    scored_users: tuple[str, ...] = ()
    """If there are any, only their rows of the `scored_part` are scored."""
    eligible_users: int = 0
    """From how many users those were drawn."""

    @cached_property
    def ids(self) -> dict[str, pd.Categorical]:
        """The columns `user_id` and `item_id`, with sorted categories. Codes are quick to count."""
        return {name: pd.Categorical(self.table[name]) for name in ("user_id", "item_id")}

    @cached_property
    def titles(self) -> pd.Series:
        """By item id, in the order of the items' first rows."""
        first = ~pd.Series(self.ids["item_id"].codes).duplicated().to_numpy()
        items, titles = (self.table[name][first] for name in ("item_id", "title"))
        return titles.set_axis(pd.Index(items))

    @cached_property
    def fitting_key(self) -> str:
        """Covers all rows that a model is fitted on, or chooses by."""
        known = self.is_in("train", "valid")
        chooses = self.is_in("valid") if self.stand_in_valid is None else self.stand_in_valid
        roles = [self._parts[known], np.asarray(chooses)[known], self.stand_in_valid is None]
        return digest([table_key(self._chosen(known)), *roles])

    def labelled(self, part: str) -> pd.DataFrame:
        return self._chosen(self.is_in(part))

    def shows_validation(self, part: str) -> bool:
        """Whether all of a user's validation rows belong to the past of this part's rows."""
        return (self.history.mode, part) == ("with-validation", "test")

    def past_of(self, part: str) -> pd.DataFrame:
        """The labelled rows from which any history of this part's rows may be made."""
        shown = ["train", "valid"] if self.shows_validation(part) else ["train"]
        return self._chosen(self.is_in(*shown))

    def training_counts(self, ids: str) -> pd.Series:
        """For each row to score, how many training rows have its `user_id`, or its `item_id`."""
        own = self.ids[ids]
        counts = np.bincount(own.codes[self.is_in("train")], minlength=len(own.categories))
        return pd.Series(counts[own.codes[self.is_scored()]], name=ids)

    def for_choosing(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows on which a model is fitted, and those on which it chooses its checkpoints."""
        if self.stand_in_valid is None:
            return self.labelled("train"), self.labelled("valid")
        fitted = self.is_in("train") & ~self.stand_in_valid
        return self._chosen(fitted), self._chosen(self.stand_in_valid)

    def for_searching(self) -> "Rows":
        """The same rows, with all those that choose settings as the ones to score."""
        if self.stand_in_valid is None:
            return Rows(self.table, "valid", history=self.history)
        parts = self.table["part"].mask(self.stand_in_valid, "valid")
        return Rows(self.table.assign(part=parts), "valid", history=self.history)

    def is_in(self, *parts: str) -> Mask:
        """For each row of `table`."""
        return np.asarray(np.any([self._parts == PARTS.index(part) for part in parts], axis=0))

    def is_scored(self) -> pd.Series:
        """For each row of `table`."""
        in_part = pd.Series(self.is_in(self.scored_part), self.table.index)
        if not self.scored_users:
            return in_part
        return in_part & self.table["user_id"].isin(self.scored_users)

    def to_score(self) -> pd.DataFrame:
        return self._chosen(self.is_scored())

    def counts(self) -> dict[str, int]:
        return {part: int(self.is_in(part).sum()) for part in PARTS}

    def with_training_copies(self, leaked: pd.DataFrame) -> "Rows":
        """Leaked held-out rows also become training rows, once, and stay where they were."""
        held_out = leaked.loc[leaked["part"] != "train", self.table.columns]
        table = pd.concat([self.table, held_out.assign(part="train")]).sort_index(kind="stable")
        labels, table.index = table.index, pd.RangeIndex(len(table))
        stand_in = self.stand_in_valid
        if stand_in is not None:
            stand_in = stand_in.loc[labels].reset_index(drop=True)
        return replace(self, table=table, stand_in_valid=stand_in)

    @cached_property
    def _parts(self) -> np.ndarray:
        return np.asarray(pd.Categorical(self.table["part"], PARTS).codes)

    def _chosen(self, rows: pd.Series | Mask) -> pd.DataFrame:
        chosen = self.table.take(np.flatnonzero(rows))
        del chosen["part"]
        chosen.index = pd.RangeIndex(len(chosen))
        return chosen
