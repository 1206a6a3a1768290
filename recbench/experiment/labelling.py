"""From a data set to labelled rows with histories."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from recbench.core.arrays import Mask
from recbench.core.errors import InputError
from recbench.data.cuts import last_tenth
from recbench.data.histories import liked_before
from recbench.data.loading import load_dataset
from recbench.data.options import HistoryMode
from recbench.data.order import codes
from recbench.data.rows import FEATURES, PARTS, Rows
from recbench.data.splits import Split, split_events
from recbench.data.table import Dataset, Interactions
from recbench.settings import Settings
from recbench.tasks.choice import TASKS, with_sampled_users


def load_rows(dataset: Dataset, settings: Settings) -> tuple[Interactions, Split, Rows]:
    interactions = load_dataset(dataset)
    split = split_events(interactions, settings.split, settings.sample, dataset.name)
    if history_mode(settings, split) == "with-validation":
        # Only here: stored runs and exports of the other modes must repeat.
        split = split.with_parts_in_order()
    lines = cache(lambda labels: dataset.lines(split.events.iloc[list(labels)]))
    rows = replace(prepare_rows(split, interactions.titles, settings), lines=lines)
    rows = with_sampled_users(rows, settings.task, settings.split.seed)
    return interactions, split, rows


def like_threshold(settings: Settings, split: Split) -> float | None:
    """None where every row counts."""
    if settings.task.threshold is not None or TASKS[settings.task.name].ranks:
        return settings.task.threshold
    return 5.0 if split.options.protocol == "amazon-book" else 4.0


def history_mode(settings: Settings, split: Split) -> HistoryMode:
    return settings.history.mode or ("with-validation" if split.leaves_one_out else "frozen")


def prepare_rows(split: Split, titles: dict[str, str], settings: Settings) -> Rows:
    events, threshold = split.events, like_threshold(settings, split)
    if threshold is not None and "rating" not in events:
        raise InputError(
            "Telling likes from dislikes needs ratings, and this data has none. For implicit "
            "feedback use --task topn, with no task.threshold. If a column does hold ratings, name "
            "it: --set dataset.columns.rating=NAME."
        )
    liked = (
        np.full(len(events), True)
        if threshold is None
        else events["rating"].to_numpy() >= threshold
    )
    stand_in_valid = _stand_in_valid(split)
    _check_learnable(liked, stand_in_valid, split, settings)

    history = settings.history.model_copy(update={"mode": history_mode(settings, split)})
    items = events["item_id"].cat.categories
    names = np.array([titles.get(item, f"item {item}") for item in items], object)
    columns = {name: np.asarray(events[name], object) for name in ("user_id", "item_id", "part")}
    # With no times, an event's place in its file is all that orders it.
    columns["timestamp"] = np.array(events.get("timestamp", events.index), dtype="float64")
    columns |= {"label": liked.astype(np.int64), "title": names[codes(events["item_id"])]}
    columns["history"], columns["history_titles"] = liked_before(events, liked, history, names)
    table = pd.DataFrame({name: columns[name] for name in (*FEATURES, "label", "part")})
    return Rows(table, settings.score_on, stand_in_valid, history=history)


def _stand_in_valid(split: Split) -> pd.Series | None:
    if split.warmth["valid"]["rows"] or split.options.valid or split.options.name == "collm":
        return None
    chosen = (split.events["part"] == "train").to_numpy()
    chosen[chosen] = last_tenth(split.events[chosen])
    return pd.Series(chosen)


def _check_learnable(
    liked: Mask, stand_in_valid: pd.Series | None, split: Split, settings: Settings
) -> None:
    options, threshold = split.options, like_threshold(settings, split)
    both_labels = not TASKS[settings.task.name].ranks
    parts = {part: split.events["part"] == part for part in PARTS}
    if stand_in_valid is not None:
        if settings.score_on == "valid":
            raise InputError("score_on is valid, but the split has no validation part.")
        parts["valid"] = stand_in_valid
    for part in ("test", "train", "valid"):
        labels = liked[parts[part].to_numpy()]
        if not len(labels):
            shares = f" for split.valid={options.valid} and split.test={options.test}"
            raise InputError(
                f"The split {options.name} leaves no {part} rows: there are too few ratings"
                f"{shares if options.test else ' that fall into that part'}."
            )
        if (part != "test" and labels.all() == labels.any()) if both_labels else not labels.any():
            ratings = split.events["rating"]
            raise InputError(
                f"{'Every' if labels[0] else 'No'} {part} row counts as a like. Ratings run "
                f"from {ratings.min():g} to {ratings.max():g}, and task.threshold is {threshold:g}."
            )
