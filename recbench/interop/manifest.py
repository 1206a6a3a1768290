"""export.json: how an export was made, so that its labels can be rebuilt and need not be in it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbench.core.digests import digest
from recbench.core.errors import InputError
from recbench.experiment.chosen import Experiment
from recbench.leakage.scenario import Leak
from recbench.settings import Settings

FORMAT = 1
MANIFEST = "export.json"

# Settings of recbench's own training, which an outside model never gets.
_NOT_ITS_OWN: dict[str, Any] = {
    "model": True,
    "backbone": True,
    "endpoint": True,
    "device": True,
    "trials": True,
    "threads": True,
    "cases": True,
    "mitigations": True,
    "leak": {"lora", "training"},
}


@dataclass(frozen=True)
class Manifest:
    folder: Path
    settings: Settings
    facts: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{folder} has no {MANIFEST}. Name a folder of `recbench export`.")
        try:
            document = json.loads(path.read_bytes())
            if (found := document["format"]) != FORMAT:
                raise InputError(f"{path} has format {found}, and this recbench reads {FORMAT}.")
            return cls(folder, Settings.parse(document["settings"]), document)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{path} is damaged. Export again.") from None

    def check(self, experiment: Experiment) -> None:
        """The outside model must have been given just what `experiment` holds."""
        for name, fact in _facts(experiment).items():
            if fact is None or fact == self.facts.get(name):
                continue
            if name == "fingerprint":
                raise InputError(
                    f"The data is not that of the export {self.folder}. Name that with --data."
                )
            what = "leak" if name == "leak_digest" else "split"
            raise InputError(
                f"The {what} no longer comes out as in the export {self.folder}: the order of the "
                f"data, a plugin, recbench or {MANIFEST} has changed. Undo that, or export again."
            )


def manifest_of(experiment: Experiment, notes: list[str]) -> dict[str, Any]:
    settings = experiment.settings
    return {
        "format": FORMAT,
        "dataset": settings.dataset.name,
        "task": settings.task.name,
        "leak": settings.leak.name,
        **_facts(experiment),
        "notes": notes,
        "settings": settings.model_dump(mode="json", exclude=_NOT_ITS_OWN),
    }


def _facts(experiment: Experiment) -> dict[str, Any]:
    leak, rows = experiment.leak, experiment.rows.table[["user_id", "item_id", "label", "part"]]
    return {
        "fingerprint": experiment.interactions.fingerprint,
        "rows": experiment.rows.counts(),
        "rows_digest": digest(rows),
        "protocol": experiment.task.protocol,
        "leak_digest": _leak_digest(leak) if leak else None,
    }


def _leak_digest(leak: Leak) -> str:
    swaps = [leak.answers_from] if leak.answers_from else []
    return digest([list(leak.rows), leak.outside, *swaps])
