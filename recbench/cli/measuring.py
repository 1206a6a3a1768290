"""`recbench eval`, `screen` and `audit`: the commands that measure one model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from recbench.audits.api import audit
from recbench.audits.outcome import Audit
from recbench.cli.flags import command_for, flag
from recbench.cli.output import links, show
from recbench.core.timing import Timing
from recbench.experiment.api import evaluate
from recbench.reporting.views.audit.summary import audit_summary
from recbench.reporting.views.evaluation import evaluation_view
from recbench.reporting.views.screen import screen_view
from recbench.results.evaluation import Evaluation
from recbench.results.files import SCREENING
from recbench.screening.api import screen
from recbench.screening.running import Screening


@command_for(
    evaluate,
    model=Annotated[str | None, flag("NAME", "The recommender. See `recbench list`.")],
    leak=Annotated[str | None, flag("NAME", "The leak. Without one, only a clean run.")],
    dirty_backbone=Annotated[str | None, flag("ID", "A contaminated one, in place of --leak.")],
    mitigations=Annotated[
        list[str] | None, flag("NAME", "Also measure this mitigation. Repeatable.", "--mitigation")
    ],
    trials=Annotated[int | None, flag("N", "First search the model's settings.")],
)
def eval_command(evaluation: Evaluation, workspace: Path | None, as_json: bool) -> None:
    """Train a model clean and contaminated, and say how far the leak moved its score."""
    print_evaluation(evaluation, workspace, as_json)


def print_evaluation(evaluation: Evaluation, workspace: Path | None, as_json: bool) -> None:
    result = evaluation._result
    closing = links(result.report, result.mlflow_url, workspace, Time=_time_line(result.timings))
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
    model=Annotated[str | None, flag("NAME", "An LLM recommender. See `recbench list`.")],
    backbone=Annotated[str | None, flag("ID", "The suspect: a causal model or folder.")],
    after=Annotated[str | None, flag("DATE", "The last day of the backbone's data.")],
    non_members=Annotated[
        Path | None, flag("FILE", "user_id,item_id of test rows that it cannot have met.")
    ],
    template=Annotated[
        str | None, flag("NAME", "The wording: labelled (the default), next-item or raw.")
    ],
    detector=Annotated[str | None, flag("NAME", "min-k (the default), loss, min-k++ or a plugin.")],
    false_positives=Annotated[
        float | None, flag("SHARE", "Of unexposed rows, flag at most this. Default: 0.05.")
    ],
    seed=Annotated[int | None, flag("N", "Decides training. Default: 0.")],
)
def screen_command(screening: Screening, workspace: Path | None, as_json: bool) -> None:
    """With no clean counterpart: flag test rows that a backbone may have met; score the rest."""
    result = screening._result
    closing = links(screening.folder / SCREENING, result.mlflow_url, workspace)
    show(result, as_json, screen_view(result), closing)


@command_for(
    audit,
    calibrate=Annotated[
        bool, typer.Option("--calibrate", help="Also plant known leaks, to test each method.")
    ],
    seed=Annotated[int | None, flag("N", "Decides the sample. Default: 0.")],
    config=Annotated[str | None, flag("FILE", "YAML settings. See `recbench list audit`.")],
)
def audit_command(outcome: Audit, workspace: Path | None, as_json: bool) -> None:
    """Ask whether a language model has memorized a data set, beside what blind guessing scores."""
    result = outcome._result
    show(result, as_json, audit_summary(result), links(result.report, result.mlflow_url, workspace))
