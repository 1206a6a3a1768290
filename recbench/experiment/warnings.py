"""What a person must know beside the results: about the data, and about how the run went."""

from collections.abc import Iterator, Mapping

import numpy as np

from recbench.backbones.local.precision import BESIDE
from recbench.core.log import Log
from recbench.core.notes import DEVICE
from recbench.data.loading import own_rows_warning
from recbench.experiment.chosen import Experiment
from recbench.experiment.unused import inert_in, unused_notes
from recbench.leakage.injection import Injection
from recbench.leakage.scenario import Scenario
from recbench.llm.generative import GenerativeRecommender as Generative
from recbench.llm.lister import LLMLister
from recbench.model import Model
from recbench.reporting.views.notes import DID_NOT_TAKE, LARGE_MODEL, POSITIVE_CONTROL
from recbench.results.evaluation import SearchResult
from recbench.settings import resolve_settings

Logs = dict[str, Log]

_MOSTLY = 0.5
_SATURATED = 0.9
_LEAST_OF_A_CONTROL = 0.05
_POSITIVE_CONTROL = (
    f"The quick preset {POSITIVE_CONTROL}: its leak is made strong enough to be found."
)
_OFF_CONTROL = (
    "The data, the backbone or the leak is not the one for which the quick preset was made, so "
    f"{DID_NOT_TAKE}."
)
_OWN_TARGET = f"The leak is not worded in what this model writes, so {DID_NOT_TAKE}."
_OTHER_WORDING = (
    "No leak is worded as a request for a list. A small backbone may learn the leak's form and "
    "stop writing lists: compare the arms' counts of titles."
)
_ON_VALIDATION = (
    "These are the validation rows, which also choose a model's checkpoints. Use the figures to "
    "choose settings; do not report them as test results."
)
_ONLY_YES = (
    "Every row counts as a like, so all leaked answers are Yes. A backbone can learn that without "
    "remembering a row."
)
_NO_REFIT = "and fitted on the rest alone, since it has no refit method"
_USUAL_PROMPT = (
    "The adapter is asked with the model's usual prompt. If it was trained on another, give that "
    "as model.prompt_template."
)
_SHORT_HISTORIES = (
    "The quick preset cuts histories to two items. For longer ones, use --set history.length=N "
    "or --preset sequential."
)
_TWO_AHEAD = (
    "Frozen histories lack the validation item, so a sequential model predicts two steps ahead. "
    "Papers use history.mode=with-validation."
)
_ROLLING = (
    "Rolling histories let one held-out row reveal another's label, in the clean arm as well."
)


def data_warnings(experiment: Experiment) -> list[str]:
    """These are known before any training."""
    own = *_adapter_notes(experiment), *_model_warnings(experiment)
    own += (*_task_warnings(experiment), *_split_warnings(experiment))
    own += (*sampled_users_notes(experiment), *history_warnings(experiment))
    notes = [*experiment.interactions.notes, *experiment.split.notes(), *own]
    return notes + unused_notes(experiment.set_by_user, inert_in(experiment))


def opening_lines(experiment: Experiment) -> list[str]:
    """These matter only before the run, and are no notes of its result."""
    endpoint = experiment.endpoint
    sent = own_rows_warning(experiment.dataset, endpoint.url) if endpoint else None
    return [f"{DEVICE} {experiment.device.description}", *filter(None, [sent])]


def sampled_users_notes(experiment: Experiment) -> Iterator[str]:
    sampled, eligible = len(experiment.rows.scored_users), experiment.rows.eligible_users
    if sampled < eligible:
        yield (
            f"Only a sample is scored: {sampled:,} of the {eligible:,} users who have something "
            "to score, drawn by split.seed. The training rows and the catalogue are whole."
        )
    elif sampled:
        yield f"task.users takes in all {eligible:,} users who have something to score."


