"""The words and rounded figures that the terminal and the page share."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from recbench.metrics.results import ENOUGH_USERS, WOULD_BE_SEEN, ExposureEffect, Interval, Result
from recbench.reporting.views.lists import explain_lists, list_lines
from recbench.reporting.views.summary import Summary

UNDEFINED = "n/a"
FEW_USERS_MARK = "*"
EXPOSURE = "exposure"
_OF_LISTS = ("coverage", "popularity")


@dataclass(frozen=True)
class Line:
    """One line of the results table."""

    metric: str
    rows: str
    classes: str = ""
    users: str = ""
    baseline: str = ""
    clean: str = ""
    dirty: str = ""
    delta: str = ""
    relative: str = ""
    interval: str = ""


def title(summary: Summary) -> str:
    settings = summary.settings
    leak = f", leak {settings.leak.name}" if summary.leak else ""
    task = ", sampled top-N" if settings.task.candidates else ", top-N" if summary.ranks else ""
    data = settings.dataset.name
    if data == "file":
        data = Path(settings.dataset.options["path"] or "a DataFrame").name
    return f"{settings.model.name} on {data}{task}{leak}"


def set_up(summary: Summary) -> dict[str, str]:
    settings, leak = summary.settings, summary.leak
    sliced = f"a slice of {settings.sample.users:,} users, " if settings.sample else ""
    scored = summary.warmth[settings.score_on]
    warmth = f"{scored['warm']:,} {settings.score_on} rows are warm, {scored['cold']:,} cold"
    lines = {
        "Rows": f"{sliced}{_parts(summary.rows)}; {settings.history.mode} histories",
        "Split": f"{settings.split.name}; {warmth}",
        "Run": f"seed {settings.seed} on {summary.device}",
    }
    if rivals := settings.task.candidates:
        lines["Candidates"] = f"each user's targets and up to {rivals:,} sampled items"
    if settings.endpoint.url:
        lines["Endpoint"] = f"{summary.backbone} at {settings.endpoint.url}"
        lines["Version"] = summary.revision or "not reported"
    elif summary.backbone:
        lines["Backbone"] = summary.backbone
    if leak:
        outside = sum(leak.records.values()) - sum(leak.rows.values())
        lines["Leak"] = f"{_parts(leak.rows)} rows"
        if outside > 0:
            lines["Leak"] += f" and {outside:,} out-of-domain records"
        template = f", {leak.template} template" if leak.template else ""
        lines["Channel"] = leak.channel + template
    return lines | list_lines(summary)


def table(summary: Summary) -> list[Line]:
    lines = []
    for effect in summary.comparison.exposure_effects:
        if effect.metric not in _shown_metrics(summary):
            continue
        results = [r for r in summary.comparison.results if r.metric == effect.metric]
        # With nothing seen, the other slices would only repeat the first line.
        exposed = summary.comparison.result(effect.metric, "seen").n > 0
        shown = [r for r in results if exposed or r.slice not in ("seen", "unseen")]
        lines += [result_line(result) for result in shown]
        if exposed:
            lines.append(effect_line(effect))
    if summary.ranks:
        of_lists = (f"{metric}@{summary.settings.task.k[-1]}" for metric in _OF_LISTS)
        lines += [result_line(summary.comparison.result(metric, "all")) for metric in of_lists]
    return lines


def legend(summary: Summary) -> list[str]:
    """What the table needs explained, and no more."""
    notes = explain_marks(table(summary))
    if summary.ranks:
        notes.append("Coverage is the share of all items that stand in some user's list.")
        notes.append("Popularity is the mean share of users who have a listed item in training.")
        notes += explain_lists(summary)
        notes.append("Recall and MRR, and all lengths, are in the JSON and in MLflow.")
        if skipped := summary.comparison.results[0].users_skipped:
            notes.append(f"Users with no target are left out ({skipped:,} of them).")
    elif skipped := summary.comparison.result("uauc", "all").users_skipped:
        notes.append(f"UAUC skips users with one class ({skipped:,} of them over all rows).")
    return notes


def explain_marks(lines: list[Line]) -> list[str]:
    notes = []
    if any(line.rows == EXPOSURE for line in lines):
        notes.append("Seen rows were leaked; exposure is Δseen − Δunseen.")
    if any(line.rows == "hinted" for line in lines):
        notes.append("Hinted rows stand in a leaked history, and rank against unseen dislikes.")
    if any(line.rows == WOULD_BE_SEEN for line in lines):
        notes.append("Would-be-seen rows are those that in-domain leaks with this seed.")
    if any(line.interval.endswith(FEW_USERS_MARK) for line in lines):
        notes.append(f"{FEW_USERS_MARK} Rests on under {ENOUGH_USERS} users: may be too narrow.")
    return notes


def verdict(summary: Summary) -> str:
    """One sentence. It claims a change only where the interval excludes zero."""
    settings = summary.settings
    metric = f"ndcg@{settings.task.k[-1]}" if summary.ranks else "auc"
    overall, seen = (summary.comparison.result(metric, rows) for rows in ("all", "seen"))
    if overall.clean is None:
        return "AUC is undefined, because all scored rows have the same label."
    if summary.leak is None:
        score = f"{settings.model.name} scores {named(metric)} {level(overall.clean, metric)}"
        if settings.baseline != settings.model.name:
            score += f", against {level(overall.baseline, metric)} for {settings.baseline}"
        return f"{score}; no leak was injected."
    scope = f"this holds for this trained pair (seed {settings.seed}), and other seeds may differ"
    cause = "Another seed" if summary.leak.reseeds else "The leak"
    if overall.delta == 0 and overall.ci == (0, 0):
        return f"{cause} changed {named(metric)} by exactly zero; {scope}."
    clauses = [_clause(result) for result in (seen, overall) if result.delta is not None]
    return f"{cause} {' and '.join(clauses)}; {scope}."


def mitigation_table(summary: Summary) -> list[list[str]]:
    """Its headings, then a line for each mitigation; in AUC on all rows. Empty without any."""
    lines = []
    for result in (each for each in summary.mitigations if each.metric == "auc"):
        effects = (
            with_interval(result.effects[name], result.ci[name], "auc")
            for name in ("cost", "removed")
        )
        share = UNDEFINED if result.share is None else f"{result.share:.0%}"
        lines.append([result.mitigation, f"{result.rows_kept:,}", *effects, share])
    headings = ["mitigation", "rows kept", "clean AUC lost", "inflation removed", "share"]
    return [headings, *lines] if lines else []


def with_interval(value: float | None, ci: Interval | None, metric: str) -> str:
    if ci is None or ci == (0, 0):
        return signed(value, metric)
    return f"{signed(value, metric)} ({signed(ci[0], metric)}, {signed(ci[1], metric)})"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def named(metric: str) -> str:
    is_an_initialism = metric.partition("@")[0] in ("auc", "uauc", "hr", "ndcg", "mrr")
    return metric.upper().replace("NDCG", "nDCG") if is_an_initialism else metric


def level(value: float | None, metric: str) -> str:
    """Ranking metrics are small, and papers give them a fourth decimal."""
    return UNDEFINED if value is None else f"{value:.{4 if '@' in metric else 3}f}"


def signed(value: float | None, metric: str) -> str:
    if value == 0:
        return "0"
    return ("+" if value is not None and value > 0 else "") + level(value, metric)


def _shown_metrics(summary: Summary) -> list[str]:
    if not summary.ranks:
        return ["auc", "uauc"]
    # A leak gives each metric four lines, so only the longest list is shown then.
    lengths = summary.settings.task.k[-1 if summary.leak else 0 :]
    return [f"{metric}@{k}" for metric in ("hr", "ndcg") for k in lengths]


def _clause(result: Result) -> str:
    assert result.delta is not None
    metric, change = result.metric, signed(result.delta, result.metric)
    where = f"{named(metric)} on {result.slice} rows"
    if result.ci is None:
        return f"moved {where} by {change} (no interval, since {_few_users(result)})"
    low, high = result.ci
    interval = f"95% interval {signed(low, metric)} to {signed(high, metric)}"
    if result.interval_users < ENOUGH_USERS:
        interval += f"; {_few_users(result)}"
    if low <= 0 <= high:
        return f"made no clear difference to {where} ({change}, {interval})"
    return f"{'raised' if low > 0 else 'lowered'} {where} by {change[1:]} ({interval})"


def _few_users(result: Result) -> str:
    holder = "the rarer class has" if result.metric == "auc" else "they have"
    return f"{holder} only {counted(result.interval_users, 'user')}"


def result_line(result: Result) -> Line:
    classes = str(result.n) if "@" in result.metric else f"{result.positives}/{result.negatives}"
    return Line(
        metric=named(result.metric),
        rows=result.slice,
        classes="" if result.metric.startswith(_OF_LISTS) else classes,
        users=str(result.users),
        baseline=level(result.baseline, result.metric),
        clean=level(result.clean, result.metric),
        dirty=level(result.dirty, result.metric),
        delta=signed(result.delta, result.metric),
        relative=UNDEFINED if result.relative is None else f"{result.relative:+.1%}",
        interval=_interval(result),
    )


def effect_line(effect: ExposureEffect) -> Line:
    delta = signed(effect.delta, effect.metric)
    return Line(named(effect.metric), EXPOSURE, delta=delta, interval=_interval(effect))


def _interval(result: Result | ExposureEffect) -> str:
    ci: Interval | None = result.ci
    if ci is None:
        return UNDEFINED
    mark = FEW_USERS_MARK if result.interval_users < ENOUGH_USERS else ""
    return f"{signed(ci[0], result.metric)} to {signed(ci[1], result.metric)}{mark}"


def _parts(counts: dict[str, int]) -> str:
    return " / ".join(f"{count:,} {part}" for part, count in counts.items())
