"""Two arms side by side: the words and the table of `recbench compare`."""

from pathlib import PurePath

from recbench.metrics.results import ENOUGH_USERS
from recbench.reporting.blocks import Block, KeyValues, Section, asides, closing
from recbench.reporting.formatting import level, named, signed, signed_between
from recbench.reporting.views.scores import MAIN, explain, lines_of, score_table
from recbench.results.interop import ComparedSide, CompareResult
from recbench.tasks.choice import TASKS


def compare_view(result: CompareResult) -> Section:
    # Slices give each metric four lines, so only the longest list is shown then.
    length = result.metric.partition("@")[2] if result.exposure_effects else None
    names = {each.metric: each.metric.partition("@") for each in result.results}
    usual = [name for name, (kind, _, k) in names.items() if kind in MAIN and length in (None, k)]
    lines = lines_of(result.comparison, usual + [each.metric for each in result.added_metrics])
    counts = "targets" if TASKS[result.task].ranks else "+/-"
    arms = {"clean": (_name(result.a), "A"), "dirty": (_name(result.b), "B")}
    blocks: tuple[Block, ...] = (
        KeyValues({"A": _described(result.a), "B": _described(result.b)}),
        score_table(lines, counts, arms, "B−A"),
        *asides(explain(lines, result.added_metrics)),
    )
    return Section("", [*blocks, *closing([result.verdict], dict.fromkeys(result.notes))])


def verdict(compared: CompareResult) -> str:
    """It claims a difference only where the interval excludes zero."""
    metric = compared.metric
    result = compared.comparison.result(metric, "all")
    if result.delta is None:
        return f"{named(metric)} is undefined on these rows."
    levels = f"B scores {named(metric)} {level(result.dirty, metric)}"
    levels += f" and A {level(result.clean, metric)}"
    change = signed(result.delta, metric)
    if result.ci is None:
        return f"{levels} ({change}); there are too few users for an interval."
    low, high = result.ci
    finding = "B is higher" if low > 0 else "B is lower" if high < 0 else "no clear difference"
    interval = f"95% interval {signed_between(result.ci, metric)}"
    if result.interval_users < ENOUGH_USERS:
        interval += f", on only {result.interval_users} users"
    scope = "This holds for these two trained models; other seeds may differ."
    return f"{levels}: {finding} ({change}, {interval}). {scope}"


def _name(side: ComparedSide) -> str:
    return side.model or PurePath(side.source).name


def _described(side: ComparedSide) -> str:
    leak = side.leak and f"leak {side.leak} through {side.channel}"
    seed = None if side.seed is None else f"seed {side.seed}"
    facts = ", ".join(filter(None, [side.model, side.arm, leak, seed]))
    return f"{facts} ({side.source})" if facts else side.source
