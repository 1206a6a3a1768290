"""What is said about one evaluation, in a terminal and on its page."""

from collections.abc import Mapping
from functools import partial

from recbench.core.notes import unsaid
from recbench.core.options import flatten
from recbench.metrics.results import ENOUGH_USERS, Result
from recbench.model import USE_THE_ARMS_WEIGHTS
from recbench.reporting.blocks import Block, Figure, KeyValues, Section, Text, closing, folded
from recbench.reporting.figures.evaluation import draw_scores
from recbench.reporting.formatting import counted, level, named, signed, signed_between
from recbench.reporting.methods.api import methods_section, protocol_blocks
from recbench.reporting.sharing import shareable
from recbench.reporting.views.cases import user_cards
from recbench.reporting.views.notes import notes_that_apply
from recbench.reporting.views.scores import Line, explain, lines_of, mitigation_table, score_table
from recbench.results.evaluation import CaseStudies, EvalResult
from recbench.tasks.listed import FATES
from recbench.tasks.options import TaskOptions

_WIDEST_NAME = len("item-rate")
_FATE_NAMES = {"seen": "already seen", "outside": "outside the catalogue"}


def evaluation_view(result: EvalResult) -> Section:
    """For a terminal, which ends with the verdict."""
    tables = *_scores(result, "+/-"), mitigation_table(result.mitigations)
    ending = closing([result.verdict], unsaid(notes_that_apply(result)))
    return Section(result.title, [KeyValues(_set_up(result)), *tables, *ending])


def evaluation_page(result: EvalResult, leak_text: str, studied: CaseStudies) -> Section:
    settings, draw = result.settings, partial(draw_scores, result, _lines(result))
    caption = (
        "On the right, a filled dot has an interval that excludes zero. Intervals come from "
        f"{settings.bootstrap_draws:,} paired bootstrap draws of users. They cover the choice of "
        "users, not the luck of training."
    )
    rows = "test" if settings.score_on == "test" else "validation"
    versions = {"data": result.fingerprint, "backbone": result.backbone_revision, **result.versions}
    versions |= {"adapter": result.adapter_revision}
    blocks: list[Block] = [
        *protocol_blocks(result),
        *closing([result.verdict], notes_that_apply(result)),
        Figure("scores", caption if result.leak else "", draw, has_narrow=False),
        Section(f"Results on the {rows} rows", _scores(result, "likes/dislikes")),
        Section("Mitigations", [mitigation_table(result.mitigations)]),
        Section("A few users", user_cards(result, studied.users, studied.cases)),
        methods_section(result),
        Section("How it was run", [KeyValues(_set_up(result))]),
        folded("A sample of the leak's text", Text(leak_text, "code")),
        folded("All settings", KeyValues(flatten(settings.model_dump(mode="json")))),
        folded("Fingerprints and versions", KeyValues(versions)),
    ]
    return shareable(Section(result.title, blocks), result)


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
        doubt = ", but the adapter may have met the test rows" * bool(result.adapter)
        return f"{score}; no leak was injected{doubt}."
    scope = f"this holds for this trained pair (seed {result.seed}), and other seeds may differ"
    cause = "Another seed" if result.reseeded else "The leak"
    if overall.delta == 0 and overall.ci == (0, 0):
        return f"{cause} changed {named(metric)} by exactly zero; {scope}."
    clauses = [_clause(each) for each in (seen, overall) if each.delta is not None]
    return f"{cause} {' and '.join(clauses)}; {scope}."


def by_part(counts: Mapping[str, int]) -> str:
    return " / ".join(f"{count:,} {part}" for part, count in counts.items())


def candidates(task: TaskOptions) -> str | None:
    if not task.candidates:
        return None
    how = "evenly" if task.sampling == "uniform" else "by popularity"
    return f"each user's targets and up to {task.candidates:,} items, sampled {how}"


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


def _scores(result: EvalResult, classes: str) -> list[Block]:
    """`classes` heads the counts of likes and dislikes."""
    baseline = result.settings.baseline or ""
    is_plain = len(baseline) <= _WIDEST_NAME and (result.leak or baseline != result.model)
    arms = {"baseline": ("", baseline) if is_plain else (baseline, "baseline")}
    if result.leak:
        arms |= {arm: (result.model, arm) for arm in ("clean", "dirty")}
    elif result.model == baseline and all(each.clean == each.baseline for each in result.results):
        arms = {"clean": ("", result.model)}
    else:
        arms["clean"] = "", result.model
    lines, counts = _lines(result), "targets" if result.ranks else classes
    legend = explain(lines, result.added_metrics) + _legend(result)
    return [score_table(lines, counts, arms, "Δ"), *(Text(note, "aside") for note in legend)]


def _lines(result: EvalResult) -> list[Line]:
    task = result.settings.task
    # A leak gives each metric four lines, so only the longest list is shown then.
    hidden = task.k[:-1] if result.leak else []
    shown = ["auc", "uauc"]
    if result.ranks:
        # With one target a user the two are equal, and sequential papers call it recall.
        hits = ["recall"] if result.settings.preset == "sequential" else ["hr", "recall"]
        shown = [f"{metric}@{k}" for metric in (*hits, "ndcg") for k in task.k if k not in hidden]
        shown += [f"{metric}@{task.k[-1]}" for metric in ("coverage", "popularity")]
    unasked = {f"{entry.name}@{k}" for entry in task.metrics or () for k in hidden}
    shown += [each.metric for each in result.added_metrics if each.metric not in unasked]
    return lines_of(result.comparison, shown)


def _set_up(result: EvalResult) -> dict[str, str | None]:
    settings, scored = result.settings, result.warmth[result.settings.score_on]
    sliced = f"a slice of {settings.sample.users:,} users, " if settings.sample else ""
    warmth = f"{scored['warm']:,} {settings.score_on} rows are warm, {scored['cold']:,} cold"
    lines: dict[str, str | None] = {
        "Rows": f"{sliced}{by_part(result.rows)}; {settings.history.mode} histories",
        "Split": f"{result.split}; {warmth}",
        "Run": f"seed {result.seed} on {result.device}",
        "Candidates": candidates(settings.task),
    }
    if result.endpoint:
        lines["Endpoint"] = f"{result.backbone} at {result.endpoint.url}"
        lines["Version"] = result.backbone_revision or "not reported"
    else:
        lines |= {"Backbone": result.backbone, "Adapter": result.adapter}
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
    notes.append("The JSON and MLflow also have MRR, and each metric at all lengths of task.k.")
    if skipped := result.results[0].users_skipped:
        notes.append(f"Users with no target are left out ({skipped:,} of them).")
    return notes
