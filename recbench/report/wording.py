"""The words and rounded figures that the terminal and the page share."""

from dataclasses import dataclass

from recbench.evaluation.comparison import ENOUGH_USERS, ExposureEffect, Interval, Result
from recbench.report.summary import Summary

UNDEFINED = "n/a"
FEW_USERS_MARK = "*"
EXPOSURE = "exposure"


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
    return f"{settings.model.name} on {settings.dataset.name}{leak}"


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
    if summary.backbone:
        lines["Backbone"] = summary.backbone
    if leak:
        outside = sum(leak.records.values()) - sum(leak.rows.values())
        lines["Leak"] = f"{_parts(leak.rows)} rows"
        if outside > 0:
            lines["Leak"] += f" and {outside:,} out-of-domain records"
        template = f", {leak.template} template" if leak.template else ""
        lines["Channel"] = leak.channel + template
    return lines


def table(summary: Summary) -> list[Line]:
    lines = []
    for effect in summary.comparison.exposure_effects:
        results = [r for r in summary.comparison.results if r.metric == effect.metric]
        # With nothing seen, the other slices would only repeat the first line.
        exposed = summary.comparison.result(effect.metric, "seen").n > 0
        shown = [r for r in results if exposed or r.slice in ("all", "hinted")]
        lines += [_line(result) for result in shown]
        if exposed:
            delta, interval = signed(effect.delta), _interval(effect)
            lines.append(Line(effect.metric.upper(), EXPOSURE, delta=delta, interval=interval))
    return lines


def legend(summary: Summary) -> list[str]:
    """What the table needs explained, and no more."""
    lines = table(summary)
    notes = []
    if any(line.rows == EXPOSURE for line in lines):
        notes.append("Seen rows were leaked; exposure is Δseen − Δunseen.")
    if any(line.rows == "hinted" for line in lines):
        notes.append("Hinted rows stand in a leaked history, and rank against unseen dislikes.")
    if skipped := summary.comparison.result("uauc", "all").users_skipped:
        notes.append(f"UAUC skips users with one class ({skipped:,} of them over all rows).")
    if any(line.interval.endswith(FEW_USERS_MARK) for line in lines):
        notes.append(f"{FEW_USERS_MARK} Rests on under {ENOUGH_USERS} users: may be too narrow.")
    return notes


def verdict(summary: Summary) -> str:
    """One sentence. It claims a change only where the interval excludes zero."""
    overall, seen = (summary.comparison.result("auc", rows) for rows in ("all", "seen"))
    settings = summary.settings
    if overall.clean is None:
        return "AUC is undefined, because all scored rows have the same label."
    if summary.leak is None:
        return (
            f"{settings.model.name} scores AUC {level(overall.clean)}, against "
            f"{level(overall.baseline)} for {settings.baseline}; no leak was injected."
        )
    scope = f"this holds for this trained pair (seed {settings.seed}), and other seeds may differ"
    if overall.delta == 0 and overall.ci == (0, 0):
        return f"The leak changed AUC by exactly zero; {scope}."
    clauses = [_clause(result) for result in (seen, overall) if result.delta is not None]
    return f"The leak {' and '.join(clauses)}; {scope}."


def level(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.3f}"


def signed(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:+.3f}" if value else "0"


def _clause(result: Result) -> str:
    assert result.delta is not None
    where = f"AUC on {result.slice} rows"
    if result.ci is None:
        few = f"no interval, since the rarer class has {_users(result)}"
        return f"moved {where} by {signed(result.delta)} ({few})"
    low, high = result.ci
    interval = f"95% interval {signed(low)} to {signed(high)}"
    if result.interval_users < ENOUGH_USERS:
        interval += f"; the rarer class has {_users(result)}"
    if low <= 0 <= high:
        return f"made no clear difference to {where} ({signed(result.delta)}, {interval})"
    return f"{'raised' if low > 0 else 'lowered'} {where} by {abs(result.delta):.3f} ({interval})"


def _users(result: Result) -> str:
    return f"only {result.interval_users} user{'s' * (result.interval_users != 1)}"


def _line(result: Result) -> Line:
    return Line(
        metric=result.metric.upper(),
        rows=result.slice,
        classes=f"{result.positives}/{result.negatives}",
        users=str(result.users),
        baseline=level(result.baseline),
        clean=level(result.clean),
        dirty=level(result.dirty),
        delta=signed(result.delta),
        relative=UNDEFINED if result.relative is None else f"{result.relative:+.1%}",
        interval=_interval(result),
    )


def _interval(result: Result | ExposureEffect) -> str:
    ci: Interval | None = result.ci
    if ci is None:
        return UNDEFINED
    mark = FEW_USERS_MARK if result.interval_users < ENOUGH_USERS else ""
    return f"{signed(ci[0])} to {signed(ci[1])}{mark}"


def _parts(counts: dict[str, int]) -> str:
    return " / ".join(f"{count:,} {part}" for part, count in counts.items())
