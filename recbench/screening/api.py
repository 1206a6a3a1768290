"""`screen`: whether one model's score holds a leak, by every check that the input allows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recbench.core.errors import InputError
from recbench.core.notes import foretell
from recbench.core.options import Choice, nested
from recbench.core.progress import say
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Folders, Registry
from recbench.detection.scoring import ChosenDetector, resolve_detector
from recbench.experiment.chosen import Experiment
from recbench.experiment.prepare import prepare_request
from recbench.experiment.request import Data, Request, resolve_model_request
from recbench.experiment.unused import unused_notes
from recbench.experiment.warnings import data_warnings, opening_lines
from recbench.interop.answers import COLUMNS
from recbench.interop.exported import Exported
from recbench.interop.exporting import check_coins_have_key
from recbench.interop.stand_in import WithStandIn, prepare_outside
from recbench.metrics.measure import resolve_metrics
from recbench.model import Model
from recbench.outcomes.audit import Audit
from recbench.outcomes.screening import Screening
from recbench.readers.predictions import PredictionFile
from recbench.results.labels import Labels
from recbench.results.screen import ScreenOptions
from recbench.screening.answers import choose_references
from recbench.screening.checks.memorization import recited_items
from recbench.screening.non_members import Moment, known_non_members, unix_seconds
from recbench.screening.running import Screen, run_screen
from recbench.settings import Settings
from recbench.store.workspace import Workspace
from recbench.tasks.choice import TASKS
from recbench.tasks.coins import Coins, toss_coins

_INERT = {"cases": "A screen shows no cases"}
_UNCHECKED_KEY = (
    "The key was not checked. A wrong key, or other rows or --coins than the release had, would "
    "find nothing. --export FOLDER checks them."
)
_WITHOUT_COINS = (
    "The {:,} coins are left out of every score. screened-rows.parquet is empty, since it would "
    "give them away."
)
_UNCHECKED_REWRITES = (
    "Nothing shows that the predictions answer the histories that the classic models get. Those "
    "depend on the seed and the history's length. --export FOLDER checks them."
)
_KEY_NOT_GIVEN = "The export is a keyed release. With its --key, the coins are checked too."


def screen(
    model: str | type[Model] | None = None,
    backbone: str | Path | None = None,
    *,
    adapter: str | Path | None = None,
    endpoint: str | None = None,
    predictions: Data | None = None,
    export: str | Path | None = None,
    after: Moment | None = None,
    non_members: Data | None = None,
    audit: str | Path | Audit | None = None,
    key: str | None = None,
    coins: int | None = None,
    references: Sequence[str | Mapping[str, Any]] | None = None,
    template: str | None = None,
    detector: str | None = None,
    false_positives: float | None = None,
    task: str | None = None,
    split: str | None = None,
    dataset: str | None = None,
    data: Data | None = None,
    items: Data | None = None,
    seed: int | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    run_name: str | None = None,
    tags: Mapping[str, str] | None = None,
    experiment: str | None = None,
    workspace: str | Path | None = None,
    plugins: Folders = (),
    progress: bool = True,
) -> Screening:
    """Ask whether the score of `model`, or of a file of `predictions`, holds a leak.

    The arguments are the flags of `recbench screen`, and otherwise those of `evaluate`. Rewritten
    rows need nothing more. `after` or `non_members`, `audit` and `key` each allow further checks.
    The folder `export` gives the data and its split. `options` also takes the detector's own, such
    as `{"detector.share": 0.1}`.
    """
    labels = Labels.checked(run_name, tags, experiment)
    moment = None if after is None else unix_seconds(after)
    if predictions is not None and (model or backbone or adapter or endpoint):
        raise InputError("--predictions take the place of a model. Give one or the other.")
    check_coins_have_key(coins, key)
    assigned = dict(options or {})
    exported = None if export is None else Exported(export)
    if exported and not (preset or config or "preset" in assigned):
        preset = exported.manifest.settings.get("preset")
    flags: dict[str, Any] = {"model": model, "task": task, "split": split, "dataset": dataset}
    flags |= {"backbone": backbone, "backbone.adapter": adapter, "endpoint.url": endpoint}
    flags |= {"seed": seed, "preset": preset, "device": device}
    detectors_keys = [name for name in assigned if name.split(".")[0] == "detector"]
    for_detector = nested({name: assigned.pop(name) for name in detectors_keys}).get("detector", {})
    registry = Registry(plugins) if predictions is None else WithStandIn(plugins)
    request = resolve_model_request(flags, data, items, config, assigned, registry=registry)
    request = exported.under(request, config) if exported else request
    _check_screenable(request.settings, predictions is not None)

    if template is None and TASKS[request.settings.task.name].ranks:
        template = "next-item"
    asked = {"template": template, "detector": detector, "false_positives": false_positives}
    own = ScreenOptions.parse({name: value for name, value in asked.items() if value is not None})
    chosen = _choose_detector(own.detector, for_detector, registry)

    with quiet_libraries(progress):
        file = None if predictions is None else PredictionFile(predictions, *COLUMNS, "rewrite")
        prepared = _prepare(request, registry, file)
        export_notes = _check_export(prepared, exported, file)
        known, known_notes = known_non_members(prepared, moment, non_members)
        tossed, coin_notes = _coins(prepared, key, coins, exported)
        notes = [*data_warnings(prepared), *export_notes, *known_notes, *coin_notes]
        notes += unused_notes(prepared.set_by_user, _INERT)
        classic = choose_references(references, prepared, registry)
        recited = None if audit is None else recited_items(audit, prepared)
        [metric] = resolve_metrics([prepared.task.criterion], registry)
        complete = {
            "after": moment,
            "detector_options": chosen.options.model_dump(mode="json"),
            "references": list(classic),
            "coins": tossed and len(tossed.heads),
        }
        own = own.model_copy(update=complete)
        foretell(*opening_lines(prepared))
        say(*registry.problems)
        foretell(*notes)
        given = prepared, own, metric, file, classic, chosen, known, recited, tossed, notes
        return run_screen(Screen(*given), Workspace.at(workspace, labels))


def _prepare(request: Request, registry: Registry, file: PredictionFile | None) -> Experiment:
    if not (file and isinstance(registry, WithStandIn)):
        return prepare_request(request, registry)
    # The classic models still need a device.
    experiment = prepare_outside(request, registry, request.settings.device)
    model = Choice(name=experiment.model.name, predictions=file.source)
    return replace(experiment, settings=experiment.settings.model_copy(update={"model": model}))


def _check_export(
    experiment: Experiment, exported: Exported | None, file: PredictionFile | None
) -> list[str]:
    """Notes on what cannot be checked without one."""
    has_rewrites = file is not None and file.has("rewrite")
    if exported is None:
        return [_UNCHECKED_REWRITES] * has_rewrites
    exported.require_same(experiment)
    if has_rewrites:
        exported.require_same_rewrites(experiment)
    return []


def _coins(
    experiment: Experiment, key: str | None, count: int | None, exported: Exported | None
) -> tuple[Coins | None, list[str]]:
    if key is None:
        return None, [_KEY_NOT_GIVEN] * bool(exported and exported.manifest.coins)
    if exported:
        coins, notes = exported.coins(experiment.task, key, count), []
    else:
        coins, notes = toss_coins(experiment.task, key, count), [_UNCHECKED_KEY]
    return coins, [_WITHOUT_COINS.format(len(coins.heads)), *notes]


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


def _check_screenable(settings: Settings, has_predictions: bool) -> None:
    if not (settings.model.name or has_predictions):
        raise InputError("Name a model with --model, or give its --predictions.")
    if settings.leak.name or settings.mitigations:
        raise InputError(
            "The screen takes one suspect --backbone, and no leak or mitigation. Delete `leak` and "
            "`mitigations` from an eval's config.yaml. `recbench contaminate` makes a backbone "
            "with a known leak."
        )
    if settings.trials:
        raise InputError("The screen does not search. Give it the config.yaml of `eval --trials`.")
