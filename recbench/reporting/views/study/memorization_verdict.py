"""What several audits show, in sentences. None of them calls a backbone clean."""

import math
from collections.abc import Iterator, Mapping, Sequence

from recbench.analysis.audited import Audited
from recbench.analysis.effects import LEVEL
from recbench.analysis.trends import FEWEST_BACKBONES, SIZE, Trend
from recbench.reporting.shares import Record, grouped, often_failed, one, percent
from recbench.reporting.wording import listed


def memorization_points(
    audits: Mapping[str, list[Audited]], trends: Sequence[Trend]
) -> list[tuple[str, list[str]]]:
    found, open_tests = [], sum(trend.p is not None and not trend.is_clear for trend in trends)
    for setting, own in audits.items():
        related = _correlations([t for t in trends if t.setting == setting], open_tests)
        sentences = [*_flags(own), *_coverage(own), *_popularity(own), *related]
        found.append((f"Memorization, {setting}", sentences))
    return found


def _flags(audits: list[Audited]) -> Iterator[str]:
    recited, likelier = (_flagged(audits, kind) for kind in ("results", "detectors"))
    if recited:
        yield f"Lines are recited beyond chance by {listed(recited.values())}."
    if likelier:
        yield f"Real lines are likelier than under wrong ids for {listed(likelier.values())}."
    silent = [a for a in audits if not any(result["n"] for result in a.document["results"])]
    if others := [audit.name for audit in audits if audit not in (*recited, *likelier, *silent)]:
        yield f"Not detected in {listed(others)}. That does not show that the data was never seen."
    if silent:
        yield f"No reply could be scored for {listed(audit.name for audit in silent)}."


def _flagged(audits: list[Audited], kind: str) -> dict[Audited, str]:
    """Each with the probes that flag it."""
    found = {}
    for audit in audits:
        probes = grouped((each for each in audit.document[kind] if each["flagged"]), "probe")
        names = [
            f"fuzzy {probe} only" if all(each.get("match") == "fuzzy" for each in own) else probe
            for probe, own in probes.items()
        ]
        if names:
            found[audit] = f"{audit.name} ({', '.join(names)})"
    return found


def _coverage(audits: list[Audited]) -> Iterator[str]:
    def spread(results: list[Record], key: str) -> str:
        values = [result[key] for result in results]
        return " to ".join(dict.fromkeys(map(percent, (min(values), max(values)))))

    clauses = []
    for probe in dict.fromkeys(probe for audit in audits for probe in audit.probes):
        if own := [r for audit in audits if (r := audit.result(probe, "exact")) and r["n"]]:
            chance = spread(own, "chance")
            clauses.append(f"{spread(own, 'coverage')} for {probe} lines (chance {chance})")
    if clauses:
        yield f"Exact coverage is {listed(clauses)}."
    if flattered := [a.name for a in audits if any(map(often_failed, a.main("results")))]:
        yield f"Many requests failed for {listed(flattered)}, so that coverage may be too high."


def _popularity(audits: list[Audited]) -> Iterator[str]:
    """Only where there is recall to explain. Two tiers differ if their intervals do not overlap."""
    kinds: dict[str, dict[str, list[str]]] = {}
    for audit in audits:
        for probe in (r["probe"] for r in audit.main("results", match="exact") if r["flagged"]):
            tiers = audit.main("tiers", probe=probe, match="exact")
            top, bottom = (one(tiers, tier=name) for name in ("top", "bottom"))
            if top and bottom and top["ci"] and bottom["ci"]:
                kind = "higher" if top["ci"][0] > bottom["ci"][1] else "not clearly different"
                kind = "lower" if top["ci"][1] < bottom["ci"][0] else kind
                kinds.setdefault(probe, {}).setdefault(kind, []).append(audit.name)
    for probe, own in kinds.items():
        clauses = "; ".join(f"{kind} for {listed(names)}" for kind, names in own.items())
        yield f"In the most popular fifth, against the least, exact {probe} coverage is {clauses}."
    if not _flagged(audits, "results"):
        yield "No coverage clearly exceeds chance, so there is no recall for popularity to explain."


def _correlations(trends: list[Trend], open_tests: int) -> Iterator[str]:
    """Holm's correction would multiply the next smallest p by the report's `open_tests`."""
    most = max((len(trend.points) for trend in trends), default=0)
    if most < FEWEST_BACKBONES:
        return
    for trend in (trend for trend in trends if trend.is_clear):
        yield (
            f"{trend.match.capitalize()} {trend.probe} coverage "
            f"{'rises' if (trend.rho or 0) > 0 else 'falls'} with {trend.against} "
            f"(Spearman {trend.rho:+.2f}, {len(trend.points)} backbones)."
        )
    # Of all orders, one rises perfectly and one falls.
    perfect = 2 / math.factorial(most)
    measures = " or ".join(dict.fromkeys(SIZE if t.against == SIZE else "accuracy" for t in trends))
    if perfect >= LEVEL:
        yield (
            f"{most} backbones cannot show how coverage goes with {measures}: even a perfect "
            f"order arises by luck {perfect:.0%} of the time."
        )
    elif any(trend.is_clear for trend in trends):
        yield "So few backbones show no cause: size and training data move both sides."
    else:
        which = "not even a perfect" if perfect * open_tests >= LEVEL else "only a very strong"
        yield (
            f"No correlation of coverage with {measures} survives Holm's correction, but among "
            f"{most} backbones {which} one would."
        )
