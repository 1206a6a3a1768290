"""`recbench eval`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from recbench.cli.shared import command_for, flag, links, show
from recbench.core.timing import Timing
from recbench.experiment.api import evaluate
from recbench.reporting.blocks import KeyValues, Section
from recbench.reporting.views.evaluation import evaluation_view
from recbench.results.evaluation import Evaluation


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
def command(evaluation: Evaluation, workspace: Path | None, as_json: bool) -> None:
    """Train a model clean and contaminated, and say how far the leak moved its score."""
    print_evaluation(evaluation, workspace, as_json)


def print_evaluation(evaluation: Evaluation, workspace: Path | None, as_json: bool) -> None:
    result = evaluation._result
    places = links(result.report, result.mlflow_url, workspace)
    closing = KeyValues(places | {"Time": _time_line(result.timings)})
    show(result, as_json, evaluation_view(result), Section("", [closing]))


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
