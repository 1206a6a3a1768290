"""What each task asks of a fitted model. Both arms get the questions of the clean rows."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from recbench.config import Settings
from recbench.data.rows import FEATURES, Rows
from recbench.errors import InputError
from recbench.evaluation.comparison import compare, compare_rankings
from recbench.evaluation.metrics import Floats, Ints
from recbench.evaluation.ranking import is_target, standings
from recbench.evaluation.results import Comparison
from recbench.evaluation.scores import checked_catalogue, checked_scores
from recbench.model import Model


class Task(ABC):
    baseline: ClassVar[str]
    """The trivial model that is printed beside the results."""
    suffixes: ClassVar[tuple[str, ...]] = ("",)
    """An arm's columns in the predictions are its name with each of these."""

    def __init__(self, rows: Rows, settings: Settings) -> None:
        self.scored, self._part, self._settings = rows.to_score(), rows.scored_part, settings

    @abstractmethod
    def inputs(self) -> Any:
        """All that `answers` reads, for a stage's key."""

    @abstractmethod
    def answers(self, model: Model) -> Floats:
        """Scored rows × `suffixes`."""

    @abstractmethod
    def compare(self, predictions: pd.DataFrame) -> Comparison: ...


class Like(Task):
    baseline = "item-rate"

    def inputs(self) -> Any:
        return self.scored[FEATURES]

    def answers(self, model: Model) -> Floats:
        rows = self.scored[FEATURES]
        return checked_scores(model.score(rows.copy()), rows, self._part)[:, None]

    def compare(self, predictions: pd.DataFrame) -> Comparison:
        return compare(predictions, self._settings.bootstrap_draws, self._settings.seed)


class TopN(Task):
    baseline = "mostpop"
    suffixes = ("", "_above", "_tied")

    def __init__(self, rows: Rows, settings: Settings) -> None:
        super().__init__(rows, settings)
        table, pair = rows.table, ["user_id", "item_id"]
        known_parts = ["train", "valid"] if self._part == "test" else ["train"]
        self._masked = table.loc[table["part"].isin(known_parts), pair]
        self.scored["label"] = is_target(self.scored, self._masked).astype("int64")
        self._targets = self.scored.loc[self.scored["label"] == 1, pair]
        if self._targets.empty:
            raise InputError(f"Every {self._part} row repeats a known item, so none can be ranked.")
        self._titles = table.drop_duplicates("item_id").set_index("item_id")["title"].sort_index()
        self._users = self._as_after_training(table, settings.history.length)

    def inputs(self) -> Any:
        return [
            self.scored[["user_id", "item_id", "label"]],
            self._masked,
            self._users,
            self._titles,
        ]

    def answers(self, model: Model) -> Floats:
        context = model.context

        def score_catalogue(positions: Ints) -> Floats:
            users = self._users.iloc[positions].reset_index(drop=True)
            scores = model.score_catalogue(users.copy())
            if scores is None:
                rows = users.merge(self._titles.reset_index(), how="cross")[FEATURES]
                scores = checked_scores(model.score(rows.copy()), rows, "candidate")
                scores = scores.reshape(len(users), -1)
            return checked_catalogue(scores, list(users["user_id"]), context.items)

        targets, masked = context.positions(self._targets), context.positions(self._masked)
        found = np.full((len(self.scored), len(self.suffixes)), np.nan)
        found[self._targets.index] = standings(score_catalogue, targets, masked, len(context.items))
        return found

    def compare(self, predictions: pd.DataFrame) -> Comparison:
        settings = self._settings
        draws, users = settings.bootstrap_draws, len(self._users)
        return compare_rankings(predictions, settings.task.k, users, draws, settings.seed)

    def _as_after_training(self, table: pd.DataFrame, length: int) -> pd.DataFrame:
        """A row for each user, in the order of `Context.users`, made from training rows alone."""
        train = table[table["part"] == "train"]
        liked = train[train["label"] == 1].groupby("user_id").tail(length).groupby("user_id")
        users = pd.DataFrame({"user_id": sorted(table["user_id"].unique())})
        last_times = users["user_id"].map(train.groupby("user_id")["timestamp"].max())
        users["timestamp"] = last_times.fillna(train["timestamp"].max())
        for column, source in (("history", "item_id"), ("history_titles", "title")):
            histories = {user: tuple(own) for user, own in liked[source]}
            users[column] = [histories.get(user, ()) for user in users["user_id"]]
        return users


TASKS: dict[str, type[Task]] = {"like": Like, "topn": TopN}
