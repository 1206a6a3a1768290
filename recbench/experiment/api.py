"""`evaluate`: the same model on a clean and on a contaminated backbone."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.core import progress as messages
from recbench.core.errors import InputError
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Registry
from recbench.core.timing import stopwatch, timed
from recbench.experiment.outcome import Evaluation
from recbench.experiment.prepare import prepare_experiment
from recbench.experiment.request import resolve_request
from recbench.experiment.warnings import data_warnings
from recbench.store.workspace import Workspace


def evaluate(
    model: str | None = None,
    leak: str | None = None,
    *,
    task: str | None = None,
    split: str | None = None,
    dataset: str | None = None,
    data: str | Path | pd.DataFrame | None = None,
    items: str | Path | pd.DataFrame | None = None,
    backbone: str | Path | None = None,
    endpoint: str | None = None,
    dirty_backbone: str | Path | None = None,
    mitigations: Sequence[str | Mapping[str, Any]] | None = None,
    seed: int | None = None,
    trials: int | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    workspace: str | Path | None = None,
    plugins: str | Path | Iterable[str | Path] = (),
    progress: bool = True,
) -> Evaluation:
    """Train and score `model`; with a `leak`, do so twice and measure the difference.

    The arguments are the flags of `recbench eval`. `data` and `items` may also be DataFrames.
    `options` is `--set`, such as `{"leak.template": "next-item"}`. Raises `InputError` for a fault
    in what was asked, and `RunError` when the run can give no trustworthy number.
    """
    if dirty_backbone is not None and leak not in (None, "ready"):
        raise InputError(f"--dirty-backbone stands in for a leak. Leave out --leak {leak}.")
    named = {
        "preset": preset,
        "model.name": model,
        "leak.name": leak or (None if dirty_backbone is None else "ready"),
        "leak.backbone": None if dirty_backbone is None else os.fspath(dirty_backbone),
        "mitigations": mitigations or None,
        "task.name": task,
        "split.name": split,
        "dataset.name": dataset or None,
        "backbone.name": None if backbone is None else os.fspath(backbone),
        "endpoint.url": endpoint,
        "seed": seed,
        "trials": trials,
        "device": device,
    }
    settings, frames = resolve_request(named, data, items, config, options)
    if settings.endpoint.url and backbone is not None:
        # Then it names the model that the server is asked for.
        named["endpoint.model"] = named.pop("backbone.name")
        settings, frames = resolve_request(named, data, items, config, options)
    registry = Registry(plugins)

    with messages.showing(progress), quiet_libraries(), stopwatch():
        with timed("set-up"):
            experiment = prepare_experiment(settings, frames, registry)
        messages.say(f"Device: {experiment.device.description}")
        for warning in (*registry.problems, *data_warnings(experiment)):
            messages.say(warning)

        with timed("mlflow"):
            from recbench.experiment.run import run_experiment

        return run_experiment(experiment, Workspace.at(workspace))
