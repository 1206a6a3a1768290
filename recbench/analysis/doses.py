"""Conditions that differ only in how much leaks, or how often."""

from collections.abc import Sequence
from dataclasses import dataclass

from recbench.analysis.effects import Effect
from recbench.core.digests import digest

AXES = {
    "in_domain": "Share of the benchmark that leaks",
    "out_of_domain": "Out-of-domain records, as a share of the benchmark",
    "training.epochs": "Times that each record is read",
}
_FEWEST_DOSES = 3


@dataclass(frozen=True)
class DoseCurve:
    option: str
    title: str
    points: dict[str, list[tuple[float, Effect]]]
    """For each slice, by rising dose."""


def dose_curves(effects: Sequence[Effect]) -> list[DoseCurve]:
    groups: dict[tuple[str, str], list[Effect]] = {}
    for option in AXES:
        for effect in effects:
            facts = effect.condition.facts
            if isinstance(facts["leak"].get(option), int | float):
                rest = digest(facts | {"leak": facts["leak"] | {option: None}})
                groups.setdefault((option, rest), []).append(effect)
    return [
        _curve(option, group)
        for (option, _), group in groups.items()
        if len({effect.condition for effect in group}) >= _FEWEST_DOSES
    ]


def _curve(option: str, group: list[Effect]) -> DoseCurve:
    points: dict[str, list[tuple[float, Effect]]] = {}
    for effect in sorted(group, key=lambda each: each.condition.facts["leak"][option]):
        if effect.slice in ("seen", "unseen", "all") and effect.delta.value is not None:
            dose = effect.condition.facts["leak"][option]
            points.setdefault(effect.slice, []).append((dose, effect))
    # What the leaks' labels share is what the curve holds fixed.
    labels = (effect.condition.leak.replace(" (", ", ").removesuffix(")") for effect in group)
    first, *others = (label.split(", ") for label in labels)
    shared = [word for word in first if all(word in other for other in others)]
    condition = group[0].condition
    title = ", ".join(filter(None, [condition.model, condition.ground, *shared]))
    return DoseCurve(option, title, points)
