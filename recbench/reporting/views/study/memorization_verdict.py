"""What several audits show, in sentences. None of them calls a backbone clean."""

from collections.abc import Iterator, Sequence

from recbench.analysis.analysis import Analysis
from recbench.analysis.audited import Audited, probes_of
from recbench.analysis.trends import FEWEST_BACKBONES, SIZE, Trend
from recbench.metrics.seeds import LEVEL
from recbench.reporting.formatting import hundredths, listed, percent, whole_percent
from recbench.reporting.records import against
from recbench.results.audit import DetectorResult, ProbeResult, grouped

_ORDERS = {1: "higher", -1: "lower", 0: "not clearly different"}


def memorization_points(analysis: Analysis) -> Iterator[tuple[str, list[str]]]:
    open_tests = sum(trend.p is not None and not trend.is_clear for trend in analysis.trends)
    for setting, own in analysis.audits.items():
        related = _correlations([t for t in analysis.trends if t.setting == setting], open_tests)
        sentences = [*_flags(own), *_coverage(own), *_popularity(own), *related]
        yield f"Memorization, {setting}", sentences


def _flags(audits: list[Audited]) -> Iterator[str]:
    if recited := {a: own for a in audits if (own := _flagged(a, a.result.results))}:
        yield f"Lines are recited beyond chance by {listed(recited.values())}."
    if likelier := {a: own for a in audits if (own := _flagged(a, a.result.detectors))}:
        yield f"Real lines are likelier than under wrong ids for {listed(likelier.values())}."
    silent = [audit for audit in audits if not any(each.n for each in audit.result.results)]
    if others := [audit.name for audit in audits if audit not in (*recited, *likelier, *silent)]:
        yield f"Not detected in {listed(others)}. That does not show that the data was never seen."
    if silent:
        yield f"No reply could be scored for {listed(audit.name for audit in silent)}."


def _flagged(audit: Audited, results: Sequence[ProbeResult | DetectorResult]) -> str:
    """Its name, with the probes that flag it. Empty if none does."""
    names = [
        f"fuzzy {probe} only" if all(getattr(e, "match", "") == "fuzzy" for e in own) else probe
        for probe, own in grouped((each for each in results if each.flagged), "probe").items()
    ]
    return f"{audit.name} ({', '.join(names)})" if names else ""


def _coverage(audits: list[Audited]) -> Iterator[str]:
    def spread(results: list[ProbeResult], field: str) -> str:
        values = [getattr(result, field) for result in results]
        return " to ".join(dict.fromkeys(map(percent, (min(values), max(values)))))

    clauses = [
        f"{spread(own, 'coverage')} for {probe} lines (chance {spread(own, 'chance')})"
        for probe in probes_of(audits)
        if (own := [r for audit in audits if (r := audit.coverage(probe)) and r.n])
    ]
    if clauses:
        yield f"Exact coverage is {listed(clauses)}."
    if flattered := [a.name for a in audits if any(each.often_failed for each in a.results)]:
        yield f"Many requests failed for {listed(flattered)}, so that coverage may be too high."


def _popularity(audits: list[Audited]) -> Iterator[str]:
    """Only where there is recall to explain."""
    kinds: dict[str, dict[str, list[str]]] = {}
    for audit in audits:
        for probe in (r.probe for r in audit.results if r.flagged and r.match == "exact"):
            if (order := audit.popularity_order(probe)) is not None:
                kinds.setdefault(probe, {}).setdefault(_ORDERS[order], []).append(audit.name)
    for probe, own in kinds.items():
        clauses = "; ".join(f"{kind} for {listed(names)}" for kind, names in own.items())
        yield f"In the most popular fifth, against the least, exact {probe} coverage is {clauses}."
    if not any(each.flagged for audit in audits for each in audit.result.results):
        yield "No coverage clearly exceeds chance, so there is no recall for popularity to explain."


def _correlations(trends: list[Trend], open_tests: int) -> Iterator[str]:
    """Holm's correction would multiply the next smallest p by the report's `open_tests`."""
    most = max((len(trend.points) for trend in trends), default=0)
    if most < FEWEST_BACKBONES:
        return
    for trend in (trend for trend in trends if trend.is_clear):
        moves = f"{'rises' if (trend.rho or 0) > 0 else 'falls'} with {against(trend)}"
        evidence = f"Spearman {hundredths(trend.rho, '+')}, {len(trend.points)} backbones"
        yield f"{trend.match.capitalize()} {trend.probe} coverage {moves} ({evidence})."
    perfect = min(trend.least_p for trend in trends)
    measures = " or ".join(dict.fromkeys(SIZE if t.measure == SIZE else "accuracy" for t in trends))
    if perfect >= LEVEL:
        yield (
            f"{most} backbones cannot show how coverage goes with {measures}: even a perfect "
            f"order arises by luck {whole_percent(perfect)} of the time."
        )
    elif any(trend.is_clear for trend in trends):
        yield "So few backbones show no cause: size and training data move both sides."
    else:
        which = "not even a perfect" if perfect * open_tests >= LEVEL else "only a very strong"
        yield (
            f"No correlation of coverage with {measures} survives Holm's correction, but among "
            f"{most} backbones {which} one would."
        )
