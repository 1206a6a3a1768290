"""Gathering the audits that asked the same questions of different backbones."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from recbench.analysis.conditions import with_disputed
from recbench.analysis.naming import Facts, adapter_facts, short_names, tell_apart
from recbench.analysis.published import memorization_line
from recbench.core.digests import digest
from recbench.core.grouping import group_by
from recbench.core.options import flatten
from recbench.results.audit import AuditResult, ProbeResult, TierResult, having, one
from recbench.store.finding import written_at

MATCHES = ("exact", "fuzzy")


@dataclass(eq=False)
class Audited:
    """Audits are compared on the first strategy of each."""

    folder: Path
    result: AuditResult
    name: str
    """Its backbone, in as few words as tell it from the others."""
    setting: str
    """The data, and the questions as far as they differ within the report."""

    def __post_init__(self) -> None:
        published = memorization_line(self.result.backbone) or {}
        self.parameters: float | None = self.result.parameters or published.get("parameters")
        """A server does not say, but the name of a model of the paper may."""
        self.strategy = next((each.strategy for each in self.result.results), "")
        self.results = having(self.result.results, strategy=self.strategy)

    def coverage(self, probe: str, match: str = "exact") -> ProbeResult | None:
        return one(self.results, probe=probe, match=match)

    def tiers(self, probe: str, match: str = "exact") -> list[TierResult]:
        return having(self.result.tiers, probe=probe, strategy=self.strategy, match=match)

    def popularity_order(self, probe: str) -> int | None:
        """1 if the top tier's interval lies above the bottom's, -1 if below, 0 if they overlap."""
        top, bottom = (one(self.tiers(probe), tier=name) for name in ("top", "bottom"))
        if not (top and bottom and top.ci and bottom.ci):
            return None
        return (top.ci[0] > bottom.ci[1]) - (top.ci[1] < bottom.ci[0])


def probes_of(audits: Iterable[Audited]) -> list[str]:
    return list(dict.fromkeys(each.probe for audit in audits for each in audit.result.results))


def gather_audits(stored: Mapping[Path, AuditResult]) -> dict[str, list[Audited]]:
    """By setting, in the order of `stored`. Of two audits that are alike, the later counts."""
    titles = [{"titles": audit.data_key} for audit in stored.values()]
    facts = dict(
        zip(stored, with_disputed(list(map(_ground, stored.values())), titles), strict=True)
    )
    alike = group_by(stored, lambda at: digest([facts[at], _backbone(stored[at])]))
    folders = [max(own, key=written_at) for own in alike.values()]
    results = [stored[at] for at in folders]
    names = short_names(list(map(_backbone, results)))
    grounds = tell_apart([facts[at] for at in folders], ["dataset.name"])
    return group_by(map(Audited, folders, results, names, grounds), lambda audit: audit.setting)


def _ground(audit: AuditResult) -> Facts:
    settings = flatten(audit.settings.model_dump(mode="json", include={"dataset", "audit"}))
    # The fingerprint stands for the files, and neither a reference nor a detector asks a question.
    ignored = "dataset.path", "dataset.items", "audit.reference", "audit.detectors"
    own = {"fingerprint": audit.fingerprint, "seed": audit.seed, "dataset.name": audit.dataset}
    return settings | dict.fromkeys(ignored) | own


def _backbone(audit: AuditResult) -> Facts:
    settings = audit.settings
    own = {
        "name": audit.backbone,
        **adapter_facts(audit),
        **flatten(settings.endpoint.identity if audit.endpoint else {}, "endpoint."),
        **({} if audit.endpoint else settings.backbone.arithmetic),
        "revision": ", ".join(audit.model_versions),
        "reference": settings.audit.reference,
        **settings.audit.model_dump(mode="json", include={"detectors"}),
    }
    return {key: value for key, value in own.items() if value}
