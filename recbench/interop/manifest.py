"""Writing an export's manifest, and holding a later experiment to it."""

from pathlib import Path
from typing import Any

from recbench.core.digests import digest
from recbench.core.errors import InputError
from recbench.experiment.chosen import Experiment
from recbench.results.files import MANIFEST
from recbench.results.interop import Manifest

_NOT_ITS_OWN: dict[str, Any] = {
    **dict.fromkeys(["model", "backbone", "endpoint", "device", "trials", "threads"], True),
    "cases": True,
    "mitigations": True,
    "leak": {"lora", "training"},
}


def manifest_of(experiment: Experiment, notes: list[str]) -> Manifest:
    settings, leak, leak_digest = experiment.settings, experiment.leak, None
    if leak:
        swaps = [leak.answers_from] if leak.answers_from else []
        leak_digest = digest([list(leak.rows), leak.outside, *swaps])
    return Manifest(
        dataset=settings.dataset.name,
        task=settings.task.name,
        leak=settings.leak.name,
        fingerprint=experiment.interactions.fingerprint,
        rows=experiment.rows.counts(),
        rows_digest=digest(experiment.rows.table[["user_id", "item_id", "label", "part"]]),
        protocol=experiment.task.protocol,
        leak_digest=leak_digest,
        notes=notes,
        settings=settings.model_dump(mode="json", exclude=_NOT_ITS_OWN),
    )


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} has no {MANIFEST}. Name a folder of `recbench export`.")
    return Manifest.read(folder / MANIFEST)


def require_as_exported(experiment: Experiment, then: Manifest, folder: Path) -> None:
    """The outside model must have been given just what `experiment` holds."""
    now = manifest_of(experiment, [])
    if now.fingerprint != then.fingerprint:
        raise InputError(f"The data is not that of the export {folder}. Name that with --data.")
    splits = [(each.rows, each.rows_digest, each.protocol) for each in (now, then)]
    if splits[0] != splits[1] or now.leak_digest not in (None, then.leak_digest):
        what = "split" if splits[0] != splits[1] else "leak"
        raise InputError(
            f"The {what} no longer comes out as in the export {folder}: the order of the "
            f"data, a plugin, recbench or {MANIFEST} has changed. Undo that, or export again."
        )
