"""Options that the user has set, but that cannot act."""

from collections.abc import Iterable

from recbench.backbones.lora import Lora
from recbench.core.grouping import group_by
from recbench.core.notes import NO_TIMES, UNUSED
from recbench.core.registry import Registry
from recbench.detection.options import AuditSettings
from recbench.detection.scoring import FOLLOW_MIN_K, resolve_detectors
from recbench.experiment.chosen import Experiment
from recbench.leakage.templates import OwnText
from recbench.llm.generative import GenerativeRecommender
from recbench.llm.lister import LLMLister
from recbench.llm.recommender import LLMRecommender
from recbench.model import Model
from recbench.settings import Settings
from recbench.tasks.choice import TASKS
from recbench.training.plan import Training

Inert = dict[str, str]
"""Why each of some options, or groups of options, cannot act."""

LEAK_TRAINING = ("leak.lora", "leak.training")
OF_SCORING = ("task.k", "task.users", "task.candidates", "task.sampling", "task.metrics")
_OF_TUNING = ("samples", "validate_every", "validation_rows", "patience")
_MOST_NAMED = 4


def unused_notes(set_by_user: Iterable[str], inert: Inert) -> list[str]:
    notes = []
    for group, names in group_by(set_by_user, lambda name: group_of(name, inert)).items():
        if group:
            more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
            subject = f"{', '.join(names[:_MOST_NAMED])}{more} {'are' if names[1:] else 'is'}"
            notes.append(inert[group] + UNUSED.format(subject))
    return notes


def group_of(name: str, groups: Iterable[str]) -> str | None:
    """The widest of `groups` that is this option, or holds it."""
    return min((g for g in groups if f"{name}.".startswith(f"{g}.")), key=len, default=None)


def all_but(used: Iterable[str], why: str) -> Inert:
    """For a command that takes the settings of an evaluation, and needs only some."""
    return dict.fromkeys(Settings.model_fields.keys() - {"format", "preset", *used}, why)


def inert_in(experiment: Experiment) -> Inert:
    inert = inert_settings(experiment.settings, experiment.model.plugin)
    if (leak := experiment.leak) and not (leak.rows or leak.outside):
        inert |= dict.fromkeys(LEAK_TRAINING, f"The leak {leak.scenario.name} trains on no text")
    return inert | inert_for_rows(experiment)


def inert_for_rows(experiment: Experiment) -> Inert:
    """Whatever the model is."""
    settings, inert = experiment.settings, _inert_for_task(experiment.settings)
    if "timestamp" not in experiment.split.events:
        inert["split.ties"] = NO_TIMES
    if settings.history.mode == "with-validation" and not experiment.split.warmth["valid"]["rows"]:
        inert["history.mode"] = "The split has no validation part"
    return inert


def inert_settings(settings: Settings, model: type[Model]) -> Inert:
    """As far as can be told without the data."""
    inert, leak = _inert_for_task(settings), settings.leak
    # A scenario may have an option `text` for a purpose of its own.
    is_wording = leak.options.get("template", OwnText.name) == OwnText.name
    of_text = ["leak.template", *["leak.text"] * is_wording, *LEAK_TRAINING]
    # A top-N run shows its users whatever the model and the leak.
    shows_rows = bool(settings.cases) and not TASKS[settings.task.name].ranks
    of_text += ["cases"] * shows_rows
    if not model.uses_backbone:
        why = "This model has no backbone"
        return inert | dict.fromkeys(["backbone", "endpoint", *of_text], why)
    if leak.options.get("channel") == "training-data":
        inert |= dict.fromkeys(of_text, "Under the training-data channel rows leak as they are")
    if leak.name is None and shows_rows:
        inert["cases"] = "There is no leak"
    has_usual_baseline = settings.baseline in (None, TASKS[settings.task.name].baseline)
    if issubclass(model, LLMLister) and has_usual_baseline and leak.name is None:
        inert["history.length"] = "Only model.history limits the history that this model shows"
    if settings.backbone.adapter and issubclass(model, LLMRecommender | GenerativeRecommender):
        for name, field in model.Options.model_fields.items():
            if name in _OF_TUNING or isinstance(field.default, Training | Lora):
                inert[f"model.{name}"] = "The adapter is not tuned further"
    return inert | _inert_for_language_model(settings)


def inert_in_audit(settings: AuditSettings, registry: Registry) -> Inert:
    options, inert = settings.audit, _inert_for_language_model(settings)
    detectors = resolve_detectors(options, registry)
    if options.reference:
        # It is a local backbone, even beside an endpoint.
        inert = {name: why for name, why in inert.items() if name == "endpoint"}
    if not any(each.plugin.needs_reference for each in detectors):
        inert["audit.reference"] = "No detector takes a reference"
    if not any(each.name in FOLLOW_MIN_K for each in detectors):
        inert["audit.min_k"] = "No Min-K% detector runs"
    for strategy, option in {
        "few-shot": "chat_rows",
        "chain-of-thought": "reasoning_tokens",
    }.items():
        if strategy not in options.strategies:
            inert[f"audit.{option}"] = f"{strategy} is not among audit.strategies"
    return inert


def _inert_for_task(settings: Settings) -> Inert:
    inert = {}
    if not TASKS[settings.task.name].ranks:
        inert["task.k"] = f"The task {settings.task.name} ranks no lists"
    if settings.split.name != "random" and not (settings.task.candidates or settings.task.users):
        inert["split.seed"] = "Neither the split, the users nor the candidates are drawn at random"
    return inert


def _inert_for_language_model(settings: Settings | AuditSettings) -> Inert:
    if settings.endpoint.url is None:
        return {"endpoint": "No --endpoint is named"}
    names = set(type(settings.backbone).model_fields)
    if settings.endpoint.model in (None, settings.backbone.name):
        names.remove("name")
    return {f"backbone.{name}": "An endpoint answers" for name in names}
