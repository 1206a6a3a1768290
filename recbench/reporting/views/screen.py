"""What is said about one screen."""

from recbench.metrics.results import ENOUGH_USERS
from recbench.reporting import formatting
from recbench.reporting.blocks import KeyValues, Section, Table, asides, closing
from recbench.reporting.formatting import between, few_users_note, level, named, with_interval
from recbench.results.screen import ScreenResult, SliceScore

_HEADINGS = ["", "rows", "+/-", "score", "95% interval", "less all rows"]


def screen_view(result: ScreenResult) -> Section:
    settings, asked, counts = result.settings, result.screen, result.counts
    rate = f"at most {100 * asked.false_positives:g}% false positives"
    set_up = {
        "Backbone": settings.backbone.name,
        "Rows": f"{counts.scored:,} {settings.score_on}; {counts.known:,} known non-members",
        "Detector": f"{asked.detector} on the {asked.template} template, {rate}",
    }
    legend = []
    if result.status != "abstained":
        legend.append("Known non-members set the threshold, and are never flagged.")
    if any(each.ci and each.interval_users < ENOUGH_USERS for each in result.results):
        legend.append(few_users_note(ENOUGH_USERS))
    table = Table("", "", _HEADINGS, {"": list(map(_line, result.results))}, "ll")
    ending = closing([result.verdict], result.notes)
    title = f"Screen of {result.model} on {result.dataset}"
    return Section(title, [KeyValues(set_up), table, *asides(legend), *ending])


def _line(result: SliceScore) -> list[str]:
    metric, is_all = result.metric, result.slice == "all"
    mark = formatting.FEW_USERS_MARK * (result.interval_users < ENOUGH_USERS)
    return [
        named(metric) if is_all else "",
        result.slice,
        f"{result.positives}/{result.negatives}",
        level(result.score, metric),
        between(result.ci, metric) + mark if result.ci else formatting.UNDEFINED,
        "" if is_all else with_interval(result.delta, result.delta_ci, metric),
    ]
