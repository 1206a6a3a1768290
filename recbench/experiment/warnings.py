"""What a person must know beside the results: about the data, and about how the run went."""

from collections.abc import Mapping

import numpy as np

from recbench.backbones.local.precision import BESIDE
from recbench.core.log import Log
from recbench.data.loading import own_rows_warning
from recbench.experiment.chosen import Experiment
from recbench.experiment.search import Search
from recbench.leakage.injection import Injection
from recbench.leakage.scenario import Scenario
from recbench.model import Model, only_lists
from recbench.settings import Settings, resolve_settings

_MOSTLY = 0.5
_SATURATED = 0.9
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


def data_warnings(experiment: Experiment) -> list[str]:
    """These are known, and said, before any training."""
    checks = (
        _cold_rows,
        _untitled_items,
        _no_targets,
        _non_clicks,
        _few_negatives,
        _stand_in_valid,
    )
    found = (check(experiment) for check in (*checks, _rows_sent))
    return [*experiment.interactions.notes, *experiment.split.notes(), *filter(None, found)]


def run_warnings(
    experiment: Experiment, logs: dict[str, Log], injection: Injection | None, search: Search | None
) -> list[str]:
    """`logs` are those of the arms and of the leak."""
    settings = experiment.settings
    notes = [*(injection.notes if injection else []), *_preset_notes(experiment, injection)]
    template = experiment.leak.template if experiment.leak else None
    is_labelled = injection and injection.template and template and template.reveals == "label"
    if is_labelled and settings.task.threshold is None:
        notes.append(_ONLY_YES)
    if settings.score_on == "valid":
        notes.append(_ON_VALIDATION)
    if settings.history.mode == "rolling":
        notes.append(_ROLLING)
    if counts := _counts(truncated_prompts(logs)):
        notes.append(f"Over-long prompts lost their oldest history: {counts}.")
    notes += _search_notes(experiment, search)
    return notes + _reply_notes(logs) + _hardware_notes(experiment, logs)


def truncated_prompts(logs: dict[str, Log]) -> dict[str, int]:
    return {
        owner: int(sum(n for name, n in log.values.items() if name.endswith("/truncated")))
        for owner, log in logs.items()
    }


def served_versions(logs: dict[str, Log]) -> list[str]:
    return sorted({version for log in logs.values() for version in log.versions})


def _rows_sent(experiment: Experiment) -> str | None:
    endpoint = experiment.endpoint
    return own_rows_warning(experiment.dataset, endpoint.url) if endpoint else None


def _cold_rows(experiment: Experiment) -> str | None:
    model, split = experiment.model.plugin, experiment.split
    if not model.needs_ids:
        return None
    cold = np.any([split.is_cold(column) for column in model.needs_ids], axis=0)
    share = cold[split.events["part"] == experiment.rows.scored_part].mean()
    if share <= _MOSTLY:
        return None
    what = " or ".join(column.removesuffix("_id") for column in model.needs_ids)
    return (
        f"Warning: {share:.0%} of the scored rows are cold: their {what} has no training row. "
        f"{model.name} learns from ids, so its score says little here."
    )


def _untitled_items(experiment: Experiment) -> str | None:
    items = experiment.rows.table["item_id"].unique()
    untitled = sum(item not in experiment.interactions.titles for item in items)
    if not untitled or not experiment.model.plugin.uses_backbone:
        return None
    return (
        f"{untitled:,} of {len(items):,} items have no title, and stand in prompts as 'item' and "
        "their id. --items names a file of titles."
    )


def _no_targets(experiment: Experiment) -> str | None:
    dropped = experiment.rows.to_score()["label"].sum() - experiment.task.scored["label"].sum()
    if not dropped:
        return None
    return f"{dropped:,} of the scored rows are no targets, since they repeat a user and item."


def _non_clicks(experiment: Experiment) -> str | None:
    ratings = experiment.split.events.get("rating")
    if experiment.settings.task.threshold is not None or ratings is None or ratings.min() > 0:
        return None
    return (
        f"Warning: every row counts as relevant, also the {(ratings <= 0).sum():,} that are rated "
        "0 or less. If those are non-clicks or dislikes, set task.threshold."
    )


def _few_negatives(experiment: Experiment) -> str | None:
    task = experiment.settings.task
    if task.candidates is None:
        return None
    targets = experiment.task.scored.query("label == 1").groupby("user_id").size().to_numpy()
    left = np.maximum(task.candidates - np.arange(task.k[-1]), 0)[:, None]
    hit = 1 - (left / (left + targets)).prod(axis=0).mean()
    if hit < _SATURATED:
        return None
    return (
        f"Warning: among so few candidates a random order has an HR@{task.k[-1]} of at least "
        f"{hit:.2f}. Raise task.candidates, or use --split leave-one-out."
    )


def _stand_in_valid(experiment: Experiment) -> str | None:
    if experiment.rows.stand_in_valid is None:
        return None
    model = experiment.model.plugin
    if model.runs_on_endpoint and model.refit is not Model.refit:
        # It tunes nothing, and ends up with all training rows.
        return None
    then = "then refitted on all"
    if model.refit is Model.refit:
        then = "and fitted on the rest alone, since it has no refit method"
    return (
        f"With no validation part, {model.name} is tuned on each user's last tenth of training "
        f"rows, {then}."
    )


def _preset_notes(experiment: Experiment, injection: Injection | None) -> list[str]:
    settings, model = experiment.settings, experiment.model.plugin
    preset = resolve_settings(None, {"preset": settings.preset}, {})
    notes = []
    if not model.uses_backbone and settings.backbone != preset.backbone:
        notes.append(f"{settings.model.name} has no backbone, so the one that was named is unused.")
    if injection and injection.template and only_lists(model):
        notes.append(_OTHER_WORDING)
    elif injection and injection.template and experiment.backbone and settings.preset == "quick":
        is_control = _is_the_presets_own(experiment, preset)
        notes.append(_POSITIVE_CONTROL if is_control else _OFF_CONTROL)
    return notes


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


def _reply_notes(logs: dict[str, Log]) -> list[str]:
    notes = list(dict.fromkeys(warning for log in logs.values() for warning in log.warnings))
    if counts := _counts({name: log.values.get("replies/cut", 0) for name, log in logs.items()}):
        notes.append(
            f"Lists that were cut short by model.tokens_per_title or the context: {counts}."
        )
    if (served := len(served_versions(logs))) > 1:
        notes.append(
            f"Warning: {served} versions of the model answered. To ask afresh, set a new "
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


def _counts(counts: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {count:,.0f}" for name, count in counts.items() if count)
