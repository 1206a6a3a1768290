"""A file of outside predictions, checked against what the task asks."""

import pandas as pd

from recbench.core.errors import InputError
from recbench.experiment.chosen import Experiment
from recbench.interop.stand_in import StandIn
from recbench.model import Context
from recbench.readers.predictions import IDS_ARE_TEXT, PAIR, PredictionFile, pairs_among
from recbench.tasks.base import Predictions
from recbench.tasks.topn import TopN

COLUMNS = ("row", "score", "rank")


def predictions_in(file: PredictionFile, experiment: Experiment, context: Context) -> Predictions:
    """What a reader must know about the file joins the notes of the data."""
    task = experiment.task
    if not isinstance(task, TopN):
        return Predictions(file.scores_for(task.scored, "score", "the rows to score")[:, None])
    listed, notes = _checked_lists(file, task, experiment.rows.table)
    experiment.interactions.notes += [f"{file.source}: {note}" for note in notes]
    return task.predict(StandIn(listed, context))


def _checked_lists(
    file: PredictionFile, task: TopN, rows: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """`user_id, item_id, score` of the listed items; and notes."""
    column, pairs = file.require("rank", "score"), file.pairs
    # A line with no item stands for an empty list.
    is_listed = pairs["item_id"].notna()
    if (no_item := ~is_listed & pairs["user_id"].duplicated(keep=False)).any():
        raise file.fault(no_item, "no item, though this user has other lines", "Mend it")
    for ids in PAIR:
        if (unknown := pairs[ids].notna() & ~pairs[ids].isin(rows[ids])).any():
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
    notes = _list_notes(listed, users, task, rows["item_id"].nunique())
    if column == "rank" and file.has("score"):
        notes.append("its ranks decide the order, and its scores are unused.")
    return listed, notes


def _list_notes(listed: pd.DataFrame, users: pd.Index, task: TopN, items: int) -> list[str]:
    if task.candidates is None:
        competes = ~pairs_among(listed, task.masked)
        available = items - _per_user(task.masked.drop_duplicates(), users)
        why = "are the user's own training or validation items"
    else:
        competes = pairs_among(listed, task.candidates)
        available, why = _per_user(task.candidates, users), "are not among the user's candidates"
    notes, longest = [], task.options.k[-1]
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
