"""A close look at an LLM recommender's pair: the rows that moved most, and verbatim completion."""

from typing import Any

import pandas as pd

from recbench.core import progress
from recbench.core.digests import generator
from recbench.experiment.chosen import Experiment
from recbench.experiment.outcome.transcripts import Transcripts, replies_about
from recbench.leakage.completion import complete_records
from recbench.leakage.injection import Injection
from recbench.leakage.record import Record
from recbench.leakage.templates import checked_records
from recbench.llm.recommender import answers_yes_or_no
from recbench.model import Context, only_lists
from recbench.results.evaluation import Case, UserCase
from recbench.tasks.base import PAIR

_ARMS = ("clean", "dirty")
# Of the seen rows, and again of the unexposed ones.
_MOST_COMPLETED = 500
_TOP = 3

_Top = dict[str, list[dict[str, Any]]]


def row_cases(
    experiment: Experiment,
    context: Context,
    predictions: pd.DataFrame,
    users: list[UserCase],
    injection: Injection,
    transcripts: Transcripts,
) -> tuple[list[Case], pd.DataFrame]:
    """The rows that moved most or, under topn, the first target of each of the `users`.

    Also, for each scored row and arm: 1 if the backbone completes its record, NaN if unasked.
    """
    from scipy.special import expit

    assert context.backbone
    assert injection.backbone
    plugin, scored = experiment.model.plugin, experiment.rows.to_score()
    scores, has_confidences = predictions[list(_ARMS)], answers_yes_or_no(plugin)
    levels = expit(scores) if has_confidences else scores
    moves = (levels["dirty"] - levels["clean"]).abs().dropna()
    moved = moves.nlargest(experiment.settings.cases).index.tolist()
    if users:
        # A model that writes lists is never asked about a row, and has no score for one.
        moved = [] if only_lists(plugin) else [_first_target(each, predictions) for each in users]
    completed = _sample(predictions["exposure"], context.seed)
    records = _records(experiment, injection, sorted({*moved, *completed}))
    checked, shown = ([records[row] for row in rows] for rows in (completed, moved))

    verbatim, written = pd.DataFrame(index=predictions.index), {}
    for arm, backbone in zip(_ARMS, (context.backbone, injection.backbone), strict=True):
        with progress.about("case studies"):
            facts = complete_records(backbone, checked, shown, context)
        verbatim[f"verbatim_{arm}"] = pd.Series(facts["verbatim"], completed, float)
        written[arm] = dict(zip(moved, facts["continuations"], strict=True))

    cases = [
        {
            **predictions.loc[row, [*PAIR, "exposure"]],
            "title": scored.loc[row, "title"],
            "label": int(predictions.loc[row, "label"]),
            "prompt": _prompt(row, predictions, transcripts),
            "record": {"prompt": records[row].prompt.text(), "target": records[row].target},
            "score": scores.loc[row].to_dict(),
            "confidence": levels.loc[row].to_dict() if has_confidences else None,
            "generation": {arm: written[arm][row] for arm in _ARMS},
            "top": _top_listed(users[place]) if users else _top_scored(row, predictions, scored),
        }
        for place, row in enumerate(moved)
    ]
    return list(map(Case.model_validate, cases)), verbatim


def _first_target(user: UserCase, predictions: pd.DataFrame) -> int:
    own = predictions[(predictions["user_id"] == user.user_id) & (predictions["label"] == 1)]
    return int(own.index[own["item_id"] == user.targets[0].item_id][0])


def _prompt(row: int, predictions: pd.DataFrame, transcripts: Transcripts) -> str | None:
    user, item = predictions.loc[row, PAIR]
    replies = replies_about(user, item, transcripts["clean"])
    # A pair that is scored twice may have two histories.
    alike = predictions.index[(predictions[PAIR] == [user, item]).all(axis=1)]
    if len(replies) == len(alike):
        return replies[int(alike.get_loc(row))].prompt
    return replies[0].prompt if len({each.prompt for each in replies}) == 1 else None


def _sample(exposure: pd.Series, seed: int) -> list[int]:
    shuffled = exposure.iloc[generator(seed, "verbatim").permutation(len(exposure))]
    asked = shuffled[shuffled != "hinted"]
    return sorted(asked.groupby(asked).head(_MOST_COMPLETED).index.tolist())


def _records(experiment: Experiment, injection: Injection, chosen: list[int]) -> dict[int, Record]:
    """A seen row's record as it was leaked, and any other row's as it would have been."""
    assert experiment.leak
    rows = experiment.rows
    table = rows.table[rows.is_scored()].iloc[chosen]
    written = checked_records(experiment.leak.template, table, rows)
    pairs = zip(injection.leaked["user_id"], injection.leaked["item_id"], strict=True)
    leaked = dict(zip(pairs, injection.records, strict=False))
    own_pairs = zip(table["user_id"], table["item_id"], strict=True)
    return {
        row: leaked.get(pair, record)
        for row, pair, record in zip(chosen, own_pairs, written, strict=True)
    }


def _top_scored(row: int, predictions: pd.DataFrame, scored: pd.DataFrame) -> _Top:
    """Each arm's best among the scored rows of this row's user."""
    own = predictions[predictions["user_id"] == predictions.loc[row, "user_id"]]
    items = pd.DataFrame({"title": scored["title"][own.index], "seen": own["exposure"] == "seen"})
    return {arm: items.loc[own[arm].nlargest(_TOP).index].to_dict("records") for arm in _ARMS}


def _top_listed(user: UserCase) -> _Top:
    return {
        arm: [{"title": each.title, "seen": each.exposure == "seen"} for each in own[:_TOP] if each]
        for arm, own in user.lists.items()
    }
