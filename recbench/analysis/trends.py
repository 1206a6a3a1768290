"""Whether backbones with more coverage are also larger, or recommend better."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from recbench.analysis.accuracy import Accuracy
from recbench.analysis.audited import Audited
from recbench.analysis.effects import LEVEL
from recbench.core.digests import digest
from recbench.metrics.results import Interval
from recbench.metrics.seeds import holm
from recbench.reporting.shares import MATCHES, Record
from recbench.reporting.wording import named

SIZE = "size"
FEWEST_BACKBONES = 3
# All orders are counted for up to eight backbones.
_ORDERS = 50_000

Measures = dict[Audited, tuple[float, Interval | None]]


@dataclass(frozen=True)
class Point:
    backbone: str
    result: Record
    value: float
    """The backbone's size or accuracy."""
    ci: Interval | None


@dataclass(frozen=True)
class Trend:
    setting: str
    against: str
    """`SIZE`, or a metric with the model and split that it is of."""
    probe: str
    match: str
    points: list[Point]
    rho: float | None
    """Spearman's. Undefined for too few backbones, and where either side does not vary."""
    p: float | None
    p_holm: float | None = None

    @property
    def is_clear(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL

    def to_dict(self) -> dict[str, Any]:
        keys = "setting", "against", "probe", "match", "rho", "p", "p_holm"
        return {key: getattr(self, key) for key in keys} | {"backbones": len(self.points)}


def find_trends(audits: Mapping[str, list[Audited]], accuracy: Sequence[Accuracy]) -> list[Trend]:
    """Holm's correction runs across all of them."""
    found = [trend for own in audits.values() for trend in _trends(_distinct(own), accuracy)]
    adjusted = holm([trend.p for trend in found])
    return [replace(trend, p_holm=p) for trend, p in zip(found, adjusted, strict=True)]


def _distinct(audits: list[Audited]) -> list[Audited]:
    """A backbone that was audited twice, as with and without a reference model, is one point."""
    keys = ("backbone", "endpoint", "model_versions")
    return list({digest([audit.document[key] for key in keys]): audit for audit in audits}.values())


def _trends(audits: list[Audited], accuracy: Sequence[Accuracy]) -> Iterator[Trend]:
    sizes: Measures = {audit: (audit.parameters, None) for audit in audits if audit.parameters}
    probes = dict.fromkeys(probe for audit in audits for probe in audit.probes)
    for against, measures in ({SIZE: sizes} | _accuracies(audits, accuracy)).items():
        for probe, match in product(probes, MATCHES):
            results = {audit: audit.result(probe, match) for audit in measures}
            points = [
                Point(audit.name, result, *measures[audit])
                for audit, result in results.items()
                if result and result["coverage"] is not None
            ]
            if len(points) > 1:
                yield Trend(audits[0].setting, against, probe, match, points, *_spearman(points))


def _accuracies(audits: list[Audited], accuracy: Sequence[Accuracy]) -> dict[str, Measures]:
    found: dict[str, Measures] = {}
    for audit, score in product(audits, accuracy):
        if score.is_headline and score.value is not None and _is_of(audit, score):
            model = score.condition.model.partition(" on ")[0]
            against = f"{named(score.metric)} of {model}, {score.setting}"
            found.setdefault(against, {})[audit] = score.value, score.ci
    return found


def _is_of(audit: Audited, score: Accuracy) -> bool:
    """The same weights, or the same model of the same server, on the same data."""
    run, own = score.condition.document, audit.document
    if any(own[key] != run[key] for key in ("backbone", "fingerprint")):
        return False
    if served := run.get("endpoint"):
        return bool(served["url"] == own["endpoint"])
    return run["backbone_revision"] in own["model_versions"]


def _spearman(points: list[Point]) -> tuple[float | None, float | None]:
    """The usual p-value is an approximation for many points, so orders are counted instead."""
    from scipy import stats

    sides = [[point.result["coverage"] for point in points], [point.value for point in points]]
    if len(points) < FEWEST_BACKBONES or any(len(set(side)) == 1 for side in sides):
        return None, None
    orders = stats.PermutationMethod(_ORDERS, rng=np.random.default_rng(0))
    found = stats.pearsonr(*map(stats.rankdata, sides), method=orders)
    return float(found.statistic), float(found.pvalue)
