"""What is said about one screen, in a terminal and on its page."""

from collections.abc import Iterable
from functools import partial

from recbench.core.grouping import group_by
from recbench.core.notes import unsaid
from recbench.metrics.results import ENOUGH_USERS
from recbench.reporting import formatting
from recbench.reporting.blocks import (
    Block,
    Figure,
    Groups,
    KeyValues,
    Section,
    Table,
    Text,
    asides,
    closing,
    folded,
)
from recbench.reporting.figures.screen import draw_losses
from recbench.reporting.files import report_files
from recbench.reporting.formatting import between, level, named, percent, with_interval
from recbench.reporting.latex import to_latex
from recbench.reporting.methods.api import methods_section, protocol_blocks
from recbench.reporting.methods.rows import used_data
from recbench.reporting.sharing import shareable
from recbench.results.screen import (
    CHECKS,
    REWRITES,
    SUSPECT,
    Check,
    Estimate,
    ScreenResult,
    SliceScore,
)
from recbench.store.publishing import Files

_OUTCOMES = {
    "detected": "detected",
    "not-detected": "not detected",
    "abstained": "unclear",
    "not-run": "not run",
}
_OF_SHARES = ("likelihood", "coin-labels")
_CHECKS = (
    "Each effect is tested against the limit that needs no leak to explain it. Intervals are at "
    "95%. The p-values are one-sided, and corrected by Holm's method."
)
_SHARES = ", and percentages are of the rows flagged or of the coins agreed with"
_LOSSES = (
    "Other likes of the same user take the place of a history's items. Memory of a test row is "
    "lost by that, and so is skill in reading the history, which the classic models show."
)
_ESTIMATE = (
    "The estimate is of this model's score on rows that had not leaked. It is not the score of a "
    "clean twin: a leak moves the other rows too, and no check can undo that."
)
_SLICES = "Known rows are the non-members. Flagged rows are those whose text is familiar."
_FEWER_TARGETS = (
    " A slice has fewer targets for each user, which alone lowers most of these metrics."
)


def screen_view(result: ScreenResult) -> Section:
    """For a terminal."""
    ending = closing([result.verdict], unsaid(result.notes))
    findings = Section("", _findings(result))
    return Section(_title(result), [_set_up(result), _checks_table(result, ""), findings, *ending])


def screen_report(result: ScreenResult) -> Files:
    """The page, and the folders of tables, figures and CSV files beside it."""
    records = result.model_dump(mode="json", include={"checks", "losses", "results"})
    scope = shareable([f"Data: {used_data(result)}."], result)
    return report_files(screen_page(result), scope, records)


def screen_page(result: ScreenResult) -> Section:
    first, stop, rest = result.verdict.partition(". ")
    checks = _checks_table(result, f"Checks of {result.suspect} for leakage on {result.data}")
    # LaTeX would escape a path beyond recognition.
    latex = to_latex(shareable(checks, result), "leakage-checks") if checks.cells else ""
    # The verdict says as much where exposure was detected.
    is_unexplained = result.status != "detected" and result.estimate and result.estimate.basis
    blocks: list[Block] = [
        *protocol_blocks(result),
        *closing([first + stop.strip(), rest], result.notes),
        Section(
            "The score", [_estimate(result), Text(_ESTIMATE if is_unexplained else "", "aside")]
        ),
        Section("The checks", [checks, *_findings(result)]),
        Section("Rewritten rows", _losses(result)),
        methods_section(result, Text(latex, "code")),
        folded("Scores on each kind of row", *_slices(result)),
        folded("Set-up", _set_up(result)),
    ]
    return shareable(Section(_title(result), blocks), result)


def _title(result: ScreenResult) -> str:
    return f"Screen of {result.suspect} on {result.data}"


