"""The plugins that a cell's settings name, checked without reading any data."""

from typing import Any

from recbench.core.errors import InputError
from recbench.core.options import Choice, Options
from recbench.core.registry import Registry
from recbench.data.loading import choose_dataset
from recbench.detection.options import AuditSettings
from recbench.detection.scoring import resolve_detectors
from recbench.experiment.mitigation_specs import resolve_mitigations
from recbench.settings import Settings
from recbench.tasks.choice import TASKS, choose_metrics

Plugins = list[tuple[type[Any], Options]]


def plugins_of(settings: Settings | AuditSettings, registry: Registry) -> Plugins:
    if isinstance(settings, AuditSettings):
        found = [registry.resolve("probe", each, "probe") for each in settings.audit.probes]
        found += resolve_detectors(settings.audit, registry)
    else:
        found = _of_evaluation(settings, registry)
    dataset = choose_dataset(settings.dataset, {}, registry)
    found.append((type(dataset), dataset.options))
    if typed_in := [plugin.name for plugin, _ in found if plugin.__module__ == "__main__"]:
        raise InputError(
            f"Workers cannot find the plugin {typed_in[0]}, which a script or notebook defines. "
            "Move it to a file of its own, and name that file's folder in `plugins`."
        )
    return found


def _of_evaluation(settings: Settings, registry: Registry) -> Plugins:
    if settings.leak.name is None and settings.leak.options:
        option = next(iter(settings.leak.options))
        raise InputError(f"leak.{option} is set, but no leak is named. Add `leaks: [NAME]`.")
    choices = [("model", settings.model, "model")]
    choices += [("scenario", settings.leak, "leak")] if settings.leak.name is not None else []
    baseline = Choice(name=settings.baseline or TASKS[settings.task.name].baseline)
    found = [registry.resolve(*each) for each in (*choices, ("model", baseline, "baseline"))]
    metrics = choose_metrics(settings.task, found[0][0], registry)
    found += [(metric.plugin, metric.options) for metric in metrics]
    return found + resolve_mitigations(settings, registry)


def with_defaults(settings: Settings | AuditSettings, registry: Registry) -> list[Any]:
    """The same for two cells that differ only in whether they name a default."""
    plugins = [(plugin.name, options) for plugin, options in plugins_of(settings, registry)]
    # An option that is named is kept out of a search, even if its value is the default.
    searched = settings.model if isinstance(settings, Settings) and settings.trials else None
    rest = settings.model_dump(mode="json", exclude={"model", "leak", "mitigations", "dataset"})
    return [plugins, searched, rest]
