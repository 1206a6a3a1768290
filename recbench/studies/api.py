"""`sweep`: every cell of a study, and one report."""

import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock

from recbench.cache.locks import require_shared_locks
from recbench.core.errors import InputError
from recbench.core.options import as_list
from recbench.core.progress import say
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Folders, Registry
from recbench.costs.rates import rates_for
from recbench.outcomes.sweep import Sweep
from recbench.reporting import api as reporting
from recbench.results.cluster import Fetched, ShardResult
from recbench.results.labels import Labels
from recbench.results.study import Plan
from recbench.store.faults import at_work
from recbench.store.outages import waiting
from recbench.store.server import Store
from recbench.store.workspace import Workspace
from recbench.studies.axes import dotted
from recbench.studies.fetching import fetch_study
from recbench.studies.file import MOST_SEEDS, Study
from recbench.studies.grid import Cell, expand
from recbench.studies.machines import pinned
from recbench.studies.outcome import record_study, shard_result, sweep_command_line
from recbench.studies.parts import Names, Shard, narrowed
from recbench.studies.plan import plan_study
from recbench.studies.running import Outcomes, run_cells
from recbench.studies.workers.worker import open_site


def sweep(
    study: str | Path,
    *,
    dry_run: bool = False,
    tflops: float | None = None,
    fetch: bool = False,
    shard: str | None = None,
    models: Names | None = None,
    datasets: Names | None = None,
    backbones: Names | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    preset: str | None = None,
    seeds: int | None = None,
    data: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    run_name: str | None = None,
    tags: Mapping[str, str] | None = None,
    experiment: str | None = None,
    workspace: str | Path | None = None,
    plugins: Folders = (),
    progress: bool = True,
) -> Sweep | Plan | Fetched | ShardResult:
    """Run each cell of a study that is not finished yet, and write the study's report.

    `study` is a built-in name or a YAML file. The other arguments are the flags of `recbench
    sweep`, and `options` is `--set`. Raises `InputError`, before any training, for a fault in what
    was asked. A cell that fails raises nothing: see `Sweep.failed`.

    `models`, `datasets` and `backbones` keep only the cells with those names. With `dry_run`,
    `fetch` or a `shard` such as `"2/5"`, it returns the document that `--json` would print.
    """
    _check_arguments(workers, scheduler, seeds, data)
    _not_both(workers=workers is not None, scheduler=scheduler is not None)
    _not_both(shard=shard is not None, scheduler=scheduler is not None)
    _not_both(dry_run=dry_run, fetch=fetch)
    labels = Labels.checked(run_name, tags, experiment)
    rates = rates_for(dry_run, tflops, workspace)
    part = None if shard is None else Shard.parse(shard)
    axes = {"model": models, "dataset": datasets, "backbone": backbones}
    only = {axis: list(map(str, as_list(names))) for axis, names in axes.items() if names}
    flags = _flags(options or {}, preset, data, device)
    chosen, place = Study(study, flags.pop("preset", None)), Workspace.at(workspace, labels)
    named = [plugins] if isinstance(plugins, str | Path) else plugins
    folders = [Path(folder).expanduser().resolve() for folder in named]
    registry = Registry(folders)

    with quiet_libraries(progress):
        grid = expand(chosen.design, chosen.preset, seeds, flags, registry)
        say(*registry.problems)
        cells = narrowed(grid, only, registry)
        if len(cells) < len(grid):
            chosen.title += f" (only {', '.join(chain(*only.values()))})"
        if part and not (cells := part.of(cells, registry)):
            say(f"The study has fewer than {part.count} cells, and none is left for this shard.")

        if fetch:
            return fetch_study(chosen, cells, registry)
        if part and not cells:
            return shard_result(chosen, part, [])
        if rates:
            return plan_study(chosen, pinned(cells, grid, place), workers, place, registry, rates)
        if part:
            return shard_result(chosen, part, _run_shard(cells, grid, place, folders, workers))

        cells = pinned(cells, grid, place)
        if not any(cell.settings.threads for cell in grid):
            # The stored command must give the same numbers on a machine with other cores.
            flags["threads"] = cells[0].settings.threads
        command = sweep_command_line(chosen.source, chosen.preset, seeds, flags, folders, only)
        with at_work(place):
            # A store that is out of reach is reported at once. Later, an outage is waited out.
            Store(place).check_artifact_store()
            with waiting():
                with open_site(place, folders) as site:
                    outcomes = run_cells(cells, site, workers, scheduler)
                return _reported(chosen, command, outcomes, place, folders, progress)


def _run_shard(
    cells: list[Cell], grid: list[Cell], place: Workspace, plugins: list[Path], workers: int | None
) -> Outcomes:
    place = replace(place, is_shard=True)
    with at_work(place), open_site(place, plugins) as site:
        require_shared_locks(place.stages)
        return run_cells(pinned(cells, grid, place), site, workers, None)


def _reported(
    study: Study,
    command: str,
    outcomes: Outcomes,
    place: Workspace,
    plugins: list[Path],
    progress: bool,
) -> Sweep:
    # Two sweeps of one study end together, and each replaces the other's report.
    with FileLock(place.stages.with_name("studies.lock")):
        swept = record_study(study, command, outcomes, place)
        if len(swept.failed) == len(outcomes):
            return swept
        report = reporting.build_report(
            swept.folder, workspace=place.root, plugins=plugins, progress=progress
        )
        return replace(swept, _report=report)


def _not_both(**given: bool) -> None:
    if all(given.values()):
        flags = " or ".join(f"--{name.replace('_', '-')}" for name in given)
        raise InputError(f"Give {flags}, not both.")


def _check_arguments(workers: Any, scheduler: Any, seeds: Any, data: Any) -> None:
    if workers is not None and (type(workers) is not int or workers < 0):
        raise InputError(f"--workers takes a number of processes, but got {workers!r}.")
    if seeds is not None and (type(seeds) is not int or not 0 < seeds <= MOST_SEEDS):
        raise InputError(f"--seeds takes a count from 1 to {MOST_SEEDS}, but got {seeds!r}.")
    if scheduler is not None and not scheduler.strip():
        raise InputError("--scheduler takes an address, such as tcp://HOST:8786.")
    if not isinstance(data, str | os.PathLike | None):
        raise InputError(f"A sweep's data must be a path, not a {type(data).__name__}.")


def _flags(
    options: Mapping[str, Any], preset: str | None, data: str | Path | None, device: str | None
) -> dict[str, Any]:
    flags = dotted(options)
    path = None if data is None else str(Path(data).expanduser().absolute())
    for key, value in {"preset": preset, "dataset.path": path, "device": device}.items():
        if value is not None and flags.setdefault(key, value) != value:
            raise InputError(f"{key} is given twice, as {value!r} and {flags[key]!r}. Keep one.")
    return flags
