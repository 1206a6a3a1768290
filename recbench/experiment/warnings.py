"""What a person must know about the data. It is said before training, and beside the results."""

import numpy as np

from recbench.backbones.endpoint.identity import own_rows_warning
from recbench.experiment.chosen import Experiment
from recbench.model import Model

_MOSTLY = 0.5
_SATURATED = 0.9


def data_warnings(experiment: Experiment) -> list[str]:
    checks = (_cold_rows, _untitled_items, _no_targets, _non_clicks, _few_rivals, _stand_in_valid)
    found = (check(experiment) for check in (*checks, _rows_sent))
    return [*experiment.interactions.notes, *experiment.split.notes(), *filter(None, found)]


def _rows_sent(experiment: Experiment) -> str | None:
    endpoint = experiment.endpoint
    return own_rows_warning(experiment.dataset, endpoint.url) if endpoint else None


def _cold_rows(experiment: Experiment) -> str | None:
    model, split = experiment.model.plugin, experiment.split
    if not model.needs_ids:
        return None
    cold = np.any([split.is_cold(column) for column in model.needs_ids], axis=0)
    share = cold[split.events["part"] == experiment.rows.scored_part].mean()
    if share <= _MOSTLY:
        return None
    what = " or ".join(column.removesuffix("_id") for column in model.needs_ids)
    return (
        f"Warning: {share:.0%} of the scored rows are cold: their {what} has no training row. "
        f"{model.name} learns from ids, so its score says little here."
    )


def _untitled_items(experiment: Experiment) -> str | None:
    items = experiment.rows.table["item_id"].unique()
    untitled = sum(item not in experiment.interactions.titles for item in items)
    if not untitled or not experiment.model.plugin.uses_backbone:
        return None
    return (
        f"{untitled:,} of {len(items):,} items have no title, and stand in prompts as 'item' and "
        "their id. --items names a file of titles."
    )


def _no_targets(experiment: Experiment) -> str | None:
    dropped = experiment.rows.to_score()["label"].sum() - experiment.task.scored["label"].sum()
    if not dropped:
        return None
    return f"{dropped:,} of the scored rows are no targets, since they repeat a user and item."


def _non_clicks(experiment: Experiment) -> str | None:
    ratings = experiment.split.events.get("rating")
    if experiment.settings.task.threshold is not None or ratings is None or ratings.min() > 0:
        return None
    return (
        f"Warning: every row counts as relevant, also the {(ratings <= 0).sum():,} that are rated "
        "0 or less. If those are non-clicks or dislikes, set task.threshold."
    )


def _few_rivals(experiment: Experiment) -> str | None:
    task = experiment.settings.task
    if task.candidates is None:
        return None
    targets = experiment.task.scored.query("label == 1").groupby("user_id").size().to_numpy()
    rivals_left = np.maximum(task.candidates - np.arange(task.k[-1]), 0)[:, None]
    hit = 1 - (rivals_left / (rivals_left + targets)).prod(axis=0).mean()
    if hit < _SATURATED:
        return None
    return (
        f"Warning: among so few candidates a random order has an HR@{task.k[-1]} of at least "
        f"{hit:.2f}. Raise task.candidates, or use --split leave-one-out."
    )


def _stand_in_valid(experiment: Experiment) -> str | None:
    if experiment.rows.stand_in_valid is None:
        return None
    model = experiment.model.plugin
    if model.runs_on_endpoint and model.refit is not Model.refit:
        # It tunes nothing, and ends up with all training rows.
        return None
    then = "then refitted on all"
    if model.refit is Model.refit:
        then = "and fitted on the rest alone, since it has no refit method"
    return (
        f"With no validation part, {model.name} is tuned on each user's last tenth of training "
        f"rows, {then}."
    )
