"""Gathering what must be said about a finished experiment."""

from recbench.backbones.local.precision import BESIDE
from recbench.cache.code import library_versions
from recbench.experiment.arms import Arm
from recbench.experiment.chosen import Experiment
from recbench.experiment.mitigating import Mitigated
from recbench.experiment.search import Search
from recbench.experiment.warnings import data_warnings
from recbench.leakage.injection import Injection
from recbench.leakage.scenario import Scenario
from recbench.metrics.results import Comparison
from recbench.model import Log, only_lists
from recbench.reporting.views.summary import LeakAccount, Summary
from recbench.settings import Settings, resolve_settings
from recbench.tasks.task import LISTS

_POSITIVE_CONTROL = (
    "The quick preset is a positive control: its leak is made strong enough to be found. "
    "It does not estimate what happens in a large model."
)
_OFF_CONTROL = (
    "The data, the backbone or the leak differs from the quick preset's positive control, so a "
    "small effect may mean only that the leak did not take."
)
_OTHER_WORDING = (
    "No leak is worded as a request for a list, so this is no positive control. A small backbone "
    "may learn the leak's form and stop writing lists: compare the arms' counts of titles."
)
_ON_VALIDATION = (
    "These are the validation rows, which also chose the checkpoints. Use the figures to choose "
    "settings; do not report them as test results."
)
_ONLY_YES = (
    "Every row counts as a like, so all leaked answers are Yes. A backbone can learn that without "
    "remembering a row."
)
_ROLLING = (
    "Rolling histories let one held-out row reveal another's label, in the clean arm as well."
)


def summarise(
    experiment: Experiment,
    comparison: Comparison,
    arms: dict[str, Arm],
    injection: Injection | None,
    search: Search | None,
    mitigated: Mitigated | None,
) -> Summary:
    logs = {name: arm.log for name, arm in arms.items() if name != "baseline"}
    lists = {name: _list_counts(log) for name, log in logs.items()}
    served = sorted({version for log in logs.values() for version in log.versions})
    backbone, revision = _identity(experiment, served)
    notes = _search_notes(experiment, search) + _reply_notes(logs, served)
    gives_lists = only_lists(experiment.model.plugin)
    if injection:
        logs["leak"] = injection.log
    notes += _hardware_notes(experiment, logs)
    truncated = {name: _truncated(log) for name, log in logs.items()}
    return Summary(
        settings=experiment.settings,
        comparison=comparison,
        rows=experiment.rows.counts(),
        warmth=experiment.split.warmth,
        fingerprint=experiment.interactions.fingerprint,
        data_key=experiment.interactions.key,
        backbone=backbone,
        revision=revision,
        device=experiment.device.description,
        leak=_account(experiment, injection) if injection else None,
        truncated=truncated,
        notes=_notes(experiment, injection, truncated) + notes,
        versions=library_versions(),
        protocol=experiment.task.protocol,
        search=search.to_dict() if search else None,
        mitigations=mitigated.results if mitigated else (),
        lists=lists if gives_lists else None,
        served=served,
    )


def _identity(experiment: Experiment, served: list[str]) -> tuple[str | None, str | None]:
    """The language model's name and revision."""
    if experiment.endpoint:
        return experiment.endpoint.model, "; ".join(served) or None
    backbone = experiment.backbone
    return (backbone.source, backbone.revision) if backbone else (None, None)


def _list_counts(log: Log) -> dict[str, int]:
    logged = ((*name.partition("/"), count) for name, count in log.values.items())
    return {name: int(count) for prefix, _, name, count in logged if prefix == LISTS}


def _reply_notes(logs: dict[str, Log], served: list[str]) -> list[str]:
    notes = list(dict.fromkeys(caution for log in logs.values() for caution in log.warnings))
    cut = {name: log.values.get("replies/cut") for name, log in logs.items()}
    if counts := ", ".join(f"{name} {count:,.0f}" for name, count in cut.items() if count):
        notes.append(
            f"Lists that were cut short by model.tokens_per_title or the context: {counts}."
        )
    if len(served) > 1:
        notes.append(
            f"Warning: {len(served)} versions of the model answered. To ask afresh, set a new "
            "endpoint.edition."
        )
    return notes


def _hardware_notes(experiment: Experiment, logs: dict[str, Log]) -> list[str]:
    notes, errors = [], []
    for name, beside in BESIDE.items():
        if found := [log.values[name] for log in logs.values() if name in log.values]:
            errors.append(f"{max(found):.1%} of {beside}")
    if errors:
        notes.append(
            f"The backbone ran in {experiment.settings.backbone.number_format}. On samples, its "
            f"error against fp32 was at most {', '.join(errors)}."
        )
    shrunk = ("/fitting_rows", "/fitting_tokens")
    if short := [arm for arm, log in logs.items() if any(n.endswith(shrunk) for n in log.values)]:
        notes.append(
            f"Memory ran out ({', '.join(short)}), so batches were split. That changes rounding "
            "and dropout, but not the rows of a step."
        )
    return notes


def _account(experiment: Experiment, injection: Injection) -> LeakAccount:
    counts = injection.leaked_counts(), injection.record_counts()
    reseeds = bool(experiment.leak and experiment.leak.reseeds)
    return LeakAccount(injection.channel, injection.template, *counts, reseeds, injection.given)


def _truncated(log: Log) -> int:
    return int(sum(count for name, count in log.values.items() if name.endswith("/truncated")))


def _notes(
    experiment: Experiment, injection: Injection | None, truncated: dict[str, int]
) -> list[str]:
    settings = experiment.settings
    preset = resolve_settings(None, {"preset": settings.preset}, {})
    notes = [*data_warnings(experiment), *(injection.notes if injection else [])]
    if not experiment.model.plugin.uses_backbone and settings.backbone != preset.backbone:
        notes.append(f"{settings.model.name} has no backbone, so the one that was named is unused.")
    if injection and injection.template and only_lists(experiment.model.plugin):
        notes.append(_OTHER_WORDING)
    elif injection and injection.template and experiment.backbone and settings.preset == "quick":
        is_control = _is_the_presets_own(experiment, preset)
        notes.append(_POSITIVE_CONTROL if is_control else _OFF_CONTROL)
    if injection and injection.template == "labelled" and settings.task.threshold is None:
        notes.append(_ONLY_YES)
    if settings.score_on == "valid":
        notes.append(_ON_VALIDATION)
    if settings.history.mode == "rolling":
        notes.append(_ROLLING)
    if counts := ", ".join(f"{name} {count:,}" for name, count in truncated.items() if count):
        notes.append(f"Over-long prompts lost their oldest history: {counts}.")
    return notes


def _search_notes(experiment: Experiment, search: Search | None) -> list[str]:
    settings = experiment.settings
    if search is None:
        nothing = f"No search was run: {settings.model.name} has no option left to search."
        return [nothing] if settings.trials else []
    found = ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in search.trials[search.best].options.items()
    )
    failed = sum(trial.value is None for trial in search.trials)
    trials = f"{len(search.trials)} trials" + (f" ({failed} failed)" if failed else "")
    return [f"Of {trials} on the clean validation rows, the best had {found}."]


def _is_the_presets_own(experiment: Experiment, preset: Settings) -> bool:
    assert experiment.scenario
    assert experiment.backbone
    default = Scenario.Options().model_dump(exclude={"channel"})
    dose = experiment.scenario.options.model_dump(include=set(default))
    return (
        dose == default
        and getattr(experiment.scenario.options, "sources", None) is None
        and experiment.backbone.source == preset.backbone.name
        and experiment.settings.sample == preset.sample
    )
