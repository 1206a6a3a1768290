"""The labelled rows that both arms share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from recbench.config import Settings
from recbench.data.cuts import last_tenth
from recbench.data.histories import liked_before
from recbench.data.splits import Split
from recbench.data.table import PARTS
from recbench.errors import InputError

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

    def labelled(self, part: str) -> pd.DataFrame:
        return self._chosen(self.table["part"] == part)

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


def like_threshold(settings: Settings, split: Split) -> float | None:
    """None where every row counts."""
    if settings.task.threshold is not None or settings.task.name == "topn":
        return settings.task.threshold
    return 5.0 if split.options.protocol == "amazon-book" else 4.0


def prepare_rows(split: Split, titles: dict[str, str], settings: Settings) -> Rows:
    events, threshold = split.events, like_threshold(settings, split)
    if threshold is not None and "rating" not in events:
        raise InputError(
            "Telling likes from dislikes needs ratings, and this data has none. For implicit "
            "feedback use --task topn, with no task.threshold. If a column does hold ratings, name "
            "it: --set dataset.columns.rating=NAME."
        )
    table = events[["user_id", "item_id", "part"]].astype(object).reset_index(drop=True)
    # With no times, an event's place in its file is all that orders it.
    table["timestamp"] = np.asarray(events.get("timestamp", events.index), dtype="float64")
    table["label"] = 1 if threshold is None else (events["rating"].to_numpy() >= threshold) * 1
    rows = Rows(table, settings.score_on, _stand_in_valid(split))
    _check_learnable(rows, split, threshold, needs_dislikes=settings.task.name == "like")

    names = {item: titles.get(item, f"item {item}") for item in table["item_id"].unique()}
    table["title"] = table["item_id"].map(names)
    table["history"] = liked_before(table, settings.history)
    table["history_titles"] = [tuple(names[item] for item in past) for past in table["history"]]
    return replace(rows, table=table[[*FEATURES, "label", "part"]])


def _stand_in_valid(split: Split) -> pd.Series | None:
    if split.warmth["valid"]["rows"] or split.options.valid or split.options.name == "collm":
        return None
    chosen = (split.events["part"] == "train").to_numpy()
    chosen[chosen] = last_tenth(split.events[chosen])
    return pd.Series(chosen)


def _check_learnable(
    rows: Rows, split: Split, threshold: float | None, needs_dislikes: bool
) -> None:
    table, options = rows.table, split.options
    parts = {part: table["part"] == part for part in PARTS}
    if rows.stand_in_valid is not None:
        if rows.scored_part == "valid":
            raise InputError("score_on is valid, but the split has no validation part.")
        parts["valid"] = rows.stand_in_valid
    for part in ("test", "train", "valid"):
        labels = table.loc[parts[part], "label"]
        if labels.empty:
            shares = f" for split.valid={options.valid} and split.test={options.test}"
            raise InputError(
                f"The split {options.name} leaves no {part} rows: there are too few ratings"
                f"{shares if options.test else ' that fall into that part'}."
            )
        if (part != "test" and labels.nunique() == 1) if needs_dislikes else not labels.any():
            ratings = split.events["rating"]
            raise InputError(
                f"{'Every' if labels.iloc[0] else 'No'} {part} row counts as a like. Ratings run "
                f"from {ratings.min():g} to {ratings.max():g}, and task.threshold is {threshold:g}."
            )
