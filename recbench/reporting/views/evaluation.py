"""What is said about one evaluation, in a terminal and on its page."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from recbench.core.options import flatten
from recbench.metrics.results import ENOUGH_USERS, Result
from recbench.model import USE_THE_ARMS_WEIGHTS
from recbench.reporting.blocks import (
    Figure,
    KeyValues,
    Section,
    Table,
    Text,
    asides,
    folded,
    page_only,
    terminal_only,
)
from recbench.reporting.formatting import (
    UNDEFINED,
    counted,
    level,
    named,
    signed,
    signed_between,
    with_interval,
)
from recbench.reporting.views.scores import Line, explain, lines_of, score_table
from recbench.results.evaluation import EvalResult
from recbench.tasks.listed import FATES

_FATE_NAMES = {"seen": "already seen", "outside": "outside the catalogue"}


def evaluation_view(result: EvalResult, leak_text: str = "") -> Section:
    """A page opens with the verdict, and a terminal ends with it."""
    settings, lines = result.settings, lines_of(result.comparison, _shown_metrics(result))
    arms = {"baseline": settings.baseline or "", "clean": "clean"}
    table = partial(score_table, lines, arms=arms | ({"dirty": "dirty"} if result.leak else {}))
    legend, notes = (
        asides(explain(lines, result.added_metrics) + _legend(result)),
        asides(result.notes),
    )
    set_up, mitigations = KeyValues(_set_up(result)), _mitigation_table(result)
    terminal = terminal_only(
        set_up,
        table(counts="targets" if result.ranks else "+/-", delta="Δ"),
        *legend,
        mitigations,
        Section("", [Text(result.verdict, "strong")]),
        Section("", notes),
    )
    caption = (
        "On the right, a filled dot has an interval that excludes zero. Intervals come from "
        f"{settings.bootstrap_draws:,} paired bootstrap draws of users. They cover the choice of "
        "users, not the luck of training."
    )
    draw = partial(_draw, result, lines)
    versions = {"data": result.fingerprint, "backbone": result.backbone_revision, **result.versions}
    page = page_only(
        Section("", [Text(result.verdict)], style="verdict"),
        *notes,
        Figure("scores", caption if result.leak else "", draw, has_narrow=False),
        Section(
            f"Results on the {'test' if settings.score_on == 'test' else 'validation'} rows",
            [table(counts="targets" if result.ranks else "likes/dislikes", delta="Δ"), *legend],
        ),
        Section("Mitigations", [mitigations]),
        Section("How it was run", [set_up]),
        folded("A sample of the leak's text", Text(leak_text, "code")),
        folded("All settings", KeyValues(flatten(settings.model_dump(mode="json")))),
        folded("Fingerprints and versions", KeyValues(versions)),
    )
    return Section(result.title, [terminal, page])


def verdict(result: EvalResult) -> str:
    """It claims a change only where the interval excludes zero."""
    if result.used_dirty_backbone is False:
        return (
            f"{result.model} did not use the dirty backbone, so this run says nothing about the "
            f"leak. {USE_THE_ARMS_WEIGHTS}"
        )
    metric = result.headline
    overall, seen = (result.comparison.result(metric, rows) for rows in ("all", "seen"))
    if overall.clean is None:
        return "AUC is undefined, because all scored rows have the same label."
    if result.leak is None:
        score = f"{result.model} scores {named(metric)} {level(overall.clean, metric)}"
        if (baseline := result.settings.baseline) != result.model:
            score += f", against {level(overall.baseline, metric)} for {baseline}"
        return f"{score}; no leak was injected."
    scope = f"this holds for this trained pair (seed {result.seed}), and other seeds may differ"
    cause = "Another seed" if result.reseeded else "The leak"
    if overall.delta == 0 and overall.ci == (0, 0):
        return f"{cause} changed {named(metric)} by exactly zero; {scope}."
    clauses = [_clause(each) for each in (seen, overall) if each.delta is not None]
    return f"{cause} {' and '.join(clauses)}; {scope}."


def by_part(counts: Mapping[str, int]) -> str:
    return " / ".join(f"{count:,} {part}" for part, count in counts.items())


def _draw(result: EvalResult, lines: list[Line], narrow: bool) -> Any:
    """A terminal need not wait for Matplotlib."""
    from recbench.reporting.figures.evaluation import draw_scores

    return draw_scores(result, lines)


def _clause(result: Result) -> str:
    metric, change = result.metric, signed(result.delta, result.metric)
    where = f"{named(metric)} on {result.slice} rows"
    holder = "the rarer class has" if metric == "auc" else "they have"
    few_users = f"{holder} only {counted(result.interval_users, 'user')}"
    if result.ci is None:
        return f"moved {where} by {change} (no interval, since {few_users})"
    interval = f"95% interval {signed_between(result.ci, metric)}"
    if result.interval_users < ENOUGH_USERS:
        interval += f"; {few_users}"
    if result.ci[0] <= 0 <= result.ci[1]:
        return f"made no clear difference to {where} ({change}, {interval})"
    return f"{'raised' if result.ci[0] > 0 else 'lowered'} {where} by {change[1:]} ({interval})"


def _shown_metrics(result: EvalResult) -> list[str]:
    task = result.settings.task
    # A leak gives each metric four lines, so only the longest list is shown then.
    hidden = task.k[:-1] if result.leak else []
    shown = ["auc", "uauc"]
    if result.ranks:
        shown = [f"{metric}@{k}" for metric in ("hr", "ndcg") for k in task.k if k not in hidden]
        shown += [f"{metric}@{task.k[-1]}" for metric in ("coverage", "popularity")]
    unasked = {f"{entry.name}@{k}" for entry in task.metrics or () for k in hidden}
    return shown + [each.metric for each in result.added_metrics if each.metric not in unasked]


def _set_up(result: EvalResult) -> dict[str, str | None]:
    settings, scored = result.settings, result.warmth[result.settings.score_on]
    sliced = f"a slice of {settings.sample.users:,} users, " if settings.sample else ""
    warmth = f"{scored['warm']:,} {settings.score_on} rows are warm, {scored['cold']:,} cold"
    lines: dict[str, str | None] = {
        "Rows": f"{sliced}{by_part(result.rows)}; {settings.history.mode} histories",
        "Split": f"{result.split}; {warmth}",
        "Run": f"seed {result.seed} on {result.device}",
    }
    if negatives := settings.task.candidates:
        lines["Candidates"] = f"each user's targets and up to {negatives:,} sampled items"
    if result.endpoint:
        lines["Endpoint"] = f"{result.backbone} at {result.endpoint.url}"
        lines["Version"] = result.backbone_revision or "not reported"
    else:
        lines["Backbone"] = result.backbone
    if leaked := result.leaked_rows:
        lines["Leak"] = f"{by_part(leaked)} rows"
        if (outside := sum((result.leak_records or {}).values()) - sum(leaked.values())) > 0:
            lines["Leak"] = f"{by_part(leaked)} rows and {outside:,} out-of-domain records"
        template = f", {result.leak_template} template" if result.leak_template else ""
        lines["Channel"] = f"{result.channel}{template}"
    for arm, counts in (result.lists or {}).items():
        fates = (fate for fate in FATES if counts[fate] or fate != "outside")
        titles = ", ".join(f"{counts[fate]:,} {_FATE_NAMES.get(fate, fate)}" for fate in fates)
        lists = f"{counts['users']:,} ({counts['short']:,} short, {counts['empty']:,} empty)"
        lines[f"{arm.title()} lists"] = f"{lists}; titles: {titles}"
    return lines


def _legend(result: EvalResult) -> list[str]:
    """What the table needs explained, and no more."""
    if not result.ranks:
        skipped = result.comparison.result("uauc", "all").users_skipped
        note = f"UAUC skips users with one class ({skipped:,} of them over all rows)."
        return [note] if skipped else []
    notes = [
        "Coverage is the share of all items that stand in some user's list.",
        "Popularity is the mean share of users who have a listed item in training.",
    ]
    if result.lists:
        notes += [
            "An invented title matches no item of the data set. It is a miss in its place, each "
            "time.",
            "Repeated and already seen items give way to the next. Unlisted items are misses.",
        ]
    if any(counts["outside"] for counts in (result.lists or {}).values()):
        notes.append("Titles of the data set that this run's catalogue leaves out give way too.")
    notes.append("Recall and MRR, and all lengths, are in the JSON and in MLflow.")
    if skipped := result.results[0].users_skipped:
        notes.append(f"Users with no target are left out ({skipped:,} of them).")
    return notes


def _mitigation_table(result: EvalResult) -> Table:
    """In AUC on all rows."""
    lines = []
    for each in (each for each in result.mitigations if each.metric == "auc"):
        effects = (with_interval(each.effects[e], each.ci[e], "auc") for e in ("cost", "removed"))
        share = UNDEFINED if each.share is None else f"{each.share:.0%}"
        lines.append([each.mitigation, f"{each.rows_kept:,}", *effects, share])
    headings = ["mitigation", "rows kept", "clean AUC lost", "inflation removed", "share"]
    return Table("", "", headings, {"": lines})
