"""What must be equal for two runs to be seeds of one experiment."""

from collections.abc import Sequence
from typing import Any

from recbench.backbones.options import BackboneOptions
from recbench.core.options import flatten
from recbench.store.reading import StoredRun

Facts = dict[str, Any]

NO_LEAK = "no leak"
_GROUND = ("dataset", "task", "split", "history", "sample", "score_on")
_OF_TEXT = ("template", "lora", "training")


def facts_of(runs: Sequence[StoredRun]) -> list[dict[str, Facts]]:
    """Each run's `ground`, `backbone`, `model` and `leak`."""
    keys: dict[str, set[str]] = {}
    for document in (run.document for run in runs if "data_key" in run.document):
        keys.setdefault(document["fingerprint"], set()).add(document["data_key"])
    found = []
    for run in runs:
        # Older runs do not record their titles, so those count only where two runs disagree.
        has_two_titles = len(keys.get(run.document["fingerprint"], ())) > 1
        parts = {
            "ground": _ground(run.document),
            "backbone": _backbone(run.document, has_two_titles),
            "model": _model(run),
            "leak": _leak(run.document),
        }
        # An option that a later version adds is null by default, and must not part two runs.
        found.append({part: _without_nulls(own) for part, own in parts.items()})
    return found


def _ground(document: dict[str, Any]) -> Facts:
    ground = flatten({section: document["settings"][section] for section in _GROUND})
    # Digests stand for the files, wherever those lay.
    ground |= {"dataset.path": None, "dataset.items": None}
    return ground | {key: document[key] for key in ("fingerprint", "protocol")}


def _backbone(document: dict[str, Any], with_titles: bool) -> Facts:
    if document["backbone"] is None:
        return {}
    own = {"name": document["backbone"], "revision": document["backbone_revision"]}
    own["titles"] = document.get("data_key") if with_titles else None
    if document.get("endpoint"):
        served = document["settings"]["endpoint"]
        return own | {f"endpoint.{key}": served[key] for key in ("url", "api", "edition")}
    options = BackboneOptions.parse(document["settings"]["backbone"], "backbone")
    return {"name": options.name, "max_tokens": options.max_tokens} | options.arithmetic | own


def _model(run: StoredRun) -> Facts:
    model = flatten(run.document["settings"]["model"])
    if run.is_outside:
        # The rest are the paths of its files.
        return {"name": model["name"]}
    if search := run.document.get("search"):
        searched = dict.fromkeys(search["trials"][0]["options"])
        return model | searched | {"trials": len(search["trials"])}
    return model


def _leak(document: dict[str, Any]) -> Facts:
    leak, channel = dict(document["settings"]["leak"]), document["channel"]
    if ready := document.get("ready_backbone"):
        # Folders that were taught one leak belong together, whatever their paths.
        taught = ready["leak"] or {"revision": ready["revision"]}
        leak = taught | {"name": leak["name"], "taught": taught.get("name")}
    if channel == "training-data":
        leak |= dict.fromkeys(_OF_TEXT)
    stand_ins = any(source.endswith("(stand-in)") for source in document.get("leak_records") or ())
    own = {"name": leak["name"] or NO_LEAK, "channel": channel, "stand_ins": stand_ins or None}
    return flatten(leak) | own


def _without_nulls(facts: Facts) -> Facts:
    return {key: value for key, value in facts.items() if value is not None}
