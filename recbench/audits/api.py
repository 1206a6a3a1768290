"""`audit`: has this language model seen this data set?"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from recbench.audits.outcome import Audit
from recbench.audits.settings import resolve_audit_settings
from recbench.core import progress as messages
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Registry
from recbench.experiment.request import Data, flags_and_frames
from recbench.store.workspace import Workspace


def audit(
    backbone: str | Path | None = None,
    *,
    endpoint: str | None = None,
    dataset: str | None = None,
    data: Data | None = None,
    items: Data | None = None,
    calibrate: bool = False,
    seed: int | None = None,
    config: str | Path | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | None = None,
    workspace: str | Path | None = None,
    plugins: str | Path | Iterable[str | Path] = (),
    progress: bool = True,
) -> Audit:
    """Ask a model for the lines of a data set's files, and compare it with blind guessing.

    The arguments are the flags of `recbench audit`. `options` is `--set`, such as
    `{"audit.rows": 500}`. With an `endpoint`, `backbone` names the model to ask it for.
    """
    named = {
        "backbone.name": None if backbone is None else os.fspath(backbone),
        "endpoint.url": endpoint,
        "dataset.name": dataset or None,
        "calibrate": calibrate or None,
        "seed": seed,
        "device": device,
    }
    flags, frames = flags_and_frames(named, data, items)
    settings = resolve_audit_settings(Path(config) if config else None, flags, options or {})
    registry = Registry(plugins)
    with messages.showing(progress), quiet_libraries():
        from recbench.audits.running import run_audit

        return run_audit(settings, registry, Workspace.at(workspace), frames)
