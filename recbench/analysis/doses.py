"""Conditions that differ only in how much leaks, or how often."""

import re
from collections.abc import Sequence
from itertools import product

from recbench.analysis.effects import Effect
from recbench.core.digests import digest

AXES = {
    "in_domain": "Share of the benchmark that leaks",
    "out_of_domain": "Out-of-domain records, as a share of the benchmark",
    "training.epochs": "Times that each record is read",
}
_FEWEST_DOSES = 3


class DoseCurve:
    """The `effects` of leaks that differ in one `option`."""

    def __init__(self, option: str, effects: list[Effect]) -> None:
        self.option = option
        self.points: dict[str, list[tuple[float, Effect]]] = {}
        """For each slice, by rising dose."""
        doses = {effect.condition: effect.condition.facts["leak"][option] for effect in effects}
        for effect in sorted(effects, key=lambda each: doses[each.condition]):
            if effect.slice in ("seen", "unseen", "all") and effect.delta.value is not None:
                self.points.setdefault(effect.slice, []).append((doses[effect.condition], effect))
        # What the leaks' labels share is what the curve holds fixed.
        first, *others = (re.split(r" \(|, ", each.leak.removesuffix(")")) for each in doses)
        shared = [word for word in first if all(word in other for other in others)]
        condition = effects[0].condition
        self.title = ", ".join(filter(None, [condition.model, condition.ground, *shared]))


def dose_curves(effects: Sequence[Effect]) -> list[DoseCurve]:
    groups: dict[tuple[str, str], list[Effect]] = {}
    for option, effect in product(AXES, effects):
        facts = effect.condition.facts
        if isinstance(facts["leak"].get(option), int | float):
            rest = digest(facts | {"leak": facts["leak"] | {option: None}})
            groups.setdefault((option, rest), []).append(effect)
    return [
        DoseCurve(option, group)
        for (option, _), group in groups.items()
        if len({effect.condition for effect in group}) >= _FEWEST_DOSES
    ]
