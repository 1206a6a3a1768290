"""The figure that a run is about, under names that all kinds of run share in MLflow."""

from recbench.results.audit import AuditResult, one
from recbench.results.evaluation import EvalResult
from recbench.results.logged import RunData
from recbench.results.screen import ScreenResult

# MLflow sorts capitals first, so its pages show these before all other metrics.
SCORE, DELTA = "Score", "Score delta"
METRIC = "metric"
"""The tag that says what they measure."""


def headline_data(result: EvalResult | AuditResult | ScreenResult, arm: str) -> RunData:
    """Rounded, since MLflow's table cuts a long number short, and its exponent with it."""
    metric, *figures = _headline(result, arm)
    rounded = (None if value is None else round(value, 4) + 0.0 for value in figures)
    return RunData(metrics=dict(zip((SCORE, DELTA), rounded, strict=True)), tags={METRIC: metric})


def _headline(
    result: EvalResult | AuditResult | ScreenResult, arm: str
) -> tuple[str, float | None, float | None]:
    if isinstance(result, ScreenResult):
        return result.overall.metric, result.overall.score, None
    if isinstance(result, EvalResult):
        overall = one(result.results, metric=result.headline, slice="all")
        assert overall
        return overall.metric, getattr(overall, arm), overall.delta
    if not (judged := [each for each in result.results if each.n]):
        return "coverage", None, None
    best = max(judged, key=lambda each: (each.flagged, each.match == "exact", each.excess))
    return f"coverage/{best.probe}_{best.strategy}_{best.match}", best.coverage, best.excess
