"""The works that a result builds on, as configs/published/citations.yaml has them."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources
from typing import Any, TypeAlias

from recbench.core.grouping import group_by
from recbench.core.strict_yaml import parse_yaml
from recbench.reporting.formatting import listed
from recbench.results.audit import AuditResult
from recbench.results.evaluation import OUTSIDE
from recbench.results.headline import Measured
from recbench.results.screen import CHECKS, ScreenResult

_Use: TypeAlias = tuple[str, Any]
"""What was used, and its entry. None if there is none."""


@cache
def known_works() -> dict[str, Any]:
    file = resources.files("recbench_configs").joinpath("published", "citations.yaml")
    return dict(parse_yaml(file.read_bytes(), "citations.yaml"))


def citations(results: Sequence[Measured]) -> list[str]:
    """Each work once, with what it is cited for; and then all that has no known work."""
    uses = [use for result in results for use in (*_method(result), *_parts(result))]
    works = [(what, work) for what, entry in uses for work in _as_list(entry)]
    lines = [
        f"{work} (for {listed(dict.fromkeys(what for what, _ in own))})."
        for work, own in group_by(works, lambda each: each[1]).items()
    ]
    if unknown := dict.fromkeys(what for what, entry in uses if entry is None):
        lines.append(f"recbench knows no work to cite for {listed(unknown)}. Add your own.")
    return lines


def _as_list(entry: str | list[str] | None) -> list[str]:
    return [entry] if isinstance(entry, str) else entry or []


def _method(result: Measured) -> Iterator[_Use]:
    methods, detectors = known_works()["method"], []
    if isinstance(result, AuditResult):
        yield "the audit", methods["memorization"]
        detectors = [each.detector for each in result.detectors]
    elif isinstance(result, ScreenResult):
        ran = [check.name for check in result.checks if check.p is not None]
        yield from ((f"the check of {CHECKS[name].lower()}", methods[name]) for name in ran)
        detectors = [result.screen.detector] * bool(result.counts.screened)
    elif result.leak:
        yield "the method", methods["leakage"]
    yield from ((f"the detector {name}", known_works()["detector"].get(name)) for name in detectors)


def _parts(result: Measured) -> Iterator[_Use]:
    works = known_works()
    yield from _data(result)
    if not isinstance(result, AuditResult):
        yield (
            f"the split {result.settings.split.name}",
            works["split"].get(result.settings.split.name, []),
        )
        others = result.screen.references if isinstance(result, ScreenResult) else []
        for name in (result.model, *(others or filter(None, [result.settings.baseline]))):
            called = "the outside model" if name == OUTSIDE else name
            yield called, works["model"].get(name.partition(":")[0])
    if backbone := result.backbone or result.settings.endpoint.model:
        families = (work for start, work in works["backbone"].items() if backbone.startswith(start))
        yield f"the backbone {backbone}", next(families, None)


def _data(result: Measured) -> Iterator[_Use]:
    name = known_works()["names"].get(result.dataset, "your data")
    entry = known_works()["dataset"].get(result.dataset)
    if not isinstance(entry, dict):
        yield name, entry
    elif edition := result.settings.dataset.options.get("edition"):
        yield name, entry.get(edition)
    else:
        yield from ((f"{name}, if it is the {year} edition", work) for year, work in entry.items())