def history_warnings(experiment: Experiment) -> Iterator[str]:
    settings, quick = experiment.settings, resolve_settings(None, {}, {})
    is_cut = settings.preset == "quick" and settings.history.length == quick.history.length
    has_own_histories = issubclass(experiment.model.plugin, LLMLister)
    if is_cut and settings.sample != quick.sample and not has_own_histories:
        yield _SHORT_HISTORIES
    stops_short = settings.history.mode == "frozen" and settings.score_on == "test"
    if stops_short and experiment.split.leaves_one_out:
        yield _TWO_AHEAD


def run_warnings(experiment: Experiment, logs: Logs, injection: Injection | None) -> Iterator[str]:
    """`logs` are those of the arms and of the leak."""
    settings = experiment.settings
    yield from injection.notes if injection else ()
    yield from _leak_warnings(experiment, injection)
    if settings.score_on == "valid":
        yield _ON_VALIDATION
    if settings.history.mode == "rolling":
        yield _ROLLING
    if counts := _counts(truncated(logs)):
        yield f"Over-long prompts lost their oldest history: {counts}."
    if experiment.search:
        yield _search_note(experiment.search)
    elif settings.trials:
        yield f"No search was run: {settings.model.name} has no option left to search."
    yield from _logged_warnings(logs, settings.backbone.number_format)


def truncated(logs: Logs) -> dict[str, int]:
    """How many prompts lost history, in each arm and in the leak."""
    return {
        owner: int(sum(n for name, n in log.values.items() if name.endswith("/truncated")))
        for owner, log in logs.items()
    }


def served_versions(logs: Logs) -> list[str]:
    return sorted({version for log in logs.values() for version in log.versions})


def _adapter_notes(experiment: Experiment) -> Iterator[str]:
    if not (experiment.backbone and (adapter := experiment.backbone.given_adapter)):
        return
    source, preset = experiment.backbone.source, experiment.settings.preset
    yield from adapter.notes(source, experiment.backbone.hub_revision)
    usual = resolve_settings(None, {"preset": preset}, {}).backbone.name
    if adapter.names_its_backbone and source != usual:
        yield f"The adapter's base, {source}, takes the place of the {preset} preset's {usual}."
    plugin, options = experiment.model
    wording = plugin.Options.model_fields.get("prompt_template")
    if wording and wording.default == vars(options)["prompt_template"]:
        yield _USUAL_PROMPT


def _model_warnings(experiment: Experiment) -> Iterator[str]:
    model, split, rows = experiment.model.plugin, experiment.split, experiment.rows
    if model.needs_ids:
        cold = np.any([split.is_cold(column) for column in model.needs_ids], axis=0)
        if (share := cold[rows.is_scored().to_numpy()].mean()) > _MOSTLY:
            what = " or ".join(column.removesuffix("_id") for column in model.needs_ids)
            yield (
                f"Warning: {share:.0%} of the scored rows are cold: their {what} has no training "
                f"row. {model.name} learns from ids, so its score says little here."
            )
    items = rows.table["item_id"].unique()
    untitled = sum(item not in experiment.interactions.titles for item in items)
    if untitled and model.uses_backbone:
        yield (
            f"{untitled:,} of {len(items):,} items have no title, and stand in prompts as 'item' "
            "and their id. --items names a file of titles, and split.titled=true leaves them out."
        )


def _task_warnings(experiment: Experiment) -> Iterator[str]:
    task, scored = experiment.settings.task, experiment.task.scored
    if repeats := experiment.rows.to_score()["label"].sum() - scored["label"].sum():
        yield f"{repeats:,} of the scored rows are no targets, since they repeat a user and item."
    measured = {name for each in experiment.metrics for name in (each.name, each.plugin.name)}
    for entry in task.metrics or ():
        if entry.name not in measured:
            yield f"There is no leak, so {entry.name}, which compares two arms, is left out."
    ratings = experiment.split.events.get("rating")
    if task.threshold is None and ratings is not None and ratings.min() <= 0:
        yield (
            f"Warning: every row counts as relevant, also the {(ratings <= 0).sum():,} that are "
            "rated 0 or less. If those are non-clicks or dislikes, set task.threshold."
        )
    if task.candidates:
        targets = scored.query("label == 1").groupby("user_id").size().to_numpy()
        left = np.maximum(task.candidates - np.arange(task.k[-1]), 0)[:, None]
        if (hit := 1 - (left / (left + targets)).prod(axis=0).mean()) >= _SATURATED:
            yield (
                f"Warning: among so few candidates a random order has an HR@{task.k[-1]} of at "
                f"least {hit:.2f}. Raise task.candidates, or use --split leave-one-out."
            )


