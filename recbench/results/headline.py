"""The figure that a run is about, under names that all kinds of run share in MLflow."""

from recbench.results.audit import AuditResult, one
from recbench.results.evaluation import EvalResult
from recbench.results.logged import RunData
from recbench.results.screen import ScreenResult

SCORE, DELTA, METRIC = "Score", "Score delta", "metric"
"""The columns of a table of runs: two metrics, and the tag that says what they measure."""

Measured = EvalResult | AuditResult | ScreenResult


def headline_data(result: Measured, arm: str) -> RunData:
    """Copies of figures that the run also has under other names."""
    metric, score, delta, *details = _headline(result, arm)
    # MLflow sorts capitals first, and its charts with a prefix before those without.
    figures = {f"Headline/{metric}": score, f"Headline/{metric}_delta": delta}
    figures |= {SCORE: _rounded(score), DELTA: _rounded(delta)}
    return RunData(metrics=figures, tags={METRIC: " ".join([metric, *details])})


def _headline(
    result: Measured, arm: str
) -> tuple[str, float | None, float | None, *tuple[str, ...]]:
    if isinstance(result, ScreenResult):
        return result.overall.metric, result.overall.score, None
    if isinstance(result, EvalResult):
        overall = one(result.results, metric=result.headline, slice="all")
        assert overall
        return overall.metric, getattr(overall, arm), overall.delta
    if not (judged := [each for each in result.results if each.n]):
        return "coverage", None, None
    best = max(judged, key=lambda each: (each.flagged, each.match == "exact", each.excess))
    return "coverage", best.coverage, best.excess, best.probe, best.strategy, best.match


def _rounded(value: float | None) -> float | None:
    """The table would cut a long number short, and its exponent with it."""
    return None if value is None else round(value, 4) + 0.0
