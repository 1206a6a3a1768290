"""Gathering the runs that differ in nothing but their seed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from recbench.analysis.facts import Facts, facts_of
from recbench.analysis.naming import name_backbones, name_leaks, name_models, tell_apart
from recbench.core.digests import digest
from recbench.store.reading import StoredRun


@dataclass(frozen=True, eq=False)
class Condition:
    """One model under one leak, on the same rows, with a run for each seed."""

    stored: list[StoredRun]
    """All its runs, oldest first. A seed may have several."""
    facts: dict[str, Facts]
    """All that sets it apart: its `ground`, `backbone`, `model` and `leak`."""
    ground: str
    """The data, split and task, as far as they differ within the report."""
    model: str
    leak: str

    @cached_property
    def runs(self) -> list[StoredRun]:
        return latest_by_seed(self.stored)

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
        shared["preset"] = self.document["settings"]["preset"]
        return {"model": self.model, "leak": self.leak, "setting": self.ground, **shared}


def gather(runs: Sequence[StoredRun], among_audits: bool) -> list[Condition]:
    """Leak by leak, in the order of `runs`."""
    found: dict[str, tuple[dict[str, Facts], list[StoredRun]]] = {}
    for run, facts in zip(runs, facts_of(runs), strict=True):
        found.setdefault(digest(facts), (facts, []))[1].append(run)

    def every(part: str) -> list[Facts]:
        return [facts[part] for facts, _ in found.values()]

    grounds, leaks = tell_apart(every("ground")), name_leaks(every("leak"))
    backbones = name_backbones(every("backbone"), always=among_audits)
    models = map(str.__add__, name_models(every("model")), backbones)
    conditions = [
        Condition(sorted(own, key=lambda run: run.finished), facts, *names)
        for (facts, own), *names in zip(found.values(), grounds, models, leaks, strict=True)
    ]
    return sorted(conditions, key=lambda each: (grounds.index(each.ground), leaks.index(each.leak)))


def latest_by_seed(oldest_first: Iterable[StoredRun]) -> list[StoredRun]:
    by_seed = {run.document["seed"]: run for run in oldest_first}
    return [by_seed[seed] for seed in sorted(by_seed)]
