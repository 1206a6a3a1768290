"""The documents of a study: study.json, its report, and the plan of a dry run."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, computed_field

from recbench.results.base import Document, Part
from recbench.results.estimate import Estimate
from recbench.results.labels import Labelled

NAME_A_SERVER = "Name one with --set endpoint.url=URL; until then none is contacted."
MODULES = "modules.json"
TOKENS = 256
"""The length of a row in the estimate of training. A prompt with ten titles is about this long."""
Rows = list[dict[str, Any]]


class Failure(Part):
    label: str
    error: str


class StudyResult(Labelled):
    """A study that has run. Each of its cells has a result of its own."""

    format: int = 1
    name: str
    title: str
    about: str
    preset: str
    command: str
    cells: list[str]
    """The folders of its finished evaluations, from the workspace."""
    audits: list[str] = Field([])
    failed: list[Failure]
    mlflow_run: str
    finished: str
    cell_labels: dict[str, str] = Field({})
    """For each of the `cells` and `audits`. Release 0.1.0 stored none, and no `mlflow_url`."""
    mlflow_url: str | None = None

    def members(self, folder: Path) -> list[Path]:
        """The folders of its evaluations and audits, given its own."""
        return [folder.parents[1] / name for name in (*self.cells, *self.audits)]


class CellModules(Document):
    """Beside a cell's result: the user's code that no key holds, as `changed_modules` takes it."""

    format: int = 1
    modules: dict[str, str]


class DataNeed(Part):
    name: str
    present: bool
    path: str | None = None
    how: str | None = None
    """How to get it, if it is missing."""


class BackboneNeed(Part):
    name: str
    downloaded: bool
    parameters: int | None = None
    fp32_bytes: int | None = None
    """The weights alone, in full precision."""
    weights_bytes: int | None = None
    """As they are held, and so a lower bound on the memory that one copy needs."""
    held_in: str
    training_bytes: int | None = None
    """An estimate for one copy, weights included. None where nothing trains."""
    training_rows: int | None = None
    """The rows in the pass that the estimate assumes."""
    gpus: int
    needs_allow_pickle: bool


class EndpointNeed(Part):
    model: str | None
    url: str | None
    """None until the user names one."""
    max_requests: int
    """For each of its cells."""


@dataclass(frozen=True)
class PlannedStage:
    name: str
    key: str
    cached: bool = False


class PlannedCell(Part):
    label: str
    state: Literal["finished", "left", "unchecked"]
    """An unchecked cell lacks its data, backbone or endpoint."""
    stages: list[PlannedStage]
    settings: dict[str, Any]


class Plan(Document):
    """What a study or an evaluation would do, need and cost. A dry run returns it."""

    format: int = 1
    dry_run: bool = True
    name: str
    title: str
    preset: str
    cells: list[PlannedCell]
    data: list[DataNeed]
    backbones: list[BackboneNeed]
    hardware: dict[str, Any]
    endpoints: list[EndpointNeed]
    estimate: Estimate | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def stages(self) -> dict[str, dict[str, int]]:
        """How many of each kind are `cached` and `left`. One that cells share counts once."""
        counts: dict[str, dict[str, int]] = {}
        states = {
            stage.key: (stage.name, stage.cached or cell.state == "finished")
            for cell in sorted(self.cells, key=lambda cell: cell.state == "finished")
            for stage in cell.stages
        }
        for name, cached in states.values():
            counts.setdefault(name, {"cached": 0, "left": 0})["cached" if cached else "left"] += 1
        return counts


class ReportResult(Document):
    """Every figure of a report at full precision. Each field of `Rows` is also a CSV file."""

    format: int = 1
    title: str
    verdict: list[str]
    notes: list[str]
    effects: Rows
    seeds: Rows
    leaderboards: Rows
    swaps: Rows
    winners: Rows = Field([])
    tuning: Rows = Field([])
    mitigations: Rows
    calibration: Rows
    published: Rows
    accuracy: Rows
    coverage: Rows
    tiers: Rows
    detectors: Rows
    trends: Rows
    published_memorization: Rows
    lower_is_better: list[str]
    """The metrics that a leak inflates by lowering them."""
    metrics: list[str] = Field([])
    """The further ones that were asked for by name."""
    columns: list[str] = Field([])
    """Those that were chosen for the main table, but for functions."""
    runs: list[Path]
    audits: list[Path]
    report: Path

    def moved_to(self, folder: Path) -> Self:
        """Its runs are taken to have moved with it, if they are there."""

        def moved(run: Path) -> Path:
            here = Path(os.path.normpath(folder / os.path.relpath(run, self.report.parent)))
            return here if here.is_dir() else run

        own = {"runs": list(map(moved, self.runs)), "audits": list(map(moved, self.audits))}
        return self.model_copy(update=own | {"report": folder / self.report.name})

    @property
    def tables(self) -> dict[str, Rows]:
        fields = type(self).model_fields
        return {name: rows for name, rows in self if fields[name].annotation == Rows}
