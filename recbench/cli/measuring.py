"""`recbench eval`, `screen` and `audit`: the commands that measure one model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from recbench.audits.api import audit
from recbench.cli.flags import command_for, optional
from recbench.cli.output import links, show
from recbench.core.timing import Timing
from recbench.experiment.api import evaluate
from recbench.outcomes.audit import Audit
from recbench.outcomes.evaluation import Evaluation
from recbench.outcomes.screening import Screening
from recbench.reporting.views.audit.summary import audit_summary
from recbench.reporting.views.evaluation import evaluation_view
from recbench.reporting.views.plan import plan_view
from recbench.reporting.views.screen import screen_view
from recbench.results.files import REPORT
from recbench.results.study import Plan
from recbench.screening.api import screen
from recbench.store.pages import comparison_url


@command_for(
    evaluate,
    model=optional(str, "NAME", "The recommender. See `recbench list`."),
    leak=optional(str, "NAME", "The leak. Without one, only a clean run."),
    dirty_backbone=optional(str, "ID", "A contaminated one, in place of --leak."),
    mitigations=optional(list[str], "NAME", "Also measure this one. Repeatable.", "--mitigation"),
    trials=optional(int, "N", "First search the model's settings."),
)
def eval_command(outcome: Evaluation | Plan, workspace: Path | None, as_json: bool) -> None:
    if isinstance(outcome, Plan):
        show(outcome, as_json, plan_view(outcome))
    else:
        print_evaluation(outcome, workspace, as_json)


def print_evaluation(evaluation: Evaluation, workspace: Path | None, as_json: bool) -> None:
    result = evaluation._result
    comparison, time = comparison_url(result) if result.leak else "", _time_line(result.timings)
    closing = links(result.report, result.mlflow_url, workspace, comparison, Time=time)
    show(result, as_json, evaluation_view(result), closing)


def _time_line(timings: Sequence[Timing]) -> str:
    """The longest first. What took no second is left out, unless the cache is the reason."""
    parts = []
    for each in sorted(timings, key=lambda each: -each.seconds):
        if each.seconds >= 1:
            some = f" ({each.cached} of {each.cached + each.built} cached)" if each.cached else ""
            parts.append(f"{each.stage} {each.seconds:.0f}{some}")
        elif each.cached and not each.built:
            parts.append(f"{each.stage} cached")
    total = f"{sum(each.seconds for each in timings):.0f} s"
    return f"{total}: {', '.join(parts)}" if parts else total


@command_for(
    screen,
    model=optional(str, "NAME", "The recommender. See `recbench list`."),
    backbone=optional(str, "ID", "The suspect: a causal model or folder."),
    predictions=optional(Path, "FILE", "In place of a model: its answers to an export."),
    export=optional(Path, "FOLDER", "Take the data and its split from this export."),
    after=optional(str, "DATE", "The last day of the backbone's data."),
    non_members=optional(Path, "FILE", "user_id,item_id of test rows that it cannot have met."),
    audit=optional(Path, "FOLDER", "The result of `recbench audit` for this backbone and data."),
    key=optional(str, "SECRET", "The key of a keyed release, to check its coins.", "--key"),
    references=optional(
        list[str],
        "NAME",
        "A classic model in place of successor and sasrec. Repeatable.",
        "--reference",
    ),
    template=optional(
        str, "NAME", "The likelihood's wording: labelled, next-item (topn's default) or raw."
    ),
    detector=optional(str, "NAME", "min-k (the default), loss, min-k++ or a plugin."),
    false_positives=optional(float, "SHARE", "The most unexposed rows to flag. Default: 0.05."),
    seed=optional(int, "N", "Decides training and the rewrites. Default: 0."),
)
def screen_command(screening: Screening, workspace: Path | None, as_json: bool) -> None:
    result = screening._result
    closing = links(screening.folder / REPORT, result.mlflow_url, workspace)
    show(result, as_json, screen_view(result), closing)


@command_for(
    audit,
    calibrate=Annotated[
        bool, typer.Option("--calibrate", help="Also plant known leaks, to test each method.")
    ],
    seed=optional(int, "N", "Decides the sample. Default: 0."),
    config=optional(str, "FILE", "YAML settings. See `recbench list audit`."),
)
def audit_command(outcome: Audit, workspace: Path | None, as_json: bool) -> None:
    result = outcome._result
    show(result, as_json, audit_summary(result), links(result.report, result.mlflow_url, workspace))
