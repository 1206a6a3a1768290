"""A study's figures across its cells, as metrics of its own MLflow run."""

import re
from collections.abc import Iterator
from typing import Any

from recbench.analysis.analysis import Analysis
from recbench.core.digests import digest
from recbench.reporting.records import against
from recbench.results.audit import Coverage
from recbench.results.logged import with_interval

_LONGEST_PART = 50


def study_metrics(analysis: Analysis) -> dict[str, float | None]:
    return {"/".join(map(_loggable, parts)): value for *parts, value in _figures(analysis)}


def _figures(analysis: Analysis) -> Iterator[tuple[Any, ...]]:
    for effect in (effect for effect in analysis.effects if effect.condition.has_leak):
        about = effect.condition.setting, effect.metric, effect.slice, effect.condition.model
        for measure, value in with_interval("delta", effect.delta.value, effect.delta.ci).items():
            yield measure, *about, value
    for score in analysis.accuracy:
        for measure, value in with_interval("accuracy", score.value, score.ci).items():
            yield measure, score.setting, score.metric, score.condition.model, value
    for audit in analysis.audited:
        yield "parameters", audit.name, audit.parameters
        for each in audit.results:
            rows, tiers = f"{each.probe} {each.match}", audit.tiers(each.probe, each.match)
            shares: dict[str, Coverage] = {rows: each, **{f"{rows} {t.tier}": t for t in tiers}}
            for name, own in shares.items():
                yield "coverage", audit.setting, name, audit.name, own.coverage
                yield "chance", audit.setting, name, audit.name, own.chance
    for trend in analysis.trends:
        for measure, value in {"spearman": trend.rho, "spearman_p": trend.p}.items():
            yield measure, trend.setting, f"{trend.probe} {trend.match}", against(trend), value


def _loggable(part: str) -> str:
    word = "_".join(re.findall(r"[\w.-]*\w", part.replace("@", "_at_")))
    return word if 0 < len(word) <= _LONGEST_PART else f"{word[:_LONGEST_PART]}_{digest(word)[:6]}"
