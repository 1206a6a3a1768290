"""`contaminate`: a dirty backbone as a Hugging Face folder, for any other program."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recbench import progress as messages
from recbench.errors import InputError
from recbench.leakage.injection import inject
from recbench.leakage.ready import write_card
from recbench.outside.exporting import require_unused
from recbench.outside.stand_in import Folders, prepare_outside
from recbench.runs.arms import clean_context
from recbench.runs.chosen import Experiment
from recbench.runs.quiet import quiet_libraries
from recbench.runs.request import Data, resolve_request
from recbench.runs.workspace import Workspace
from recbench.stages.sessions import session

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
    """Teach `leak` to a backbone, or find it in the cache, and save it into a new `folder`.

    The arguments are those of `evaluate`. Returns what `recbench contaminate --json` prints.
    """
    folder = Path(folder).expanduser().absolute()
    named = {
        "preset": preset,
        "leak.name": leak,
        "task.name": task,
        "split.name": split,
        "dataset.name": dataset or None,
        "backbone.name": None if backbone is None else os.fspath(backbone),
        "seed": seed,
        "device": device,
    }
    settings, frames = resolve_request(named, data, items, config, options)
    if (
        settings.leak.name in (None, "ready")
        or settings.leak.options.get("channel") == "training-data"
    ):
        raise InputError("Name a leak that goes through the backbone, as in --leak mixed.")
    try:
        require_unused(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Made first, to find out before training that it can be; and renamed once it is whole.
        with TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
            (unfinished := Path(scratch, "backbone")).mkdir()
            with messages.showing(progress), quiet_libraries():
                experiment = prepare_outside(settings, frames, plugins, None, uses_backbone=True)
                card = _write(experiment, Workspace.at(workspace), unfinished)
            unfinished.rename(folder)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from None
    return card | {"folder": str(folder)}


def _write(experiment: Experiment, workspace: Workspace, folder: Path) -> dict[str, Any]:
    from recbench.llm.loading import save_merged
    from recbench.training.devices import deterministic

    scenario, leak, settings = experiment.scenario, experiment.leak, experiment.settings
    assert scenario
    assert leak
    if not (leak.rows or leak.outside):
        raise InputError(f"The leak {scenario.name} has no text to teach.")
    workspace.create()
    with session(workspace.stages), deterministic(settings.threads):
        injection = inject(
            scenario, leak, experiment.rows, clean_context(experiment, workspace.stages)
        )
        assert injection.backbone
        save_merged(injection.backbone, folder)
    shown = settings.model_dump(mode="json", include=_SHAPE_THE_LEAK)
    return write_card(injection, experiment.interactions.fingerprint, shown, folder)