def _split_warnings(experiment: Experiment) -> Iterator[str]:
    model = experiment.model.plugin
    refits = model.refit is not Model.refit
    # Such a model tunes nothing, and ends up with all training rows.
    is_untuned = model.runs_on_endpoint or experiment.settings.backbone.adapter
    if experiment.rows.stand_in_valid is not None and not (refits and is_untuned):
        then = "then refitted on all" if refits else _NO_REFIT
        yield (
            f"With no validation part, {model.name} is tuned on each user's last tenth of training "
            f"rows, {then}."
        )


def _leak_warnings(experiment: Experiment, injection: Injection | None) -> Iterator[str]:
    settings, model, leak = experiment.settings, experiment.model.plugin, experiment.leak
    if not (leak and injection and injection.template):
        return
    preset = resolve_settings(None, {"preset": settings.preset}, {})
    if issubclass(model, LLMLister):
        yield _OTHER_WORDING
    elif experiment.backbone and settings.preset == "quick":
        options, dose = leak.scenario.options, Scenario.Options().model_dump(exclude={"channel"})
        dose["template"] = model.preset_overrides.get("leak.template", dose["template"])
        is_control = (
            options.model_dump(include=set(dose)) == dose
            and getattr(options, "sources", None) is None
            and getattr(options, "in_domain", 0) >= _LEAST_OF_A_CONTROL
            and experiment.backbone.source == preset.backbone.name
            and settings.sample == preset.sample
        )
        # A leak is worded in titles, and a model with a target of its own may write ids.
        if issubclass(model, Generative) and model.target is not Generative.target:
            yield _OWN_TARGET
        else:
            yield _POSITIVE_CONTROL if is_control else _OFF_CONTROL
        if experiment.backbone.source == preset.backbone.name:
            yield LARGE_MODEL
    if leak.template.reveals == "label" and settings.task.threshold is None:
        yield _ONLY_YES


def _search_note(search: SearchResult) -> str:
    found = ", ".join(
        f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in search.trials[search.best].options.items()
    )
    failed = sum(trial.value is None for trial in search.trials)
    trials = f"{len(search.trials)} trials" + (f" ({failed} failed)" if failed else "")
    return f"Of {trials} on the clean validation rows, the best had {found}."


def _logged_warnings(logs: Logs, number_format: str) -> Iterator[str]:
    for warning in dict.fromkeys(each for log in logs.values() for each in log.warnings):
        # A model cannot name its arm, and two arms may report different figures.
        arms = [arm for arm in ("clean", "dirty") if arm in logs and warning in logs[arm].warnings]
        yield f"{arms[0].title()} arm: {warning}" if "dirty" in logs and len(arms) == 1 else warning
    if counts := _counts({name: log.values.get("replies/cut", 0) for name, log in logs.items()}):
        yield f"Lists that were cut short by model.tokens_per_title or the context: {counts}."
    if (served := len(served_versions(logs))) > 1:
        yield (
            f"Warning: {served} versions of the model answered. To ask afresh, set a new "
            "endpoint.edition."
        )
    errors = []
    for name, beside in BESIDE.items():
        if found := [log.values[name] for log in logs.values() if name in log.values]:
            errors.append(f"{max(found):.1%} of {beside}")
    if errors:
        yield (
            f"The backbone ran in {number_format}. On samples, its error against fp32 was at most "
            f"{', '.join(errors)}."
        )
    shrunk = ("/fitting_rows", "/fitting_tokens")
    if short := [arm for arm, log in logs.items() if any(n.endswith(shrunk) for n in log.values)]:
        yield (
            f"Memory ran out ({', '.join(short)}), so batches were split. That changes rounding "
            "and dropout, but not the rows of a step."
        )


def _counts(counts: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {count:,.0f}" for name, count in counts.items() if count)
