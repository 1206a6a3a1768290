"""`contaminate`: a dirty backbone as a Hugging Face folder, for any other program."""

import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recbench.backbones.given_adapter import LEAK_CARD
from recbench.core.errors import InputError
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Folders
from recbench.experiment.arms import clean_context
from recbench.experiment.chosen import Experiment
from recbench.experiment.request import Data, resolve_request
from recbench.experiment.unused import OF_SCORING, all_but, inert_for_rows, unused_notes
from recbench.interop.stand_in import WithStandIn, prepare_outside
from recbench.leakage.injection import inject
from recbench.leakage.ready import CARD_COLUMNS
from recbench.results.interop import ContaminateResult
from recbench.store.faults import at_work, writing_to
from recbench.store.publishing import require_unused, write
from recbench.store.workspace import Workspace

_SHAPE_THE_LEAK = {"leak", "dataset", "sample", "split", "task", "history", "backbone", "seed"}


def contaminate(
    folder: str | Path,
    leak: str | None = None,
    *,
    task: str | None = None,
    split: str | None = None,
    dataset: str | None = None,
    data: Data | None = None,
    items: Data | None = None,
    backbone: str | Path | None = None,
    seed: int | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    workspace: str | Path | None = None,
    plugins: Folders = (),
    progress: bool = True,
) -> dict[str, Any]:
    """Train a backbone on `leak`, or find it in the cache, and save it into a new `folder`.

    The arguments are those of `evaluate`. Returns what `recbench contaminate --json` prints.
    """
    folder = Path(folder).expanduser().absolute()
    chosen = {"leak": leak, "task": task, "split": split, "dataset": dataset, "backbone": backbone}
    named = {**chosen, "seed": seed, "preset": preset, "device": device}
    registry = WithStandIn(plugins, backbone=True)
    request = resolve_request(named, data, items, config, options, registry)
    asked = request.settings.leak
    if asked.name in (None, "ready") or asked.options.get("channel") == "training-data":
        raise InputError("Name a leak that goes through the backbone, as in --leak mixed.")
    with writing_to(folder):
        require_unused(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Made first, to find out before training that it can be; and renamed once it is whole.
        scratch = TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-")
    with scratch, quiet_libraries(progress):
        experiment = prepare_outside(request, registry)
        unfinished = Path(scratch.name, "backbone")
        return _train_and_save(experiment, Workspace.at(workspace), unfinished, folder).to_dict()


def _train_and_save(
    experiment: Experiment, workspace: Workspace, unfinished: Path, folder: Path
) -> ContaminateResult:
    from recbench.backbones.local.loading import save_merged
    from recbench.training.devices import deterministic

    leak, settings = experiment.leak, experiment.settings
    if not (leak and (leak.rows or leak.outside)):
        raise InputError(f"The leak {settings.leak.name} has no text to train on.")
    why = "Only the leak is trained, and nothing is scored"
    inert = all_but([*_SHAPE_THE_LEAK, "device", "threads"], why) | dict.fromkeys(OF_SCORING, why)
    unused = unused_notes(experiment.set_by_user, inert_for_rows(experiment) | inert)
    with at_work(workspace), deterministic(settings.threads):
        injection = inject(leak, experiment.rows, clean_context(experiment, workspace.stages))
        assert injection.backbone
        result = ContaminateResult(
            base=injection.backbone.source,
            base_revision=injection.backbone.revision,
            fingerprint=experiment.interactions.fingerprint,
            leaked_rows=injection.leaked_counts(),
            leak_records=injection.record_counts(),
            notes=[*injection.notes, *unused],
            settings=settings.model_dump(mode="json", include=_SHAPE_THE_LEAK),
            folder=folder,
        )
        card = result.model_dump(exclude={"folder"})
        rows = injection.leaked[CARD_COLUMNS].to_numpy().tolist()
        with writing_to(folder):
            save_merged(injection.backbone, unfinished)
            write(unfinished / LEAK_CARD, json.dumps(card | {"rows": rows}))
            unfinished.rename(folder)
    return result
