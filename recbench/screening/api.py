"""`screen`: flag the rows that a suspect backbone may have met, and score the rest."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from recbench.core import progress as messages
from recbench.core.errors import InputError
from recbench.core.options import Choice, nested
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Registry
from recbench.detection.scoring import ChosenDetector, resolve_detector
from recbench.experiment.prepare import prepare_experiment
from recbench.experiment.request import Data, resolve_request
from recbench.experiment.warnings import data_warnings
from recbench.screening.finding import screen_warnings
from recbench.screening.non_members import Moment, known_non_members, unix_seconds
from recbench.screening.options import ScreenOptions
from recbench.screening.outcome import Screening
from recbench.settings import Settings
from recbench.store.workspace import Workspace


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
    plugins: str | Path | Iterable[str | Path] = (),
    progress: bool = True,
) -> Screening:
    """Score `model` on all test rows, and on those that `backbone` shows no sign of having met.

    The arguments are the flags of `recbench screen`, and otherwise those of `evaluate`. Rows that
    are later than `after`, or whose `user_id` and `item_id` are in `non_members`, set the
    threshold. With too few of them the screen abstains. `options` also takes the detector's own,
    such as `{"detector.share": 0.1}`.
    """
    asked = {
        "template": template,
        "detector": detector,
        "false_positives": false_positives,
        "after": None if after is None else unix_seconds(after),
    }
    own = ScreenOptions.parse({name: value for name, value in asked.items() if value is not None})
    named = {
        "preset": preset,
        "model.name": model,
        "backbone.name": None if backbone is None else os.fspath(backbone),
        "split.name": split,
        "dataset.name": dataset or None,
        "seed": seed,
        "device": device,
    }
    assigned = dict(options or {})
    for_detector = {
        key: assigned.pop(key) for key in list(assigned) if key.split(".")[0] == "detector"
    }
    settings, frames = resolve_request(named, data, items, config, assigned)
    registry = Registry(plugins)
    _check_screenable(settings, registry)
    chosen = _choose_detector(own.detector, nested(for_detector).get("detector", {}), registry)

    with messages.showing(progress), quiet_libraries():
        experiment = prepare_experiment(settings, frames, registry)
        known, unused = known_non_members(experiment, own.after, non_members)
        notes = [*data_warnings(experiment), *unused, *screen_warnings(experiment, own)]
        messages.say(f"Device: {experiment.device.description}")
        for warning in (*registry.problems, *notes):
            messages.say(warning)

        from recbench.screening.running import run_screen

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
