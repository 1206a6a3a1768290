"""Gathering the audits that asked the same questions of different backbones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbench.analysis.facts import Facts
from recbench.analysis.naming import short_names, tell_apart
from recbench.analysis.published import memorization_line
from recbench.core.digests import digest
from recbench.core.options import flatten
from recbench.reporting.shares import Record, one
from recbench.store.reading import StoredAudit


@dataclass(frozen=True, eq=False)
class Audited:
    folder: Path
    document: Record
    name: str
    """Its backbone, in as few words as tell it from the others."""
    setting: str
    """The data, and the questions as far as they differ within the report."""

    @property
    def parameters(self) -> float | None:
        """A server does not say, but the name of a model of the paper may."""
        published = memorization_line(self.document["backbone"]) or {}
        count: float | None = self.document["parameters"] or published.get("parameters")
        return count

    @property
    def probes(self) -> list[str]:
        return list(dict.fromkeys(result["probe"] for result in self.document["results"]))

    def main(self, kind: str, **wanted: str) -> list[Record]:
        """Those of the `results`, `tiers` or `controls` that belong to its first strategy."""
        first = {"strategy": self.strategy, **wanted}
        return [each for each in self.document[kind] if first.items() <= each.items()]

    @property
    def strategy(self) -> str:
        return next((result["strategy"] for result in self.document["results"]), "")

    def result(self, probe: str, match: str) -> Record | None:
        return one(self.main("results"), probe=probe, match=match)

    def names(self) -> dict[str, Any]:
        """The first columns of every table of figures."""
        shared = {key: self.document[key] for key in ("backbone", "dataset", "seed")}
        return {"name": self.name, "setting": self.setting, **shared, "parameters": self.parameters}


def gather_audits(stored: Sequence[StoredAudit]) -> dict[str, list[Audited]]:
    """By setting, in the order of `stored`. Of two audits that are alike, the later counts."""
    latest: dict[str, StoredAudit] = {}
    for audit in stored:
        key = digest([_ground(audit.document), _backbone(audit.document)])
        if key not in latest or latest[key].finished < audit.finished:
            latest[key] = audit
    audits = list(latest.values())
    grounds = tell_apart([_ground(audit.document) for audit in audits], ["dataset.name"])
    names = short_names([_backbone(audit.document) for audit in audits])
    settings: dict[str, list[Audited]] = {}
    for audit, name, ground in zip(audits, names, grounds, strict=True):
        settings.setdefault(ground, []).append(Audited(audit.folder, audit.document, name, ground))
    return settings


def _ground(document: Record) -> Facts:
    settings = flatten({key: document["settings"].get(key, {}) for key in ("dataset", "audit")})
    # The fingerprint stands for the files, and a reference model changes no question.
    settings |= dict.fromkeys(["dataset.path", "dataset.items", "audit.reference"])
    own = {key: document[key] for key in ("fingerprint", "seed")}
    return settings | own | {"dataset.name": document["dataset"]}


def _backbone(document: Record) -> Facts:
    served = document["settings"].get("endpoint", {})
    own = {
        "name": document["backbone"],
        **{f"endpoint.{key}": served.get(key) for key in ("url", "api", "edition")},
        "revision": ", ".join(document["model_versions"]),
        "reference": document["settings"]["audit"].get("reference"),
    }
    return {key: value for key, value in own.items() if value}
