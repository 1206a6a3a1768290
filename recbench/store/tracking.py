"""A clean and a dirty MLflow run, with the same names for what they share."""

import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

from recbench.cache.code import library_versions
from recbench.core import progress
from recbench.core.errors import InputError
from recbench.core.options import flatten
from recbench.core.timing import Timing
from recbench.experiment.chosen import Experiment
from recbench.experiment.outcome import FORMAT
from recbench.experiment.search import Search
from recbench.metrics.results import Comparison, Interval
from recbench.model import Log, metric_name
from recbench.reporting import wording
from recbench.reporting.views.summary import Summary
from recbench.store.faults import explained
from recbench.store.recording import Recording
from recbench.store.server import LONGEST_TEXT, Store, fresh_name
from recbench.store.workspace import Workspace


class Tracker:
    """Opens the runs with their parameters, and logs their results."""

    def __init__(self, runs: Recording, experiment: Experiment, cell: str | None = None) -> None:
        """A study's `cell` names the pair, whose runs then replace those of earlier attempts."""
        self._runs, self._client = runs, runs.store.client
        self.pair = cell or fresh_name()
        self.run_ids: dict[str, str] = {}
        self.url = runs.store.link("pair", self.pair)
        if cell:
            runs.store.forget(cell)
        settings = experiment.settings
        parameters = [Param(name, str(value)) for name, value in _parameters(experiment)]
        fingerprint = experiment.interactions.fingerprint
        data = Dataset(settings.dataset.name, fingerprint[:8], "code", "{}")
        for arm in ("clean", "dirty") if experiment.scenario else ("clean",):
            name = " ".join(filter(None, [settings.model.name, settings.leak.name, arm]))
            tags = {"arm": arm, "pair": self.pair, "recbench.format": str(FORMAT)}
            run_id = self.run_ids[arm] = runs.open(name, tags)
            self._client.log_batch(run_id, params=[Param("arm", arm), *parameters])
            self._client.log_inputs(run_id, [DatasetInput(data)])

    def record(
        self, summary: Summary, logs: dict[str, list[Log]], timings: Sequence[Timing], folder: Path
    ) -> None:
        """Metrics are logged here alone, so a run that fails earlier has none."""
        now = int(time.time() * 1000)
        tags = [RunTag("mlflow.note.content", " ".join([wording.verdict(summary), *summary.notes]))]
        parameters = [Param("channel", summary.leak.channel)] if summary.leak else []
        if summary.served:
            parameters.append(Param("endpoint.version", "; ".join(summary.served)[:LONGEST_TEXT]))
        shared = [*_mitigated(summary), *_times(timings)]
        with self._runs.logging(folder):
            for arm, run_id in self.run_ids.items():
                self._runs.store.add_files(run_id, *folder.iterdir())
                figures = dict([*_figures(summary.comparison, arm), *shared])
                self._client.log_batch(run_id, _metrics(figures, logs[arm], now), parameters, tags)

    def record_search(self, search: Search) -> None:
        """A run for each trial, nested under the clean run."""
        parent, now = self.run_ids["clean"], int(time.time() * 1000)
        for run_id in self.run_ids.values():
            self._client.log_param(run_id, "trials", len(search.trials))
        for number, trial in enumerate(search.trials):
            tags = {"mlflow.parentRunId": parent, "recbench.format": str(FORMAT), "arm": "trial"}
            tags |= {"error": trial.error[:LONGEST_TEXT]} if trial.error else {}
            tags |= {"best": "true"} if number == search.best else {}
            run_id = self._runs.open(f"trial {number + 1}", tags | {"trial_of": self.pair})
            values = {metric_name(f"valid_{search.metric}"): trial.value}
            parameters = [Param(f"model.{name}", str(v)) for name, v in trial.options.items()]
            self._client.log_batch(run_id, _metrics(values, [trial.log], now), parameters)
            self._runs.close(run_id, "FAILED" if trial.error else "FINISHED")


def attach(workspace: Workspace, run_id: str, files: list[Path], note: str) -> bool:
    """Add files or folders to a run and set its description, if the run is this workspace's."""
    with explained(workspace):
        try:
            store = Store(workspace)
        except InputError as error:
            # The files are written, and whoever asked for them must still be told where.
            with progress.showing(True):
                progress.say(f"Not logged: {error}")
            return False
        if not store.owns(run_id):
            progress.say(f"Not logged: {workspace.store_name} has no such run of this workspace.")
            return False
        store.add_files(run_id, *files)
        store.client.set_tag(run_id, "mlflow.note.content", note[:LONGEST_TEXT])
    return True


def _metrics(values: dict[str, float | None], logs: list[Log], now: int) -> list[Metric]:
    curves: dict[str, list[tuple[int, float]]] = {}
    for log in logs:
        values = values | log.values
        curves |= log.curves
    curves |= {name: [(0, value)] for name, value in values.items() if value is not None}
    return [Metric(name, y, now, x) for name, curve in curves.items() for x, y in curve]


def _parameters(experiment: Experiment) -> Iterator[tuple[str, object]]:
    logged_apart = {"format", "backbone", "trials"}
    settings = experiment.settings.model_dump(mode="json", exclude=logged_apart)
    settings["mitigations"] = settings["mitigations"] or None
    settings["endpoint"] = settings["endpoint"] if experiment.endpoint else None
    settings["protocol"] = experiment.task.protocol
    settings["device"] = experiment.device.description
    settings["data"] = {"fingerprint": experiment.interactions.fingerprint}
    settings["rows"] = experiment.rows.counts()
    settings["version"] = library_versions()
    if backbone := experiment.backbone:
        pinned = {"name": backbone.source, "revision": backbone.revision}
        settings["backbone"] = backbone.options.model_dump() | pinned
    for name, value in flatten(settings).items():
        if value is not None:
            yield name.removesuffix(".name"), value


def _figures(comparison: Comparison, arm: str) -> Iterator[tuple[str, float | None]]:
    """The arm's own scores. Differences belong to the pair, so both runs carry them."""
    for result in comparison.results:
        name = metric_name(f"{result.metric}_{result.slice}")
        yield name, getattr(result, arm)
        yield f"baseline/{name}", result.baseline
        yield from _with_interval(f"delta/{name}", result.delta, result.ci)
        yield from _with_interval(f"relative/{name}", result.relative, result.relative_ci)
    for effect in comparison.exposure_effects:
        name = metric_name(f"delta/{effect.metric}_exposure")
        yield from _with_interval(name, effect.delta, effect.ci)


def _mitigated(summary: Summary) -> Iterator[tuple[str, float | None]]:
    for result in summary.mitigations:
        label = "_".join(re.findall(r"[\w-]+", result.mitigation))[:150]
        for effect, value in result.effects.items():
            name = f"mitigation/{label}/{result.metric}_{effect}"
            yield from _with_interval(name, value, result.ci[effect])


def _times(timings: Sequence[Timing]) -> Iterator[tuple[str, float | None]]:
    for timing in timings:
        label = "_".join(re.findall(r"\w[\w-]*", timing.stage))[:150] or "stage"
        yield f"seconds/{label}", timing.seconds
        yield f"cached/{label}", timing.cached if timing.built or timing.cached else None


def _with_interval(
    name: str, value: float | None, ci: Interval | None
) -> Iterator[tuple[str, float | None]]:
    yield name, value
    if ci:
        yield from ((f"{name}_ci_low", ci[0]), (f"{name}_ci_high", ci[1]))
