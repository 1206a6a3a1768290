"""How sure an LLM recommender is, and how much its backbone can recite."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from recbench.analysis.conditions import ARMS, Condition
from recbench.analysis.effects import Effect
from recbench.analysis.measures import Sample
from recbench.core.arrays import Floats
from recbench.core.registry import Registry
from recbench.llm.recommender import LLMRecommender, answers_yes_or_no
from recbench.metrics.bootstrap import Bootstrap, in_blocks
from recbench.metrics.seeds import over_seeds
from recbench.model import Model
from recbench.results.evaluation import Case
from recbench.store.reading import StoredRun

BINS = 10


class Calibration:
    """For each arm: its expected calibration `error`, averaged over seeds; its `sureness`, the mean
    confidence in the answer that it prefers; and its `curves`, the bins of all seeds together.
    """

    def __init__(self, condition: Condition) -> None:
        from scipy.special import expit

        self.condition, self.error, self.sureness, self.curves = condition, {}, {}, {}
        for arm in ARMS:
            seeds = [
                pd.DataFrame({"confidence": expit(run.table[arm]), "liked": run.table["label"]})
                for run in condition.runs
            ]
            pooled = pd.concat(seeds, ignore_index=True)
            self.error[arm] = float(np.mean([_expected_error(_binned(own)) for own in seeds]))
            self.sureness[arm] = float(0.5 + (pooled["confidence"] - 0.5).abs().mean())
            self.curves[arm] = _binned(pooled)


def scores_in_its_own_way(run: StoredRun, registry: Registry) -> bool:
    """Then its score, such as a title's likelihood, need not be the log-odds of a Yes."""
    # Of a plugin that is gone, or of a class that was given to `evaluate`, only cases can tell.
    plugin = registry.of_kind("model").get(run.result.model, LLMRecommender if run.cases else Model)
    return not answers_yes_or_no(plugin) or any(not case.confidence for case in run.cases)


def cases_of(run: StoredRun, registry: Registry) -> list[Case]:
    """Release 0.1.0 gave every model a prompt and a confidence, whether it had them or not."""
    if run.result.lists:
        return []
    if all(case.score for case in run.cases):
        return run.cases
    if answers_yes_or_no(registry.of_kind("model").get(run.result.model, Model)):
        return run.cases
    return [case.model_copy(update={"prompt": None, "confidence": None}) for case in run.cases]


def verbatim_rates(conditions: Sequence[Condition]) -> Iterator[Effect]:
    """The share of records that a backbone completes exactly. Models that share it count once."""
    measured = [c for c in conditions if all("verbatim_clean" in run.table for run in c.runs)]
    fullest = {c.without_model: c for c in sorted(measured, key=lambda each: len(each.runs))}
    for condition in (each for each in measured if each in fullest.values()):
        yield from _verbatim(condition)


def _verbatim(condition: Condition) -> Iterator[Effect]:
    sample, ready = Sample(condition.runs), condition.result.ready_backbone
    tables = [table[table["verbatim_clean"].notna()] for table in sample.tables]
    is_unknown = ready and ready.leak is None
    kinds = {"any": "unexposed"} if is_unknown else {"leaked": "seen", "unleaked": "unexposed"}
    for name, exposure in kinds.items():
        rows = [table[table["exposure"] == exposure] for table in tables]
        if size := float(np.mean([len(own) for own in rows])):
            arms = {a: np.array([_rates(own, a, sample.weights) for own in rows]) for a in ARMS}
            users = round(np.mean([own["user"].nunique() for own in rows]))
            delta = over_seeds(arms["dirty"] - arms["clean"], users)
            yield Effect(condition, "verbatim", name, "verbatim", size, delta, arms)


def _rates(rows: pd.DataFrame, arm: str, weights: Bootstrap) -> Floats:
    counted = (rows[f"verbatim_{arm}"], None)
    by_user = (np.bincount(rows["user"], each, weights.shape[1]) for each in counted)
    hits, records = (in_blocks(partial(np.dot, b=each), weights) for each in by_user)
    return np.asarray(hits / np.where(records > 0, records, np.nan))


def _binned(rows: pd.DataFrame) -> pd.DataFrame:
    bins = rows.groupby(np.minimum(rows["confidence"] * BINS, BINS - 1).astype(int).to_numpy())
    return bins.mean().assign(rows=bins.size())


def _expected_error(bins: pd.DataFrame) -> float:
    return float(np.average((bins["confidence"] - bins["liked"]).abs(), weights=bins["rows"]))
