"""`build_report`: one page about stored runs, with nothing trained."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from recbench.analysis.analysis import Analysis
from recbench.analysis.measures import Metrics, OwnSlice
from recbench.core.progress import say
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Folders, Registry
from recbench.reporting.files import write_report
from recbench.reporting.records import study_metrics
from recbench.reporting.report import Report, report_result
from recbench.reporting.views.study.notes import scope
from recbench.reporting.views.study.sections import report_page
from recbench.results.logged import NOTE, RunData
from recbench.store.faults import writing_to
from recbench.store.finding import Source
from recbench.store.publishing import require_unused
from recbench.store.reading import Stored
from recbench.store.recorder import attach
from recbench.store.server import fresh_name
from recbench.store.workspace import Workspace


def build_report(
    *sources: Source,
    metrics: Metrics = (),
    columns: Iterable[str] = (),
    slices: Mapping[str, OwnSlice] | None = None,
    output: str | Path | None = None,
    workspace: str | Path | None = None,
    plugins: Folders = (),
    progress: bool = True,
) -> Report:
    """Write one page, with tables and figures for a paper, from stored runs. Nothing is trained.

    Args:
        *sources: Studies, runs and audits, each a folder, an MLflow run id or a study's name. By
            default, all of the workspace's.
        metrics: Further metrics: names such as `coverage@20`, or a mapping from names to functions
            that are called as scikit-learn's are. The runs' own `task.metrics` need no naming.
        columns: The metrics of the main table, in order, such as `["HR@10", "nDCG@10"]` or
            `"hr@10,ndcg@10"`. By default, the usual two and any `metrics`.
        slices: Further slices, each a function that gives True or False for each of a run's rows.
        output: A new or empty folder for the report.
        workspace: The folder that holds the runs.
        plugins: Folders of metric plugins, beside those of `RECBENCH_PLUGINS`.
        progress: Whether to print progress.
    """
    place, registry = Workspace.at(workspace), Registry(plugins)
    with quiet_libraries(progress):
        stored = Stored(sources, place)
        # One study's usual report is that study's own; any other gets a new folder.
        home = next(iter(stored.studies)) if len(stored.studies) == len(sources) == 1 else None
        own = None if output or metrics or columns or slices else home
        fresh = place.results / f"{fresh_name()}-report"
        folder = Path(own or output or fresh).expanduser().absolute()
        if not own:
            with writing_to(folder):
                require_unused(folder)
        analysis = Analysis(stored, metrics, slices or {}, registry, columns)
        say(*registry.problems)
        result = report_result(analysis, folder, stored.studies[home].title if home else None)
        page = report_page(analysis, result)
        with writing_to(folder):
            files = write_report(page, scope(analysis), result)
        if home and (own or metrics) and home.parent == place.results.resolve():
            data = RunData({}, study_metrics(analysis), {NOTE: "\n\n".join(result.verdict)})
            attach(place, stored.studies[home].mlflow_run, files if own else [], data)
    return Report(result, lambda: analysis)
