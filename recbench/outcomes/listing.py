"""`list_runs`: a workspace's results as one table."""

from collections import ChainMap
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from recbench.core.errors import InputError, unknown
from recbench.core.progress import say
from recbench.reporting.methods.api import protocol
from recbench.results.audit import AuditResult
from recbench.results.evaluation import EvalResult
from recbench.results.listing import Kind, ListedRun, RunsResult
from recbench.results.screen import ScreenResult
from recbench.results.study import StudyResult
from recbench.results.tables import frame
from recbench.store.finding import RUN_ID, SHORT_ID, Recorded, recorded, run_ids, written_at
from recbench.store.workspace import EXPERIMENT, Workspace

_NUMBERS = ("clean", "dirty", "delta", "ci_low", "ci_high", "delta_seen")


def list_runs(
    *,
    kind: str | None = None,
    model: str | None = None,
    leak: str | None = None,
    dataset: str | None = None,
    study: str | None = None,
    run_name: str | None = None,
    experiment: str | None = None,
    tags: Mapping[str, object] | None = None,
    workspace: str | Path | None = None,
) -> pd.DataFrame:
    """A row for each finished evaluation, audit, screen and study, the oldest first.

    `load` opens a row's `id`. Each argument but the `workspace` keeps only the runs that have that
    value, and `kind` is `eval`, `audit`, `screen` or `study`. A study's cells have its labels.
    """
    wanted = {"kind": kind, "model": model, "leak": leak, "dataset": dataset, "study": study}
    wanted |= {"run_name": run_name, "experiment": experiment}
    result = find_runs(wanted, tags or {}, Workspace.at(workspace))
    say(*result.notes, always=True)
    columns = list(frame([dict.fromkeys(ListedRun.model_fields)]))
    table = frame(run.model_dump() for run in result.runs).reindex(columns=columns)
    kinds = dict.fromkeys(columns, object) | dict.fromkeys(_NUMBERS, float)
    return table.astype(kinds | {"seed": "Int64", "written": "datetime64[ns, UTC]"})


def find_runs(
    wanted: Mapping[str, str | None], tags: Mapping[str, object], workspace: Workspace
) -> RunsResult:
    """`wanted` has values of the fields of a `ListedRun`, or None for any."""
    if not workspace.root.is_dir():
        raise InputError(f"{workspace.root} is no folder. Name another --workspace.")
    if (kind := wanted.get("kind")) not in (None, *get_args(Kind)):
        raise unknown("kind of run", str(kind), get_args(Kind))
    found = dict(recorded(workspace))
    results = {at: own for at, own in found.items() if not isinstance(own, InputError)}
    studies = [(s, set(s.members(at))) for at, s in results.items() if isinstance(s, StudyResult)]
    runs = [
        _listed(at, result, [study for study, cells in studies if study is result or at in cells])
        for at, result in results.items()
    ]

    def has(run: ListedRun, name: str, value: str | None) -> bool:
        return value is None or value in (run.studies if name == "study" else [getattr(run, name)])

    runs = [run for run in runs if all(has(run, *each) for each in wanted.items())]
    runs = [run for run in runs if all(run.tags.get(key) == str(tags[key]) for key in tags)]
    notes = [f"Not listed: {error}" for error in found.values() if isinstance(error, InputError)]
    return RunsResult(workspace=workspace.root, runs=runs, notes=notes)


def _listed(folder: Path, result: Recorded, studies: list[StudyResult]) -> ListedRun:
    """Of two studies that label a cell, the later counts."""
    run_id, labelled = next(iter(run_ids(result))), [*studies[::-1], result]
    return ListedRun(
        id=run_id[:SHORT_ID] if RUN_ID.fullmatch(run_id) else folder.name,
        written=datetime.fromtimestamp(written_at(folder), UTC),
        studies=list(dict.fromkeys(study.name for study in studies)),
        folder=folder,
        run_name=next(filter(None, (each.run_name for each in labelled)), None),
        experiment=next(filter(None, (each.experiment for each in labelled)), EXPERIMENT),
        tags=dict(ChainMap(*(each.tags for each in labelled))),
        **_facts(result),
    )


def _facts(result: Recorded) -> dict[str, Any]:
    if isinstance(result, StudyResult):
        cells, failed = len(result.cells) + len(result.audits), len(result.failed)
        return {"kind": "study", "status": f"{cells} finished, {failed} failed"}
    facts = {"dataset": result.data, "backbone": result.backbone, "seed": result.settings.seed}
    if isinstance(result, AuditResult):
        return facts | {"kind": "audit", "status": "flagged" if result.flagged else "not-detected"}
    facts |= {"model": result.model, "score_on": result.settings.score_on}
    if isinstance(result, ScreenResult):
        return facts | {"kind": "screen", "status": result.status}
    facts |= {"kind": "eval", "leak": result.leak, "protocol_line": protocol(result)}
    return facts | _headline(result)


def _headline(result: EvalResult) -> dict[str, Any]:
    overall, seen = (result.comparison.result(result.headline, rows) for rows in ("all", "seen"))
    score = {"metric": result.headline, "clean": overall.clean}
    if result.used_dirty_backbone is False:
        # Its difference of zero must not pass for a finding.
        return score | {"status": "ignored its dirty backbone"}
    moved = {name: getattr(overall, name) for name in ("dirty", "delta", "ci")}
    return score | moved | {"delta_seen": seen.delta}
