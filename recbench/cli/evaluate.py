"""`recbench eval`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from recbench.cli.shared import (
    BackboneFlag,
    ConfigFlag,
    DataFlag,
    DatasetFlag,
    DeviceFlag,
    EndpointFlag,
    ItemsFlag,
    JsonFlag,
    PluginsFlag,
    PresetFlag,
    SetFlag,
    SplitFlag,
    TaskFlag,
    WorkspaceFlag,
    flag,
    links,
    resumable,
    show,
)
from recbench.core.timing import Timing
from recbench.experiment.api import evaluate
from recbench.reporting.blocks import KeyValues, Section
from recbench.reporting.views.evaluation import evaluation_view
from recbench.results.evaluation import Evaluation
from recbench.settings import parse_assignments


def command(
    model: Annotated[str | None, flag("NAME", "The recommender. See `recbench list`.")] = None,
    leak: Annotated[str | None, flag("NAME", "The leak. Without one, only a clean run.")] = None,
    task: TaskFlag = None,
    split: SplitFlag = None,
    dataset: DatasetFlag = None,
    data: DataFlag = None,
    items: ItemsFlag = None,
    backbone: BackboneFlag = None,
    endpoint: EndpointFlag = None,
    dirty_backbone: Annotated[
        str | None, flag("ID", "A contaminated one, in place of --leak.")
    ] = None,
    mitigations: Annotated[
        list[str] | None, flag("NAME", "Also measure this guard. Repeatable.", "--mitigation")
    ] = None,
    seed: Annotated[int | None, flag("N", "Decides the leak and training. Default: 0.")] = None,
    trials: Annotated[int | None, flag("N", "First search the model's settings.")] = None,
    preset: PresetFlag = None,
    config: ConfigFlag = None,
    assignments: SetFlag = None,
    device: DeviceFlag = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a model clean and contaminated, and say how far the leak moved its score."""
    with resumable():
        evaluation = evaluate(
            model,
            leak,
            task=task,
            split=split,
            dataset=dataset,
            data=data,
            items=items,
            backbone=backbone,
            endpoint=endpoint,
            dirty_backbone=dirty_backbone,
            mitigations=mitigations,
            seed=seed,
            trials=trials,
            preset=preset,
            config=config,
            options=parse_assignments(assignments or []),
            device=device,
            workspace=workspace,
            plugins=plugins or (),
        )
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
