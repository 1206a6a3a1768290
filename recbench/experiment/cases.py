"""A close look at an LLM recommender's pair: the rows that moved most, and verbatim completion."""

from typing import Any

import numpy as np
import pandas as pd

from recbench.backbones.prompt import Prompt
from recbench.core.digests import generator
from recbench.experiment.chosen import Experiment
from recbench.leakage.completion import complete_records
from recbench.leakage.injection import Injection
from recbench.leakage.record import Record
from recbench.leakage.templates import checked_records
from recbench.llm.prompts import like_prompts, template_in
from recbench.llm.recommender import LLMRecommender
from recbench.llm.rows import with_dislikes
from recbench.model import Context, only_lists
from recbench.results.evaluation import CaseStudies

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
    scored, confidences = experiment.rows.to_score(), expit(predictions[list(_ARMS)])
    moves = (confidences["dirty"] - confidences["clean"]).abs().dropna()
    # A model that writes lists is never asked about a row, and has no confidence in one.
    count = 0 if only_lists(experiment.model.plugin) else experiment.settings.cases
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
            "prompt": prompt.text(),
            "record": {"prompt": records[row].prompt.text(), "target": records[row].target},
            "confidence": confidences.loc[row].to_dict(),
            "generation": {arm: written[arm][row] for arm in _ARMS},
            "top": _top(predictions.loc[row, "user_id"], predictions, lists, experiment),
        }
        for row, prompt in zip(moved, _prompts(experiment, scored.loc[moved]), strict=True)
    ]
    return CaseStudies.model_validate({"cases": cases}), verbatim


def _prompts(experiment: Experiment, rows: pd.DataFrame) -> list[Prompt]:
    """Without slots, which only the fitted model can fill."""
    plugin, options = experiment.model
    template = template_in(options) if issubclass(plugin, LLMRecommender) else None
    past = experiment.rows.past_of(experiment.rows.scored_part)
    return like_prompts(with_dislikes(rows, past, experiment.rows.history.length), None, template)


def _sample(exposure: pd.Series, seed: int) -> list[int]:
    shuffled = exposure.iloc[generator(seed, "verbatim").permutation(len(exposure))]
    asked = shuffled[shuffled != "hinted"]
    return sorted(asked.groupby(asked).head(_MOST_COMPLETED).index.tolist())


def _records(experiment: Experiment, injection: Injection, chosen: list[int]) -> dict[int, Record]:
    """A seen row's record as it was leaked, and any other row's as it would have been."""
    assert experiment.leak
    rows = experiment.rows
    table = rows.table[rows.table["part"] == rows.scored_part].iloc[chosen]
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
