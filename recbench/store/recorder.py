"""Recording a command's result: its folder in the workspace, and its runs in MLflow."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from recbench.core import progress
from recbench.core.errors import InputError
from recbench.core.timing import stopwatch, timed
from recbench.results.audit import AuditResult
from recbench.results.base import Document
from recbench.results.evaluation import EvalResult
from recbench.results.files import AUDIT, RESULT
from recbench.results.labels import Labels
from recbench.results.logged import RunData
from recbench.store import pages
from recbench.store.faults import at_work, cause_of, explained
from recbench.store.journal import JOURNAL, Entry, Journal, JournalRun
from recbench.store.outages import waiting
from recbench.store.publishing import Files, adding_to, new_folder, replace_file, write
from recbench.store.server import Store, fresh_name
from recbench.store.workspace import Workspace


class Recorder(Store):
    """Opens MLflow runs, publishes a result's folder, and only then logs its figures.

        with Recorder.start(workspace, AuditResult, cell) as recorder:
            run_id = recorder.open("audit", RunData(params, tags={"pair": recorder.name}))
            result = ...
            recorder.publish(recorder.folder("audit"), {AUDIT: result, REPLIES: table})
            recorder.finish({run_id: run_data(result)})

    Runs that are still open after an error or an interruption are marked failed or killed.
    A study's cell also keeps a journal of its runs in its folder, which `log_stored` reads.
    """

    @timed("mlflow")
    def __init__(
        self, workspace: Workspace, document: type[Document], cell: str | None, is_copy: bool
    ) -> None:
        self.workspace, self._is_cell = workspace, cell is not None
        self.name, self._format = cell or fresh_name(), document.current_format()
        self.labels = Labels() if cell else workspace.labels
        """For the result's document, and the name of its runs."""
        self._scope = ExitStack()
        self._views: dict[str, str] = {}
        self._open: list[str] = []
        self._published: list[Path] = []
        self._journal: dict[str, JournalRun] = {}
        self._connect(cell, is_copy)

    def _connect(self, cell: str | None, is_copy: bool) -> None:
        super().__init__(self.workspace)
        self.check_artifact_store()
        for tag in ("trial_of", "pair") if cell else ():
            for run in self.runs(tag, self.name, anywhere=not is_copy):
                if run.info.status == "RUNNING":
                    self.close(run.info.run_id, "KILLED")
                self.client.delete_run(run.info.run_id)

    @classmethod
    @contextmanager
    def start(
        cls,
        workspace: Workspace,
        document: type[Document],
        cell: str | None = None,
        is_copy: bool = False,
    ) -> Iterator["Recorder"]:
        """Finds out at once whether the workspace and its store can take a `document`.

        A study's `cell` becomes the recorder's `name`, and the runs of earlier attempts, which
        have it as their tag `pair` or `trial_of`, are deleted. For a copy of runs that another
        experiment holds, that happens only in this one.
        """
        with stopwatch(), at_work(workspace):
            kind = _Unlogged if workspace.is_shard else cls
            recorder = kind(workspace, document, cell, is_copy)
            try:
                with waiting(), recorder._scope:
                    yield recorder
            except BaseException as error:
                recorder._abandon(error)
                raise

    @timed("mlflow")
    def open(self, title: str, data: RunData, dataset: tuple[str, str] | None = None) -> str:
        """A new run's id. `dataset` is a name and a fingerprint."""
        run_id = self.create_run(title, {**data.tags, "recbench.format": self._format})
        self._open.append(run_id)
        self._journal[run_id] = JournalRun(title=title, dataset=dataset, opening=Entry.of(data))
        self.log(run_id, RunData(data.params, data.metrics))
        if dataset:
            self.log_dataset(run_id, *dataset)
        return run_id

    def close(self, run_id: str, status: str) -> None:
        """End a run that has no files, such as a trial's."""
        self.end_run(run_id, status)
        self._note(run_id, status=status)
        self._open = [other for other in self._open if other != run_id]

    def find(self, tag: str, value: str) -> str | None:
        """The id of an earlier run of this workspace, which `finish` can add to."""
        return next((str(run.info.run_id) for run in self.runs(tag, value)), None)

    def gather(self, tag: str, run_ids: Collection[str], former: Mapping[str, str]) -> None:
        """Give the tag to these runs and no others.

        They also get the user's tags, in place of the `former` ones.
        """
        tagged = {run.info.run_id: run.data.tags for run in self.runs(tag, "true")}
        wanted = {tag: "true", **self.labels.tags}
        for run_id in tagged.keys() - run_ids:
            self.client.delete_tag(run_id, tag)
        for run_id in run_ids:
            own = tagged.get(run_id, {})
            for key, _ in (own.items() & former.items()) - wanted.items():
                self.client.delete_tag(run_id, key)
            if not wanted.items() <= own.items():
                self.log(run_id, RunData(tags=wanted))

    def link_to_gathered(self, tag: str) -> str:
        return self._link(tag, f"tags.{tag}='true'", ())

    def link(self, tag: str, *columns: str) -> str:
        """The table of the runs whose tag is the recorder's `name`, with further columns."""
        return self._link(self.name, f"tags.{tag}='{self.name}'", columns)

    def _link(self, key: str, search: str, columns: Sequence[str]) -> str:
        # An outage must not come between the training and its files, so `finish` saves the view.
        self._views[key] = pages.view(search, columns)
        return self.table_url(key)

    def folder(self, *words: str | None) -> Path:
        """The place for this result, under the recorder's `name` followed by `words`."""
        name = "-".join(filter(None, [self.name, *words]))
        return self.workspace.results / name.replace(":", "-")

    def publish(self, folder: Path, files: Files, keep_others: bool = False) -> None:
        """All of the files appear, or none. Without `keep_others`, they replace the folder."""
        with (adding_to if keep_others else new_folder)(folder) as unfinished:
            write(unfinished, files)
        self._published = [folder / name for name, content in files.items() if content is not None]
        kept = f"The result is safe in {folder}, but is not logged."
        self._scope.enter_context(explained(self.workspace, kept))

    def finish(self, runs: Mapping[str, RunData], status: str = "FINISHED") -> None:
        """Give each run a copy of the published files, and its data. Then end them all."""
        for key, view in self._views.items():
            self.client.set_experiment_tag(self.experiment_id, pages.view_tag(key), view)
        for run_id, data in runs.items():
            self.add_files(run_id, *self._published)
            self.log(run_id, data)
            self._note(run_id, closing=Entry.of(data))
        for run_id in runs:
            self.close(run_id, status)
        if self._is_cell:
            journal = Journal(runs=self._journal, files=[file.name for file in self._published])
            replace_file(self._published[0].with_name(JOURNAL), journal)

    def _note(self, run_id: str, **news: object) -> None:
        if run_id in self._journal:
            self._journal[run_id] = self._journal[run_id].model_copy(update=news)

    def _abandon(self, error: BaseException) -> None:
        """What the store cannot take now, the next command marks as killed."""
        has_failed = isinstance(error, Exception)
        with suppress(Exception), waiting(False):
            for run_id in self._open:
                if has_failed:
                    self.log(run_id, RunData(tags={"error": str(error) or cause_of(error)}))
                self.close(run_id, "FAILED" if has_failed else "KILLED")


