"""Checking all that a user asked for, before anything is trained."""

from dataclasses import replace
from typing import Any

from recbench.backbones.endpoint.identity import Endpoint, resolve_endpoint
from recbench.backbones.hardware import check_hardware
from recbench.backbones.opening import checked_backbone
from recbench.core.errors import InputError, unknown
from recbench.core.options import Choice, flatten
from recbench.core.registry import Registry, with_defaults
from recbench.data.loading import choose_dataset
from recbench.experiment.checks import check_adapter, check_memory, check_served, check_task
from recbench.experiment.chosen import ChosenModel, Experiment, with_real_sources
from recbench.experiment.labelling import like_threshold, load_rows
from recbench.experiment.mitigations import resolve_mitigations, specs_for
from recbench.experiment.request import Frames, Request
from recbench.leakage.choice import channel_of, check_deliverable, choose_leak, resolve_template
from recbench.leakage.ready import Ready
from recbench.model import SearchSpace
from recbench.settings import Settings, resolve_settings
from recbench.tasks.choice import TASKS, choose_metrics, metrics_with_defaults


def prepare_request(request: Request, registry: Registry) -> Experiment:
    experiment = prepare_experiment(request.settings, request.frames, registry)
    return replace(experiment, set_by_user=request.set_by_user(registry))


def check_named(settings: Settings, registry: Registry) -> None:
    if settings.model.name is None:
        known = ", ".join(registry.of_kind("model"))
        raise InputError(f"Name a model with --model. Known: {known}.")
    if settings.leak.name is None and settings.leak.options:
        option = next(iter(settings.leak.options))
        raise InputError(f"leak.{option} is set, but no leak is named. Add --leak NAME.")


def prepare_experiment(settings: Settings, frames: Frames, registry: Registry) -> Experiment:
    """The quick checks come first, so that a misspelling is reported at once."""
    check_named(settings, registry)
    settings = with_real_sources(settings, registry)
    model = registry.resolve("model", settings.model, "model")
    trivial = Choice(name=settings.baseline or TASKS[settings.task.name].baseline)
    baseline = registry.resolve("model", trivial, "baseline")
    if baseline.plugin.uses_backbone:
        raise InputError(f"The baseline must be a trivial model; '{settings.baseline}' is an LLM.")
    check_adapter(settings, model.plugin)
    check_task(settings, model.plugin, registry)
    check_task(settings, baseline.plugin, registry)
    metrics = choose_metrics(settings.task, model.plugin, registry)
    metrics = [each for each in metrics if each.applies(has_leak=bool(settings.leak.name))]
    space = _to_search(model, settings.model) if settings.trials else {}
    dataset = choose_dataset(settings.dataset, frames, registry)
    scenario = None
    if settings.leak.name is not None:
        plugin, options = registry.resolve("scenario", settings.leak, "leak")
        scenario = plugin(options)
        template = resolve_template(scenario, registry)
    check_served(settings, model.plugin, scenario, registry)
    mitigations = resolve_mitigations(settings, registry)

    interactions, split, rows = load_rows(dataset, settings)
    check_memory(model.plugin, rows)
    check_memory(baseline.plugin, rows)
    # Beams find only as many items as they are asked for, so a rank's cut-off counts too.
    searches = model.plugin.uses_backbone and not model.plugin.needs_candidates
    length = max((each.k for each in metrics if searches or each.needs == "lists"), default=0)
    task = TASKS[settings.task.name](rows, settings.task, settings.split.seed, length)
    leak = None
    if scenario:
        leak = choose_leak(scenario, rows, settings.seed, template)
        check_deliverable(leak, rows, channel_of(scenario, model.plugin.uses_backbone))

    from recbench.training.devices import choose_device

    device = choose_device(settings.device, settings.threads)
    endpoint, backbone = _endpoint(settings), None
    if model.plugin.uses_backbone and endpoint is None:
        check_hardware(settings.backbone, device.name)
        backbone = checked_backbone(settings.backbone)
    added = metrics_with_defaults(settings.task, registry)
    task_defaults = {"threshold": like_threshold(settings, split), "metrics": added}
    complete: dict[str, Any] = {
        "baseline": trivial.name,
        "model": with_defaults(model),
        "dataset": with_defaults(dataset),
        "split": split.options,
        "history": rows.history,
        "task": settings.task.model_copy(update=task_defaults),
        "leak": with_defaults(scenario) if scenario else settings.leak,
        "mitigations": list(map(with_defaults, mitigations)),
    }
    if backbone:
        complete["backbone"] = backbone.pinned_options
    if endpoint:
        complete["endpoint"] = settings.endpoint.model_copy(update={"model": endpoint.model})
    ready = None
    if isinstance(scenario, Ready):
        ready = scenario.injection(rows, backbone, interactions.fingerprint)
        assert ready.backbone
        pinned = {"backbone": ready.backbone.pinned_name}
        complete["leak"] = complete["leak"].model_copy(update=pinned)
    settings = settings.model_copy(update=complete)
    chosen = settings, model, baseline, leak, dataset, interactions, split, rows, task, metrics
    experiment = Experiment(*chosen, backbone, endpoint, device, ready, space)
    return replace(experiment, mitigations=specs_for(experiment, mitigations, registry))


def _to_search(model: ChosenModel, asked: Choice) -> SearchSpace:
    """An option that the user has set stays as it is."""
    options, fixed = flatten(model.options.model_dump()), flatten(asked.options)
    for name in model.plugin.search_space:
        if name not in options:
            raise unknown(f"option in the search_space of {model.name}:", name, options)
    return {name: values for name, values in model.plugin.search_space.items() if name not in fixed}


def _endpoint(settings: Settings) -> Endpoint | None:
    """A backbone other than the preset's is the name of the model to ask for."""
    options = settings.endpoint
    if options.url is None:
        return None
    preset = resolve_settings(None, {"preset": settings.preset}, {})
    if options.model is None and settings.backbone.name != preset.backbone.name:
        options = options.model_copy(update={"model": settings.backbone.name})
    return resolve_endpoint(options)
