"""A file of outside predictions, checked against what the task asks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats
from recbench.core.errors import InputError
from recbench.experiment.chosen import Experiment
from recbench.interop.matching import IDS_ARE_TEXT, scores_for
from recbench.interop.stand_in import StandIn
from recbench.model import Context
from recbench.readers.predictions import PAIR, PredictionFile
from recbench.tasks.base import Predictions, Task
from recbench.tasks.topn import TopN

COLUMNS = ("row", "score", "rank")


@dataclass(frozen=True)
class Given:
    """`user_id, item_id, score`: under like the rows to score, under topn what was listed."""

    table: pd.DataFrame
    notes: list[str]

    def predictions(self, task: Task, context: Context) -> Predictions:
        if isinstance(task, TopN):
            return task.predict(_Lists(self.table, context))
        return Predictions(self.table[["score"]].to_numpy())


def check_file(file: PredictionFile, experiment: Experiment) -> Given:
    task = experiment.task
    if isinstance(task, TopN):
        return _check_lists(file, task, experiment)
    scores = scores_for(task.scored, file, "score", "the rows to score")
    return Given(task.scored[PAIR].assign(score=scores), [])


def _check_lists(file: PredictionFile, task: TopN, experiment: Experiment) -> Given:
    column, pairs = file.require("rank", "score"), file.pairs
    # A line with no item stands for an empty list.
    is_listed = pairs["item_id"].notna()
    if (no_item := ~is_listed & pairs["user_id"].duplicated(keep=False)).any():
        raise file.fault(no_item, "no item, though this user has other lines", "Mend it")
    for ids in PAIR:
        if (unknown := pairs[ids].notna() & ~pairs[ids].isin(experiment.rows.table[ids])).any():
            cure = f"Use the export's ids; {IDS_ARE_TEXT}"
            raise file.fault(unknown, f"no such {ids.removesuffix('_id')}", cure)
    if (again := pairs.duplicated()).any():
        raise file.fault(again, "a duplicate", "List an item once for each user")
    users = pd.Index(task.scored.loc[task.scored["label"] == 1, "user_id"].unique())
    if len(missing := users.difference(pairs["user_id"])):
        raise InputError(
            f"{file.source} lacks {len(missing):,} of the {len(users):,} users to rank for, such "
            f"as {missing[0]!r}. If the model has no list for a user, give one line with no item."
        )
    scores = file.numbers(column, is_listed) * (-1 if column == "rank" else 1)
    listed = pairs.assign(score=scores)[is_listed & pairs["user_id"].isin(users)]
    notes = _list_notes(listed, users, task, experiment.settings.task.k[-1], experiment)
    if column == "rank" and file.has("score"):
        notes.append("its ranks decide the order, and its scores are unused.")
    return Given(listed, [f"{file.source}: {note}" for note in notes])


def _list_notes(
    listed: pd.DataFrame, users: pd.Index, task: TopN, longest: int, experiment: Experiment
) -> list[str]:
    pairs = pd.MultiIndex.from_frame(listed[PAIR])
    if task.candidates is None:
        masked = task.masked.drop_duplicates()
        competes = ~pairs.isin(pd.MultiIndex.from_frame(masked))
        available = experiment.rows.table["item_id"].nunique() - _per_user(masked, users)
        why = "are the user's own training or validation items"
    else:
        competes = pairs.isin(pd.MultiIndex.from_frame(task.candidates))
        available, why = _per_user(task.candidates, users), "are not among the user's candidates"
    notes = []
    if passed_over := int((~competes).sum()):
        notes.append(f"{passed_over:,} listed items {why}. They never compete, so others move up.")
    if short := int((_per_user(listed[competes], users) < available.clip(upper=longest)).sum()):
        notes.append(
            f"{short:,} of {len(users):,} lists have fewer than {longest} items that compete. "
            "Unlisted items tie at the bottom, so chance fills the empty places, in coverage too."
        )
    return notes


def _per_user(rows: pd.DataFrame, users: pd.Index) -> pd.Series:
    return rows["user_id"].value_counts().reindex(users, fill_value=0)


class _Lists(StandIn):
    def __init__(self, listed: pd.DataFrame, context: Context) -> None:
        super().__init__(None, context)
        self._scores = listed.set_index(PAIR)["score"]
        self._items = context.positions(listed)[1]
        self._own_rows = listed.groupby("user_id").indices
        lowest = listed["score"].to_numpy().min(initial=0)
        # Subtracting one does not move a very large number.
        self._unlisted = min(lowest - 1, np.nextafter(lowest, -np.inf))

    def score(self, rows: pd.DataFrame) -> Floats:
        asked = pd.MultiIndex.from_frame(rows[PAIR])
        return np.asarray(self._scores.reindex(asked, fill_value=self._unlisted))

    def score_catalogue(self, users: pd.DataFrame) -> Floats:
        catalogue = np.full((len(users), len(self.context.items)), self._unlisted)
        scores = self._scores.to_numpy()
        for place, user in enumerate(users["user_id"]):
            own = self._own_rows.get(user, [])
            catalogue[place, self._items[own]] = scores[own]
        return catalogue
