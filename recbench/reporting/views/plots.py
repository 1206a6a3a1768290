"""The figures that Python draws of results whose pages have none."""

from functools import partial

from recbench.reporting.blocks import Figure
from recbench.reporting.figures.estimates import draw_estimates
from recbench.reporting.formatting import named
from recbench.reporting.views.scores import lines_of, slice_of
from recbench.results.interop import CompareResult
from recbench.results.screen import ScreenResult


def difference_figure(result: CompareResult) -> Figure:
    lines = lines_of(result.comparison, [result.metric])
    estimates = {slice_of(line): (line.delta, line.ci) for line in lines}
    label = f"{named(result.metric)} of B − A"
    return Figure("difference", "", partial(draw_estimates, estimates, label, 0))


def screened_scores(result: ScreenResult) -> Figure:
    metric, estimate = result.overall.metric, result.estimate
    # A slice that holds no row, or every row, says nothing.
    own = (each for each in result.results if each.metric == metric and each.n)
    own = (each for each in own if each.slice == "all" or each.n < result.overall.n)
    scores = {f"{each.slice} rows": (each.score, each.ci) for each in own}
    if estimate and estimate.score is not None:
        scores["unexposed rows, estimated"] = estimate.score, estimate.ci
    chance = 0.5 if metric == "auc" else 0
    return Figure("scores", "", partial(draw_estimates, scores, named(metric), chance))
