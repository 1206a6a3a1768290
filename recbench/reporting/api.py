"""`build_report`: one page about stored runs, with nothing trained."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.analysis.analysis import Analysis, analyse
from recbench.analysis.measures import DRAWS, Metrics, OwnSlice
from recbench.core import progress as messages
from recbench.core.errors import InputError
from recbench.core.quiet import quiet_libraries
from recbench.experiment.outcome import FORMAT, REPORT
from recbench.interop.exporting import require_unused
from recbench.reporting.views.study.notes import notes, scope
from recbench.reporting.views.study.verdict import points, verdict
from recbench.reporting.wording import counted, listed
from recbench.store.reading import Source, StoredRun, read_sources
from recbench.store.server import fresh_name
from recbench.store.workspace import Workspace


@dataclass(frozen=True, repr=False)
class Report:
    """What stored runs show over their seeds. Its files lie in `folder`."""

    title: str
    folder: Path
    _analysis: Analysis

    @property
    def page(self) -> Path:
        return self.folder / REPORT

    @property
    def verdict(self) -> list[str]:
        return verdict(self._analysis)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """`effects`, `seeds`, `leaderboards` and the rest, as in the CSV files."""
        return {name: pd.DataFrame(rows) for name, rows in self._analysis.records().items()}

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench report --json` prints."""
        analysis = self._analysis
        return {
            "format": FORMAT,
            "title": self.title,
            "verdict": self.verdict,
            "notes": notes(analysis),
            **analysis.records(),
            "runs": [str(run.folder) for each in analysis.conditions for run in each.runs],
            "audits": [str(audit.folder) for audit in analysis.audited],
            "report": str(self.page),
        }

    def __repr__(self) -> str:
        return f"<Report on {self.title}: {self.page}>"


def build_report(
    *sources: Source,
    metrics: Metrics = (),
    slices: Mapping[str, OwnSlice] | None = None,
    output: str | Path | None = None,
    workspace: str | Path | None = None,
    progress: bool = True,
) -> Report:
    """Report on studies, runs and audits, each a folder, an MLflow run id or a study's name.

    With none, on all of the workspace's. Further `metrics` are names, or a mapping from names to
    functions called as scikit-learn's are. Each of `slices` chooses among a run's rows.
    """
    place = Workspace.at(workspace)
    with messages.showing(progress), quiet_libraries():
        stored = read_sources(sources, place)
        # One study's usual report is that study's own; any other gets a new folder.
        study = stored.studies[0] if len(stored.studies) == len(sources) == 1 else None
        own = None if output or metrics or slices else study
        folder = own.folder if own else Path(output or place.results / f"{fresh_name()}-report")
        folder = folder.expanduser().absolute()
        try:
            if own is None:
                require_unused(folder)
            analysis = analyse(stored, metrics, slices or {})
            title = study.document["title"] if study else _title(analysis)
            files = _write(analysis, title, folder)
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from None
        report = Report(title, folder, analysis)
        if own and own.folder.parent == place.results.resolve():
            from recbench.reporting.logged import log_figures
            from recbench.store.tracking import attach

            run_id = own.document["mlflow_run"]
            if attach(place, run_id, files, "\n\n".join(report.verdict)):
                log_figures(analysis, place, run_id)
    return report


def _write(analysis: Analysis, title: str, folder: Path) -> list[Path]:
    from recbench.reporting.files import write_page
    from recbench.reporting.views.study.sections import sections

    return write_page(
        "study.html.jinja",
        sections(analysis),
        scope(analysis),
        analysis.records(),
        folder,
        title=title,
        analysis=analysis,
        verdict=points(analysis),
        notes=notes(analysis),
        commands=_commands(analysis),
        draws=DRAWS,
    )


def _title(analysis: Analysis) -> str:
    data = ", ".join(dict.fromkeys(each["dataset"] for each in analysis.documents))
    runs, audits = sum(len(each.runs) for each in analysis.conditions), len(analysis.audited)
    counts = [counted(n, noun) for n, noun in ((runs, "run"), (audits, "audit")) if n]
    about = "Leakage" if analysis.headlines else "Memorization" if audits else "Accuracy"
    return f"{about} on {data}, from {listed(counts)}"


def _commands(analysis: Analysis) -> list[str]:
    studies, program = analysis.studies, os.environ.get("RECBENCH_COMMAND", "recbench")
    cells = {cell for s in studies for kind in ("cells", "audits") for cell in s.members(kind)}
    others = (run for each in analysis.conditions for run in each.runs if run.folder not in cells)
    return [
        *(study.document["command"] for study in studies),
        *(shlex.join([program, *_repeat(run)]) for run in others),
        *(audit.document["command"] for audit in analysis.audited if audit.folder not in cells),
    ]


def _repeat(run: StoredRun) -> list[str]:
    if not run.is_outside:
        return ["eval", "--config", str(run.folder / "config.yaml")]
    model, channel = run.document["settings"]["model"], run.document["channel"]
    files = [model[key] for key in ("export", "clean", "dirty") if key in model]
    flags = {"--channel": channel, "--name": model["name"].partition("-")[2]}
    return ["score", *files, *(word for flag in flags.items() if flag[1] for word in flag)]
