"""Gathering the runs that differ in nothing but their seed, and naming each group."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from recbench.findings.stored import StoredRun
from recbench.options import flatten
from recbench.outside.stand_in import OUTSIDE
from recbench.stages.digests import digest

Facts = dict[str, Any]

NO_LEAK = "no leak"
_GROUND = ("dataset", "task", "split", "history", "sample", "score_on")
_WORDING = {
    "dataset.name": "{}",
    "task.name": "{}",
    "split.name": "{}",
    "template": "{}",
    "only": "{}",
    "channel": "{} channel",
    "training.epochs": "epochs {}",
    "fingerprint": "data {:.8}",
    "protocol": "rows {:.8}",
    "revision": "revision {:.8}",
}
_SHARES = {"in_domain": "{:g}% in", "out_of_domain": "{:g}% out"}


@dataclass(frozen=True, eq=False)
class Condition:
    """One model under one leak, on the same rows, with a run for each seed."""

    runs: list[StoredRun]
    facts: dict[str, Facts]
    """All that sets it apart: its `ground`, `backbone`, `model` and `leak`."""
    ground: str
    """The data, split and task, as far as they differ within the report."""
    model: str
    leak: str

    @property
    def document(self) -> dict[str, Any]:
        return self.runs[0].document

    @property
    def seeds(self) -> list[int]:
        return [run.document["seed"] for run in self.runs]

    @property
    def has_leak(self) -> bool:
        return self.document["channel"] is not None

    @property
    def ranks(self) -> bool:
        return bool(self.facts["ground"]["task.name"] == "topn")

    @property
    def has_confidences(self) -> bool:
        return self.document["backbone"] is not None and not self.ranks

    @property
    def setting(self) -> str:
        return ", ".join(filter(None, [self.ground, self.leak]))

    @property
    def without_model(self) -> str:
        """The same for conditions that differ in their model alone."""
        return digest(self.facts | {"model": None})

    def names(self) -> dict[str, Any]:
        """The first columns of every table of figures."""
        shared = {key: self.document[key] for key in ("dataset", "backbone", "channel")}
        return {"model": self.model, "leak": self.leak, "setting": self.ground, **shared}


def gather(runs: Sequence[StoredRun]) -> tuple[list[Condition], int]:
    """The conditions, leak by leak; and how many runs a later one of the same seed replaced."""
    facts, by_seed = {}, dict[str, dict[int, StoredRun]]()
    for run in runs:
        own = _facts(run.document)
        facts[digest(own)] = own
        by_seed.setdefault(digest(own), {})[run.document["seed"]] = run
    groups = list(facts.values())
    grounds = _tell_apart([each["ground"] for each in groups])
    models, leaks = (_named([each[part] for each in groups]) for part in ("model", "leak"))
    backbones = _backbones([each["backbone"] for each in groups])
    conditions = [
        Condition([own[seed] for seed in sorted(own)], group, ground, model + backbone, leak)
        for own, group, ground, model, backbone, leak in zip(
            by_seed.values(), groups, grounds, models, backbones, leaks, strict=True
        )
    ]
    conditions.sort(key=lambda each: (grounds.index(each.ground), leaks.index(each.leak)))
    return conditions, len(runs) - sum(len(each.runs) for each in conditions)


def _facts(document: dict[str, Any]) -> dict[str, Facts]:
    settings = document["settings"]
    model = flatten(settings["model"])
    if model["name"].partition("-")[0] == OUTSIDE:
        # The rest are the paths of its files.
        model = {"name": model["name"]}
    if search := document.get("search"):
        searched = search["trials"][0]["options"]
        model = {k: v for k, v in model.items() if k not in searched}
        model["trials"] = len(search["trials"])
    ground = flatten({section: settings[section] for section in _GROUND})
    # The fingerprint stands for the data, wherever that lay.
    ground |= {"dataset.path": None} | {key: document[key] for key in ("fingerprint", "protocol")}
    backbone = {}
    if name := document["backbone"]:
        backbone = settings["backbone"] | {"name": name, "revision": document["backbone_revision"]}
    leak = flatten(settings["leak"]) | {"channel": document["channel"]}
    leak["name"] = leak["name"] or NO_LEAK
    parts = {"ground": ground, "backbone": backbone, "model": model, "leak": leak}
    # An option that a later version adds is null by default, and must not split a condition.
    return {part: {k: v for k, v in own.items() if v is not None} for part, own in parts.items()}


def _named(plugins: list[Facts]) -> list[str]:
    """Each plugin's name, with the options that differ from those of its namesakes."""
    labels = []
    for plugin in plugins:
        namesakes = [other for other in plugins if other["name"] == plugin["name"]]
        options = _tell_apart(namesakes)[namesakes.index(plugin)]
        labels.append(plugin["name"] + (f" ({options})" if options else ""))
    return labels


def _backbones(backbones: list[Facts]) -> list[str]:
    used = [
        own | {"name": PurePath(own["name"]).name, "at": own["name"]} for own in backbones if own
    ]
    if len({digest(own) for own in used}) < 2:
        return [""] * len(backbones)
    names = iter(_named(used))
    return [f" on {next(names)}" if own else "" for own in backbones]


def _tell_apart(groups: list[Facts]) -> list[str]:
    """Words for as few of the facts as make unequal groups differ."""
    telling: list[str] = []

    def kinds(keys: list[str]) -> int:
        return len({digest([group.get(key) for key in keys]) for group in groups})

    keys = dict.fromkeys(key for group in groups for key in group)
    for key in sorted(keys, key=lambda key: (not key.endswith(".name"), _is_digest(key))):
        if kinds([*telling, key]) > kinds(telling):
            telling.append(key)
    return [", ".join(_word(k, group[k]) for k in telling if k in group) for group in groups]


def _is_digest(key: str) -> bool:
    return key in ("fingerprint", "protocol", "revision")


def _word(key: str, value: Any) -> str:
    if key in _SHARES and isinstance(value, int | float):
        return _SHARES[key].format(100 * value)
    text = value if isinstance(value, str) else json.dumps(value)
    return _WORDING[key].format(text) if key in _WORDING else f"{key}={text}"
