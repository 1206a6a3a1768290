"""Checking all cells, then running those that are not finished."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from recbench.core import progress
from recbench.core.notes import foretell
from recbench.core.registry import Registry
from recbench.store.outages import waiting
from recbench.store.server import Store
from recbench.store.workspace import Workspace
from recbench.studies.cells import Checked, check, gather_replies, gathered, run
from recbench.studies.grid import Cell
from recbench.studies.workers import clusters
from recbench.studies.workers.dispatch import Tally, dispatch
from recbench.studies.workers.worker import Site

Outcomes = list[tuple[Checked, Path | str]]


def run_cells(
    cells: Sequence[Cell], site: Site, workers: int | None, scheduler: str | None
) -> Outcomes:
    """Each distinct cell in grid order, with the folder of its results or its error."""
    workspace, registry = site.workspace, Registry(site.plugins)
    with clusters.remote_client(scheduler) if scheduler else nullcontext() as client:
        checks: Iterable[Checked] = (check(cell, workspace, registry) for cell in cells)
        if client is not None:
            checks = clusters.check_on_workers(client, site, cells)
        checked = distinct(checks, len(cells))
        if not workspace.is_shard:
            gather_replies(workspace)
        ended = _ended(checked, workspace)
        left, tally = [c for c in checked if c.key not in ended], Tally(len(checked), ended)
        foretell(*dict.fromkeys(note for cell in checked for note in cell.notes))
        progress.say(f"Cells: {len(left)} of {len(checked)} left to run")
        try:
            if client is not None:
                dispatch(client, site, left, tally)
            elif left:
                _run_locally(left, site, workers, tally)
        finally:
            # This closes the runs of workers that died. If it cannot, the next command does.
            with suppress(Exception), waiting(False):
                if not workspace.is_shard:
                    Store(workspace)
    return [(cell, tally.outcomes[cell.key]) for cell in checked]


def _ended(cells: Sequence[Checked], workspace: Workspace) -> dict[str, Path | str]:
    """The outcomes of the cells that need not run here, or cannot."""
    ends = {cell.key: cell.error or gathered(cell, workspace) or cell.refusal for cell in cells}
    return {key: end for key, end in ends.items() if end}


def distinct(checks: Iterable[Checked], total: int) -> list[Checked]:
    """Waits for each cell's check. Of those that turn out to be the same, the first stays."""
    first: dict[str, Checked] = {}
    with progress.bar(f"checking {total} cells", total) as advance:
        for cell in checks:
            first.setdefault(cell.key, cell)
            advance(1)
    return list(first.values())


def _run_locally(cells: Sequence[Checked], site: Site, workers: int | None, tally: Tally) -> None:
    if workers == 0:
        for cell in cells:
            tally.start(cell)
            tally.end(cell, run(cell, site.workspace, Registry(site.plugins)))
        return
    environments = clusters.plan_workers(workers, [cell.settings for cell in cells])
    progress.say(f"Workers: {len(environments)}, on this machine")
    if "OMP_WAIT_POLICY" in environments[0]:
        progress.say("They have more threads than there are cores. --set threads=1 may be faster.")
    with clusters.local_client(environments) as client:
        dispatch(client, site, cells, tally)
