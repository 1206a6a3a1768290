"""Reaching a workspace's MLflow runs, by a client or by a link."""

import secrets
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from recbench.cache.sessions import current_session, live_sessions
from recbench.core import progress
from recbench.core.errors import RecbenchError
from recbench.core.log import metric_name
from recbench.core.quiet import quiet_libraries
from recbench.results.logged import RunData
from recbench.store import database, pages
from recbench.store.artifacts import names_at, require_writable, upload
from recbench.store.connection import connect, require_active
from recbench.store.database import OWNER
from recbench.store.faults import StoreFault, explained
from recbench.store.journal import as_texts
from recbench.store.outages import ask, waiting
from recbench.store.ports import home_of
from recbench.store.workspace import EXPERIMENT, Workspace

_SESSION = "recbench.session"
_MARK = pages.view_tag(pages.ALL_RUNS)


def fresh_name() -> str:
    """Hundreds of jobs may start in one second, and a result replaces one of the same name."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(6)}"


class Store:
    """A workspace's runs. New ones go to the command's experiment, made when it is first needed.

    Opening it marks as killed the runs whose process has died.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        with FileLock(workspace.mlruns / ".lock"):
            self.client, self._found = connect(workspace)
            self._owner = workspace.identity()
        with waiting():
            self._close_abandoned()

    @property
    def experiment_id(self) -> str:
        return str(self._experiment.experiment_id)

    def create_run(self, title: str, tags: Mapping[str, object]) -> str:
        origin = {OWNER: self._owner, _SESSION: current_session()}
        own = as_texts({**self.workspace.labels.tags, **tags, **origin})
        return str(self.client.create_run(self.experiment_id, None, own, title[:200]).info.run_id)

    def log(self, run_id: str, data: RunData, known: Mapping[str, float] = {}) -> None:
        """Figures that are `known` to the run already are not logged again."""
        from mlflow.entities import Metric, Param, RunTag

        metrics, now = [], int(time.time() * 1000)
        for given, value in data.metrics.items():
            name = metric_name(given.replace(":", "-"))
            if isinstance(value, Sequence):
                metrics += [Metric(name, y, now, step) for step, y in value]
            elif value not in (None, known.get(name)):
                metrics.append(Metric(name, value, now, 0))
        params = [Param(*each) for each in as_texts(data.params).items()]
        tags = [RunTag(*each) for each in as_texts(data.tags).items()]
        self.client.log_batch(run_id, metrics, params, tags)

    def log_dataset(self, run_id: str, name: str, fingerprint: str) -> None:
        from mlflow.entities import Dataset, DatasetInput

        inputs = [DatasetInput(Dataset(name, fingerprint[:8], "code", "{}"))]
        try:
            self.client.log_inputs(run_id, inputs)
        except StoreFault:
            # Of two runs that bring a new data set at once, MLflow refuses one.
            self.client.log_inputs(run_id, inputs)

    def end_run(self, run_id: str, status: str) -> None:
        self.client.set_terminated(run_id, status)

    def runs(self, tag: str, value: str, anywhere: bool = False) -> list[Any]:
        """This workspace's runs that have the tag, and are not deleted."""
        return self._search(f"tags.`{tag}` = '{value}'", anywhere)

    def owns(self, run_id: str) -> bool:
        return bool(self._search(f"attributes.run_id = '{quote(run_id)}'", anywhere=True))

    def add_files(self, run_id: str, *paths: Path) -> None:
        """Files or folders, in place of any of the same names."""
        place = self.client.get_run(run_id).info.artifact_uri
        for path in paths:
            ask(self.workspace.store_name, upload, path, place, self.client)

    def check_artifact_store(self) -> None:
        """Files go there only after all training, so a test file goes first."""
        require_writable(self._experiment.artifact_location, self.client, self.workspace)

    def add_view_of_all_runs(self, experiment_id: str) -> None:
        self.client.set_experiment_tag(experiment_id, _MARK, pages.view_of_all_runs())

    def table_url(self, key: str) -> str:
        return pages.table_url(home_of(self.workspace), self.experiment_id, key)

    @cached_property
    def _experiment(self) -> Any:
        with waiting(), FileLock(self.workspace.mlruns / ".lock"):
            experiment = self._found or self._create_experiment()
            require_active(experiment, self.workspace)
            if _MARK not in experiment.tags:
                self.add_view_of_all_runs(experiment.experiment_id)
        return experiment

    def _all_experiments(self) -> list[str]:
        """A shared server has many others. Release 0.1.0 left its own unmarked."""
        marked = self.client.search_experiments(filter_string=f"tags.`{_MARK}` != ''")
        found = filter(None, [*marked, self.client.get_experiment_by_name(EXPERIMENT)])
        return list({each.experiment_id for each in found if each.lifecycle_stage == "active"})

    def _search(self, condition: str, anywhere: bool) -> list[Any]:
        among = self._all_experiments() if anywhere else [self.experiment_id]
        only = f"{condition} and tags.`{OWNER}` = '{self._owner}'"
        return list(self.client.search_runs(among, only, max_results=50_000)) if among else []

    def _close_abandoned(self) -> None:
        if not (running := self._search("attributes.status = 'RUNNING'", anywhere=True)):
            return
        with live_sessions(self.workspace.stages) as live:
            dead = [run.info.run_id for run in running if run.data.tags.get(_SESSION) not in live]
        for run_id in dead:
            # Its session may have ended well since the search.
            if self.client.get_run(run_id).info.status == "RUNNING":
                self.client.set_terminated(run_id, "KILLED")

    def _create_experiment(self) -> Any:
        # An MLflow server keeps the artifacts where it sees fit.
        own = None if self.workspace.web_server else self.workspace.artifacts.as_uri()
        tags = {"mlflow.experimentKind": "custom_model_development"}
        tags[_MARK] = pages.view_of_all_runs()
        name = self.workspace.experiment
        if found := self.client.get_experiment_by_name(name):
            return found
        try:
            return self.client.get_experiment(self.client.create_experiment(name, own, tags))
        except StoreFault:
            # Another workspace that shares the store may have been quicker.
            if found := connect(self.workspace)[1]:
                return found
            raise


def logged_files(workspace: Workspace, run_ids: Sequence[str]) -> set[str]:
    """The first run's artifacts; none unless all the runs are finished and in the experiment."""
    if workspace.uses_sqlite and not workspace.database.is_file():
        return set()
    client, experiment = connect(workspace)
    named = ", ".join(f"'{quote(run_id)}'" for run_id in run_ids)
    finished = f"attributes.run_id IN ({named}) and attributes.status = 'FINISHED'"
    found = client.search_runs([experiment.experiment_id], finished) if experiment else []
    if len(found) < len(run_ids):
        return set()
    return ask(workspace.store_name, names_at, client.get_run(run_ids[0]).info.artifact_uri, client)


def settle(workspace: Workspace) -> None:
    """For commands that only read: follow a move and close dead runs, if there is need."""
    if not (workspace.uses_sqlite and workspace.mlruns.is_dir()):
        return
    try:
        if database.former_places(workspace) or database.has_running_runs(workspace.database):
            with quiet_libraries(), explained(workspace):
                Store(workspace)
    except (RecbenchError, OSError) as error:
        progress.say(f"The MLflow store could not be brought up to date: {error}", always=True)