class _Unlogged(Recorder):
    """A shard's recorder. It keeps the journal, and never contacts MLflow."""

    def _skip(self, *_: object, **__: object) -> None:
        pass

    _connect = log = log_dataset = add_files = end_run = _skip

    def create_run(self, title: str, tags: Mapping[str, object]) -> str:
        return f"unlogged-{len(self._journal) + 1}"

    def link(self, tag: str, *columns: str) -> str:
        return ""


def log_stored(
    workspace: Workspace, cell: str, folder: Path, result: EvalResult | AuditResult
) -> None:
    """Make a finished cell's runs from its journal, and put their ids into its result.

    If they are in another experiment they stay there, and this one gets copies, once.
    """
    journal, store = Journal.read(folder / JOURNAL), Store(workspace)
    logged = store.runs("pair", cell, anywhere=True)
    finished = [run for run in logged if run.info.status == "FINISHED"]
    is_copy = {run.info.run_id for run in finished}.issuperset(result.run_ids)
    here = (run for run in finished if run.info.experiment_id == store.experiment_id)
    copies = {run.data.tags["arm"]: run.info.run_id for run in here}
    if is_copy and len(copies) == len(result.run_ids):
        _name_runs(folder, result, copies, store.table_url(cell))
        return
    with Recorder.start(workspace, type(result), cell, is_copy) as recorder:
        new_ids: dict[str, str] = {}
        arms, closings = {}, {}
        for former, run in journal.runs.items():
            # A trial names its parent.
            tags = {name: new_ids.get(value, value) for name, value in run.opening.tags.items()}
            opening = RunData(run.opening.params, run.opening.metrics, tags)
            new_ids[former] = run_id = recorder.open(run.title, opening, run.dataset)
            if run.closing:
                arms[tags["arm"]], closings[run_id] = run_id, RunData(**vars(run.closing))
            else:
                recorder.close(run_id, run.status)
        _name_runs(folder, result, arms, recorder.link("pair"))
        recorder._published = [folder / file for file in journal.files]
        recorder.finish(closings)


def _name_runs(
    folder: Path, result: EvalResult | AuditResult, arms: dict[str, str], url: str
) -> None:
    links: dict[str, object] = {"mlflow_url": url}
    if isinstance(result, EvalResult):
        name, links["mlflow"] = RESULT, result.mlflow | arms
    else:
        name, links["mlflow_run"] = AUDIT, arms["audit"]
    replace_file(folder / name, result.model_copy(update=links))


def attach(workspace: Workspace, run_id: str, files: Sequence[Path], data: RunData) -> bool:
    """Add files or folders, and what is new in `data`, to a finished run of this workspace."""
    with explained(workspace):
        try:
            store = Store(workspace)
        except InputError as error:
            # The files are written, and whoever asked for them must still be told where.
            progress.say(f"Not logged: {error}", always=True)
            return False
        if not store.owns(run_id):
            progress.say(f"Not logged: {workspace.store_name} has no such run of this workspace.")
            return False
        with waiting():
            store.add_files(run_id, *files)
            store.log(run_id, data, known=store.client.get_run(run_id).data.metrics)
    return True
