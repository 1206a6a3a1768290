"""A workspace's runs, in a terminal."""

from collections.abc import Callable, Sequence
from pathlib import PurePath

from recbench.core.grouping import group_by
from recbench.reporting.blocks import Section, Table, Text, asides
from recbench.reporting.formatting import level, named, signed
from recbench.results.listing import ListedRun, RunsResult

_OTHERS = {"audit": "Audits", "screen": "Screens", "study": "Studies"}
_OPEN = "Open one with `recbench show ID`. Only finished runs are listed."


def runs_view(result: RunsResult) -> Section:
    if not result.runs:
        return Section("", [Text(f"{result.workspace} has no such run."), *asides(result.notes)])
    tables = [_table(title, own) for title, own in group_by(result.runs, _title).items()]
    return Section("", [*tables, Section("", asides([_OPEN, *result.notes]))])


def _title(run: ListedRun) -> str:
    if run.kind != "eval":
        return _OTHERS[run.kind]
    return f"{named(run.metric or '')} on {run.protocol_line}"


def _table(title: str, runs: Sequence[ListedRun]) -> Table:
    def figure(name: str, form: Callable[[float, str], str]) -> list[str]:
        values = ((getattr(run, name), run.metric or "") for run in runs)
        return ["" if value is None else form(value, metric) for value, metric in values]

    kind, backbones = runs[0].kind, [PurePath(run.backbone or "").name for run in runs]
    is_telling = kind == "audit" or len(set(filter(None, backbones))) > 1
    texts = {
        "id": [run.id for run in runs],
        "day": [f"{run.written.astimezone():%m-%d}" for run in runs],
        "study": [", ".join(run.studies) * (kind == "study") for run in runs],
        "model": [run.model or "" for run in runs],
        "backbone": backbones * is_telling,
        "leak": [run.leak or "" for run in runs],
        "data": [(run.dataset or "") * (kind != "eval") for run in runs],
        "status": [run.status or "" for run in runs],
    }
    figures = {"seed": ["" if run.seed is None else str(run.seed) for run in runs]}
    figures |= {"clean": figure("clean", level), "dirty": figure("dirty", level)}
    figures |= {"Δ": figure("delta", signed), "Δ seen": figure("delta_seen", signed)}
    # It comes last, so that a long one pushes no figure out of the window.
    last = {"name": [run.run_name or "" for run in runs]}
    columns = {name: cells for name, cells in (texts | figures | last).items() if any(cells)}
    lines = list(zip(*columns.values(), strict=True))
    sides = "".join("r" if name in figures else "l" for name in columns)
    return Table(title, "", list(columns), {"": lines}, sides)
