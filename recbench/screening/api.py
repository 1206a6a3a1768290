"""`screen`: flag the rows that a suspect backbone may have met, and score the rest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recbench.core.errors import InputError
from recbench.core.options import Choice, nested
from recbench.core.progress import say
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Folders, Registry
from recbench.detection.scoring import ChosenDetector, resolve_detector
from recbench.experiment.prepare import prepare_request
from recbench.experiment.request import Data, resolve_request
from recbench.experiment.unused import unused_notes
from recbench.experiment.warnings import data_warnings
from recbench.results.screen import Screening, ScreenOptions
from recbench.screening.non_members import Moment, known_non_members, unix_seconds
from recbench.screening.running import run_screen
from recbench.settings import Settings
from recbench.store.workspace import Workspace

_INERT = {"baseline": "A screen has no baseline"}
_ON_VALIDATION = "These are the validation rows. Do not report the figures as test results."


def screen(
    model: str | None = None,
    backbone: str | Path | None = None,
    *,
    after: Moment | None = None,
    non_members: Data | None = None,
    template: str | None = None,
    detector: str | None = None,
    false_positives: float | None = None,
    split: str | None = None,
    dataset: str | None = None,
    data: Data | None = None,
    items: Data | None = None,
    seed: int | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    workspace: str | Path | None = None,
    plugins: Folders = (),
    progress: bool = True,
) -> Screening:
    """Score `model` on all test rows, and on those that `backbone` shows no sign of having met.

    The arguments are the flags of `recbench screen`, and otherwise those of `evaluate`. Rows that
    are later than `after`, or whose `user_id` and `item_id` are in `non_members`, set the
    threshold. With too few of them the screen abstains. `options` also takes the detector's own,
    such as `{"detector.share": 0.1}`.
    """
    asked = {"template": template, "detector": detector, "false_positives": false_positives}
    given = {name: value for name, value in asked.items() if value is not None}
    own = ScreenOptions.parse(given | {"after": None if after is None else unix_seconds(after)})
    named = {"model": model, "backbone": backbone, "split": split, "dataset": dataset}
    flags = {**named, "seed": seed, "preset": preset, "device": device}
    assigned = dict(options or {})
    detectors_keys = [key for key in assigned if key.split(".")[0] == "detector"]
    for_detector = nested({key: assigned.pop(key) for key in detectors_keys}).get("detector", {})
    request = resolve_request(flags, data, items, config, assigned)
    settings, registry = request.settings, Registry(plugins)
    _check_screenable(settings, registry)
    chosen = _choose_detector(own.detector, for_detector, registry)
    own = own.model_copy(update={"detector_options": chosen.options.model_dump(mode="json")})

    with quiet_libraries(progress):
        experiment = prepare_request(request, registry)
        known, remarks = known_non_members(experiment, own.after, non_members)
        notes = [*data_warnings(experiment), *remarks]
        notes += unused_notes(experiment.set_by_user, _INERT)
        notes += [_ON_VALIDATION] * (settings.score_on == "valid")
        say(f"Device: {experiment.device.description}", *registry.problems, *notes)
        return run_screen(experiment, own, chosen, known, notes, Workspace.at(workspace))


def _choose_detector(name: str, options: object, registry: Registry) -> ChosenDetector:
    if not isinstance(options, Mapping) or "name" in options:
        raise InputError("Name the detector with --detector, and give --set detector.OPTION=VALUE.")
    detector = resolve_detector(Choice(name=name, **options), registry)
    if detector.plugin.needs_reference:
        raise InputError(
            f"The detector {name} needs a reference model, and a screen has none: the best one "
            "would be the suspect's clean counterpart. Choose another --detector."
        )
    return detector


def _check_screenable(settings: Settings, registry: Registry) -> None:
    if settings.task.name != "like":
        raise InputError("The screen flags rows within their label, so it needs the task like.")
    if settings.leak.name or settings.mitigations:
        raise InputError(
            "The screen takes one suspect --backbone, and no leak or mitigation. "
            "`recbench contaminate` makes a backbone with a known leak."
        )
    if settings.endpoint.url or settings.endpoint.model:
        raise InputError("The screen needs the suspect's weights. Name them with --backbone.")
    if settings.trials:
        raise InputError("The screen does not search. Give it the config.yaml of `eval --trials`.")
    if (name := settings.model.name) and not registry.get("model", name).uses_backbone:
        raise InputError(f"{name} has no backbone to screen. Name an LLM recommender, such as icl.")
