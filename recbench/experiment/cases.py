"""A close look at an LLM recommender's pair: the rows that moved most, and verbatim completion."""

from typing import Any

import numpy as np
import pandas as pd

from recbench.core.digests import generator
from recbench.experiment.chosen import Experiment
from recbench.leakage.completion import complete_records
from recbench.leakage.injection import Injection
from recbench.leakage.record import Record
from recbench.leakage.templates import checked_records
from recbench.llm.prompts import like_prompts, template_in
from recbench.llm.recommender import inherits
from recbench.llm.rows import with_dislikes
from recbench.model import Context, only_lists
from recbench.results.evaluation import CaseStudies
from recbench.tasks.topn import TopN

_ARMS = ("clean", "dirty")
_PAIR = ["user_id", "item_id"]
# Of the seen rows, and again of the unexposed ones.
_MOST_COMPLETED = 500
_TOP = 3


def study_cases(
    experiment: Experiment,
    context: Context,
    predictions: pd.DataFrame,
    lists: pd.DataFrame | None,
    injection: Injection,
) -> tuple[CaseStudies, pd.DataFrame]:
    """Also, for each scored row and arm: 1 if the backbone completes its record, NaN if unasked."""
    from scipy.special import expit

    assert context.backbone
    assert injection.backbone
    plugin, scored = experiment.model.plugin, experiment.rows.to_score()
    scores, has_confidences = predictions[list(_ARMS)], inherits(plugin, "score")
    levels = expit(scores) if has_confidences else scores
    moves = (levels["dirty"] - levels["clean"]).abs().dropna()
    # A model that writes lists is never asked about a row, and has no score for one.
    count = 0 if only_lists(plugin) else experiment.settings.cases
    moved = moves.nlargest(count).index.tolist()
    completed = _sample(predictions["exposure"], context.seed)
    records = _records(experiment, injection, sorted({*moved, *completed}))
    checked, shown = ([records[row] for row in rows] for rows in (completed, moved))

    verbatim, written = pd.DataFrame(index=predictions.index), {}
    for arm, backbone in zip(_ARMS, (context.backbone, injection.backbone), strict=True):
        facts = complete_records(backbone, checked, shown, context)
        verbatim[f"verbatim_{arm}"] = pd.Series(facts["verbatim"], completed, float)
        written[arm] = dict(zip(moved, facts["continuations"], strict=True))

    cases = [
        {
            **predictions.loc[row, [*_PAIR, "exposure"]],
            "title": scored.loc[row, "title"],
            "label": int(predictions.loc[row, "label"]),
            "prompt": prompt,
            "record": {"prompt": records[row].prompt.text(), "target": records[row].target},
            "score": scores.loc[row].to_dict(),
            "confidence": levels.loc[row].to_dict() if has_confidences else None,
            "generation": {arm: written[arm][row] for arm in _ARMS},
            "top": _top(predictions.loc[row, "user_id"], predictions, lists, experiment),
        }
        for row, prompt in zip(moved, _prompts(experiment, scored.loc[moved]), strict=True)
    ]
    return CaseStudies.model_validate({"cases": cases}), verbatim


def _prompts(experiment: Experiment, rows: pd.DataFrame) -> list[str | None]:
    """Without slots or the model's own wording, which only the fitted model has."""
    plugin, options = experiment.model
    if rows.empty or not inherits(plugin, "score", "build_prompts"):
        return [None] * len(rows)
    if isinstance(task := experiment.task, TopN):
        # All of a user's candidates are asked about with one history.
        rows = rows[[*_PAIR, "title"]].merge(task.users, on="user_id", how="left")
    past = experiment.rows.past_of(experiment.rows.scored_part)
    shown = with_dislikes(rows, past, experiment.rows.history.length)
    return [each.text() for each in like_prompts(shown, None, template_in(options))]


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


def _top(
    user: str, predictions: pd.DataFrame, lists: pd.DataFrame | None, experiment: Experiment
) -> dict[str, list[dict[str, Any]]]:
    """Each arm's best items for a user: of their ranked list, or else of their scored rows."""
    own = predictions[predictions["user_id"] == user]
    seen = set(own.loc[own["exposure"] == "seen", "item_id"])
    titles = experiment.rows.table.drop_duplicates("item_id").set_index("item_id")["title"]
    best = {
        arm: own["item_id"].iloc[np.argsort(-own[arm], kind="stable")]
        if lists is None
        else lists.loc[lists["user_id"] == user, arm]
        for arm in _ARMS
    }
    return {
        arm: [{"title": titles[item], "seen": item in seen} for item in items.head(_TOP)]
        for arm, items in best.items()
    }
