"""The labelled rows that both arms share."""

from dataclasses import dataclass, replace

import pandas as pd

from recbench.config import Settings
from recbench.data.histories import liked_before
from recbench.data.splits import PARTS, dense_sample, in_time_order, user_time_parts
from recbench.data.table import Interactions
from recbench.errors import InputError

# All that a model is told about a row that it scores.
FEATURES = ["user_id", "item_id", "timestamp", "title", "history", "history_titles"]


@dataclass(frozen=True)
class Rows:
    """One table in time order per user: `FEATURES`, `label` and `part`."""

    table: pd.DataFrame
    scored_part: str = "test"

    def labelled(self, part: str) -> pd.DataFrame:
        chosen = self.table.loc[self.table["part"] == part, [*FEATURES, "label"]]
        return chosen.reset_index(drop=True)

    def to_score(self) -> pd.DataFrame:
        return self.labelled(self.scored_part)

    def counts(self) -> dict[str, int]:
        return {part: int((self.table["part"] == part).sum()) for part in PARTS}

    def with_training_copies(self, leaked: pd.Index) -> "Rows":
        """Leaked held-out rows also become training rows, once, and stay where they were."""
        held_out = self.table[self.table.index.isin(leaked) & (self.table["part"] != "train")]
        table = pd.concat([self.table, held_out.assign(part="train")]).sort_index(kind="stable")
        return replace(self, table=table.reset_index(drop=True))


def prepare_rows(interactions: Interactions, settings: Settings) -> Rows:
    table = in_time_order(interactions.events)
    if settings.sample:
        table = dense_sample(table, settings.sample)
    table["part"] = user_time_parts(table, settings.split)
    table["label"] = (table["rating"] >= settings.task.threshold).astype("int64")
    _check_learnable(table, settings)
    titles = interactions.titles
    table["title"] = table["item_id"].map(titles)
    table["history"] = liked_before(table, settings.history)
    table["history_titles"] = [tuple(titles[item] for item in past) for past in table["history"]]
    return Rows(table[[*FEATURES, "label", "part"]], settings.score_on)


def _check_learnable(table: pd.DataFrame, settings: Settings) -> None:
    for part in PARTS:
        labels = table.loc[table["part"] == part, "label"]
        if labels.empty:
            raise InputError(
                f"The split leaves no {part} rows: users have too few ratings for "
                f"split.valid={settings.split.valid} and split.test={settings.split.test}."
            )
        if part != "test" and labels.nunique() == 1:
            raise InputError(
                f"{'Every' if labels.iloc[0] else 'No'} {part} row counts as a like. Ratings run "
                f"from {table['rating'].min():g} to {table['rating'].max():g}, and task.threshold "
                f"is {settings.task.threshold:g}."
            )
