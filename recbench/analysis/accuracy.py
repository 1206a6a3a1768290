"""The scores of runs that have no leak, each with an interval over users and seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from recbench.analysis.conditions import Condition
from recbench.analysis.effects import LEVEL, drawn, level_of
from recbench.analysis.measures import Metric, usual_metrics
from recbench.core.arrays import Floats
from recbench.metrics.results import Interval
from recbench.metrics.seeds import Estimate, holm, over_seeds

_Z = NormalDist().inv_cdf(1 - LEVEL / 2)


@dataclass(frozen=True)
class Accuracy:
    condition: Condition
    metric: str
    value: float | None
    ci: Interval | None
    baseline: float | None
    """The trivial model's score on the same rows."""
    lead: Estimate
    """Over the baseline, paired by user."""
    p_holm: float | None = None

    @property
    def is_headline(self) -> bool:
        return self.metric == usual_metrics(self.condition)[0].name

    @property
    def is_clear(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL

    @property
    def setting(self) -> str:
        ground, split = self.condition.ground, self.condition.facts["ground"]["split.name"]
        return f"{split} split" if ground in ("", split) else ground

    @property
    def baseline_name(self) -> str:
        return str(self.condition.document["settings"]["baseline"])

    def to_dict(self) -> dict[str, Any]:
        (low, high), (least, most) = self.ci or (None, None), self.lead.ci or (None, None)
        return self.condition.names() | {
            "split": self.condition.facts["ground"]["split.name"],
            "metric": self.metric,
            "seeds": len(self.lead.per_seed),
            "users": self.lead.users,
            "value": self.value,
            "ci_low": low,
            "ci_high": high,
            "baseline": self.baseline,
            "lead": self.lead.value,
            "lead_ci_low": least,
            "lead_ci_high": most,
            "p_holm": self.p_holm,
        }


def measure_accuracy(conditions: Sequence[Condition], further: Sequence[Metric]) -> list[Accuracy]:
    """Leads are tested in the first metric alone, with Holm's correction across the report."""
    found = [each for own in conditions if not own.has_leak for each in _measured(own, further)]
    is_tested = [each.is_headline and each.lead.ci != (0, 0) for each in found]
    adjusted = holm([e.lead.p if on else None for e, on in zip(found, is_tested, strict=True)])
    return [replace(each, p_holm=p) for each, p in zip(found, adjusted, strict=True)]


def headlines_by_setting(accuracy: Sequence[Accuracy]) -> dict[str, list[Accuracy]]:
    settings: dict[str, list[Accuracy]] = {}
    for each in accuracy:
        if each.is_headline and each.value is not None:
            settings.setdefault(each.setting, []).append(each)
    return settings


def score_interval(draws: Floats, users: int, ranks: bool) -> Interval | None:
    """Hits can be so rare that a t-interval reaches below zero, or has no width at all.

    So a ranking metric gets Korn and Graubard's interval: Clopper and Pearson's, for as many coin
    flips as would give the t-interval's width.
    """
    from scipy.stats import beta

    estimate = over_seeds(draws, users)
    if not ranks or estimate.value is None or estimate.ci is None:
        return estimate.ci
    share, error = estimate.value, (estimate.ci[1] - estimate.value) / _Z
    flips = share * (1 - share) / error**2 if error > 1e-12 else users
    hits, misses = share * flips, (1 - share) * flips
    low = beta.ppf(LEVEL / 2, hits, misses + 1) if hits > 0 else 0
    high = beta.isf(LEVEL / 2, hits + 1, misses) if misses > 0 else 1
    return float(low), float(high)


def _measured(condition: Condition, further: Sequence[Metric]) -> Iterator[Accuracy]:
    tables, weights = drawn(condition.runs)
    rows = [table[table["label"] == 1] if condition.ranks else table for table in tables]
    for metric in dict.fromkeys(
        [*_metrics(condition), *(m for m in further if m.suits(condition))]
    ):
        own, trivial = (
            np.array([metric.draws(each, arm, weights) for each in rows])
            for arm in ("clean", "baseline")
        )
        users = round(float(np.mean([metric.users(each) for each in rows])))
        ci, lead = score_interval(own, users, condition.ranks), over_seeds(own - trivial, users)
        yield Accuracy(condition, metric.name, level_of(own), ci, level_of(trivial), lead)


def _metrics(condition: Condition) -> list[Metric]:
    if not condition.ranks:
        return usual_metrics(condition)
    lengths = condition.facts["ground"]["task.k"]
    # At a length of one, nDCG is the hit rate.
    names = (f"{m}@{k}" for k in lengths for m in ("hr", "ndcg") if m == "hr" or k > 1)
    return [*map(Metric, names), *usual_metrics(condition)]
