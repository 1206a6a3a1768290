"""The labelled rows that both arms share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

PARTS = ("train", "valid", "test")
# All that a model is told about a row that it scores.
FEATURES = ["user_id", "item_id", "timestamp", "title", "history", "history_titles"]


@dataclass(frozen=True)
class Rows:
    """One table in time order per user: `FEATURES`, `label` and `part`."""

    table: pd.DataFrame
    scored_part: str = "test"
    stand_in_valid: pd.Series | None = None
    """Where the split has no validation part: the training rows on which settings are chosen."""
    lines: Callable[[tuple[int, ...]], list[str]] | None = None
    """From index labels of `table` to the data file's own lines."""
    history_length: int = 10

    def labelled(self, part: str) -> pd.DataFrame:
        return self._chosen(self.table["part"] == part)

    def training_counts(self, ids: str) -> pd.Series:
        """For each row to score, how many training rows have its `user_id`, or its `item_id`."""
        counts = self.labelled("train")[ids].value_counts()
        return self.to_score()[ids].map(counts).fillna(0).astype("int64")

    def for_choosing(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows on which a model is fitted, and those on which it chooses its checkpoints."""
        if self.stand_in_valid is None:
            return self.labelled("train"), self.labelled("valid")
        fitted = (self.table["part"] == "train") & ~self.stand_in_valid
        return self._chosen(fitted), self._chosen(self.stand_in_valid)

    def for_searching(self) -> "Rows":
        """The same rows, with those that choose settings as the ones to score."""
        if self.stand_in_valid is None:
            return Rows(self.table, "valid")
        parts = self.table["part"].mask(self.stand_in_valid, "valid")
        return Rows(self.table.assign(part=parts), "valid")

    def to_score(self) -> pd.DataFrame:
        return self.labelled(self.scored_part)

    def counts(self) -> dict[str, int]:
        return {part: int((self.table["part"] == part).sum()) for part in PARTS}

    def with_training_copies(self, leaked: pd.DataFrame) -> "Rows":
        """Leaked held-out rows also become training rows, once, and stay where they were."""
        held_out = leaked.loc[leaked["part"] != "train", self.table.columns]
        table = pd.concat([self.table, held_out.assign(part="train")]).sort_index(kind="stable")
        stand_in = self.stand_in_valid
        if stand_in is not None:
            stand_in = stand_in.loc[table.index].reset_index(drop=True)
        return replace(self, table=table.reset_index(drop=True), stand_in_valid=stand_in)

    def _chosen(self, rows: pd.Series) -> pd.DataFrame:
        return self.table.loc[rows, [*FEATURES, "label"]].reset_index(drop=True)
