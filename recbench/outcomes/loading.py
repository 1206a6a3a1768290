"""`load`: a stored result, as the call that made it returned it."""

from pathlib import Path
from typing import Any

from recbench.analysis.analysis import Analysis
from recbench.core.registry import Folders, Registry
from recbench.outcomes.audit import Audit
from recbench.outcomes.evaluation import Evaluation
from recbench.outcomes.screening import Screening
from recbench.outcomes.sweep import Sweep
from recbench.reporting.report import Report, reopened, report_result
from recbench.results.audit import AuditResult
from recbench.results.evaluation import EvalResult
from recbench.results.files import FINDINGS
from recbench.results.screen import ScreenResult
from recbench.results.study import ReportResult, StudyResult
from recbench.store.finding import Source, find, read_result
from recbench.store.reading import Stored, read_table
from recbench.store.workspace import Workspace


def load(source: Source, *, workspace: str | Path | None = None, plugins: Folders = ()) -> Any:
    """Open a stored `Evaluation`, `Audit`, `Screening`, `Sweep` or `Report`. Nothing is trained.

    `source` is its folder, an MLflow run id or its first eight characters, a run's name, or a
    study's name for its latest sweep. `plugins` names the folders of a report's own metrics.
    """
    place = Workspace.at(workspace)
    folder = find(source, place)
    match result := read_result(folder):
        case EvalResult():
            return Evaluation(result, read_table(result.predictions), folder)
        case AuditResult():
            return Audit(result, folder, read_table(result.replies))
        case ScreenResult():
            return Screening(result, folder, read_table(result.screened_rows))
        case StudyResult():
            return _sweep(result, folder, place, Registry(plugins))
    assert isinstance(result, ReportResult)
    return reopened(result, place, Registry(plugins))


def _sweep(study: StudyResult, folder: Path, place: Workspace, registry: Registry) -> Sweep:
    finished = []
    for name, member in zip([*study.cells, *study.audits], study.members(folder), strict=True):
        result = read_result(member)
        assert isinstance(result, EvalResult | AuditResult)
        finished.append((study.cell_labels.get(name, member.name), result))
    report = None
    if (folder / FINDINGS).is_file():
        report = reopened(ReportResult.read(folder / FINDINGS), place, registry)
    elif finished:
        # Release 0.1.0 stored only the page.
        analysis = Analysis(Stored([folder], place), (), {}, registry)
        report = Report(report_result(analysis, folder, study.title), lambda: analysis)
    return Sweep(folder, study, finished, report)