def _set_up(result: ScreenResult) -> KeyValues:
    settings, counts = result.settings, result.counts
    return KeyValues(
        {
            "Backbone": settings.backbone.name if result.backbone else settings.endpoint.model,
            "Adapter": result.adapter,
            "Rows": f"{counts.scored:,} {settings.score_on}; {counts.known:,} known non-members",
            "Task": f"{settings.task.name}, with {settings.history.length} items of history",
            "Run": f"seed {settings.seed} on {result.device}",
        }
    )


def _estimate(result: ScreenResult) -> KeyValues:
    assert result.estimate
    metric, detectable = result.estimate.metric, result.detectable

    def shown(own: SliceScore | Estimate) -> str:
        figures = f"{level(own.score, metric)} ({between(own.ci, metric)})"
        return "unknown" if own.score is None else figures

    return KeyValues(
        {
            f"{named(metric)} on all rows": shown(result.overall),
            "Estimate for unexposed rows": shown(result.estimate),
            "Smallest detectable inflation": detectable and level(detectable, metric),
        }
    )


def _checks_table(result: ScreenResult, title: str) -> Table:
    """Only those that ran."""
    metric = result.overall.metric
    ran = [each for each in result.checks if each.status != "not-run"]
    lines = [_check_line(each, metric) for each in ran]
    shares = _SHARES * any(each.name in _OF_SHARES for each in ran)
    caption = f"Differences are in {named(metric)}{shares}. {_CHECKS}" if title else ""
    return Table(title, caption, ["Check", "Outcome", "Effect", "Limit", "p"], {"": lines}, "ll")


def _check_line(check: Check, metric: str) -> list[str]:
    if check.name in _OF_SHARES:
        ci = f" ({', '.join(map(percent, check.ci))})" if check.ci else ""
        figures = [percent(check.effect) + ci, percent(check.limit)]
    else:
        figures = [with_interval(check.effect, check.ci, metric), level(check.limit, metric)]
    p = formatting.p_value(check.p_adjusted).removeprefix("p ").removeprefix("= ")
    return [CHECKS[check.name], _OUTCOMES[check.status], *figures, p]


def _findings(result: ScreenResult) -> list[Text]:
    return [
        Text(
            f"{CHECKS[each.name]}. {each.finding or f'Not run, for lack of {each.lacks}.'}", "item"
        )
        for each in result.checks
    ]


def _losses(result: ScreenResult) -> list[Block]:
    if not result.losses:
        return []
    metric, groups = result.overall.metric, Groups()
    panels = group_by(result.losses, lambda each: f"Replacing {REWRITES[each.rewrite]}")
    names = {each.model: each.model for each in result.losses}
    names[SUSPECT] = f"{result.suspect} ({SUSPECT})"
    for heading, losses in panels.items():
        for each in losses:
            scores = (level(own, metric) for own in (each.score, each.score - each.loss))
            loss = with_interval(each.loss, each.ci, metric)
            groups[heading].append([names[each.model], *scores, loss])
    draw = partial(draw_losses, panels, list(names.values()), named(metric))
    headings = ["Model", "As published", "Rewritten", "Loss"]
    table = Table(f"{named(metric)} on rewritten rows", "With 95% intervals.", headings, groups)
    return [Figure("rewritten-rows", _LOSSES, draw), table]


def _slices(result: ScreenResult) -> Iterable[Block]:
    headings = ["", "Rows", "+/-", "Score", "95% interval", "Less all rows"]
    caption = _SLICES + _FEWER_TARGETS * (result.settings.task.name == "topn")
    hidden = () if result.counts.screened else ("flagged", "unflagged")
    lines = {"": [_slice_line(each) for each in result.results if each.slice not in hidden]}
    yield Table("", caption if result.counts.known else "", headings, lines, "ll")
    if any(each.ci and each.interval_users < ENOUGH_USERS for each in result.results):
        yield from asides([formatting.few_users_note(ENOUGH_USERS)])


def _slice_line(result: SliceScore) -> list[str]:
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
