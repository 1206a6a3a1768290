"""`evaluate`: the same model on a clean and on a contaminated backbone."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any, Literal, ParamSpec, Protocol, cast, overload

from recbench.core.errors import InputError
from recbench.core.notes import foretell
from recbench.core.progress import say
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Folders, Registry
from recbench.core.timing import stopwatch, timed
from recbench.costs.rates import rates_for
from recbench.experiment.prepare import prepare_request
from recbench.experiment.request import Data, resolve_model_request
from recbench.experiment.warnings import data_warnings, opening_lines
from recbench.model import Model
from recbench.outcomes.evaluation import Evaluation
from recbench.results.labels import Labels
from recbench.results.study import Plan
from recbench.store.workspace import Workspace

Flags = ParamSpec("Flags")


class _Evaluate(Protocol[Flags]):
    """For type checkers: the same keywords, and a `Plan` from a dry run."""

    @overload
    def __call__(self, *named: Any, dry_run: Literal[True], **flags: Any) -> Plan: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *named: Flags.args, **flags: Flags.kwargs) -> Evaluation: ...


def _typed(function: Callable[Flags, Evaluation | Plan]) -> _Evaluate[Flags]:
    return cast("_Evaluate[Flags]", function)


@_typed
def evaluate(
    model: str | type[Model] | None = None,
    leak: str | None = None,
    *,
    task: str | None = None,
    split: str | None = None,
    dataset: str | None = None,
    data: Data | None = None,
    items: Data | None = None,
    backbone: str | Path | None = None,
    adapter: str | Path | None = None,
    endpoint: str | None = None,
    dirty_backbone: str | Path | None = None,
    mitigations: Sequence[str | Mapping[str, Any]] | None = None,
    seed: int | None = None,
    trials: int | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    dry_run: bool = False,
    tflops: float | None = None,
    run_name: str | None = None,
    tags: Mapping[str, str] | None = None,
    experiment: str | None = None,
    workspace: str | Path | None = None,
    plugins: Folders = (),
    progress: bool = True,
) -> Evaluation | Plan:
    """Train and score `model`; with a `leak`, do so twice and measure the difference.

    The arguments are the flags of `recbench eval`. `model` may also be a class, and `data` and
    `items` DataFrames. `options` is `--set`, such as `{"leak.template": "next-item"}`.
    Raises `InputError` for a fault in what was asked, and `RunError` when the run can give no
    trustworthy number.

    `run_name`, `tags` and `experiment` label the MLflow runs and the result, and change no number.
    With `dry_run` it trains nothing, and returns a `Plan`, whose `estimate` holds the cost.
    """
    started, rates = perf_counter(), rates_for(dry_run, tflops, workspace)
    labels = Labels.checked(run_name, tags, experiment)
    if dirty_backbone is not None and leak not in (None, "ready"):
        raise InputError(f"--dirty-backbone stands in for a leak. Leave out --leak {leak}.")
    named: dict[str, Any] = {"model": model, "task": task, "split": split, "dataset": dataset}
    named |= {"leak": leak or (None if dirty_backbone is None else "ready")}
    named |= {"leak.backbone": dirty_backbone, "mitigations": mitigations or None}
    named |= {"endpoint.url": endpoint, "seed": seed, "trials": trials}
    named |= {"backbone.adapter": adapter, "preset": preset, "device": device, "backbone": backbone}
    registry = Registry(plugins)
    request = resolve_model_request(named, data, items, config, options, registry=registry)

    with quiet_libraries(progress), stopwatch():
        if rates:
            from recbench.experiment.planning import plan_evaluation

            say(*registry.problems)
            return plan_evaluation(request, registry, Workspace.at(workspace), rates, started)

        with timed("set-up"):
            prepared = prepare_request(request, registry)
        foretell(*opening_lines(prepared))
        say(*registry.problems)
        foretell(*data_warnings(prepared))

        with timed("set-up"):
            from recbench.experiment.run import run_experiment

        return run_experiment(prepared, Workspace.at(workspace, labels))
