"""Asking a scenario for its leak, and refusing one that would not be what it claims."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from recbench.core.errors import InputError, RunError
from recbench.core.options import Choice
from recbench.core.registry import Registry
from recbench.data.rows import Rows
from recbench.leakage.scenario import Channel, Leak, Scenario
from recbench.leakage.templates import LeakTemplate, OwnText, checked_records


@dataclass(frozen=True, kw_only=True)
class ChosenLeak(Leak):
    """A scenario's leak, checked, with the wording of its rows."""

    scenario: Scenario = field(compare=False)
    template: LeakTemplate = field(compare=False)


def resolve_template(scenario: Scenario, registry: Registry) -> LeakTemplate:
    named = scenario.options.template
    if named == OwnText.name:
        return OwnText(scenario.options.text or "")
    choice = Choice(name=named) if isinstance(named, str) else named
    plugin, options = registry.resolve("template", choice, "leak.template")
    template: LeakTemplate = plugin(options)
    return template


def choose_leak(scenario: Scenario, rows: Rows, seed: int, template: LeakTemplate) -> ChosenLeak:
    leak = scenario.leak(rows.table.copy(), seed)
    if not isinstance(leak, Leak):
        raise RunError(f"The leak {scenario.name} must return a recbench.leakage.Leak.")
    chosen, matched = (_labels(each, scenario, rows) for each in (leak.rows, leak.would_be_seen))
    swaps = {int(row): int(other) for row, other in leak.answers_from.items()}
    if not {*swaps, *swaps.values()} <= set(chosen):
        raise RunError(f"The leak {scenario.name} may swap the answers of its leaked rows alone.")
    checked = chosen, list(leak.outside), leak.outside_note, swaps, matched, leak.reseeds
    return ChosenLeak(*checked, scenario=scenario, template=template)


def channel_of(scenario: Scenario, has_backbone: bool) -> Channel:
    return scenario.options.channel or ("backbone" if has_backbone else "training-data")


def leaked_rows(leak: ChosenLeak, rows: Rows, channel: Channel) -> pd.DataFrame:
    """The leaked rows with the answers and the histories that the leak shows."""
    leaked, name = rows.table.loc[list(leak.rows)].copy(), leak.scenario.name
    # Under the training-data channel, rows leak as they are.
    template = leak.template if channel == "backbone" else LeakTemplate
    if leak.answers_from:
        if (column := template.reveals) is None:
            raise InputError(
                f"{name} swaps answers, and {leak.template.name} lines stay as they are."
            )
        if leaked[column].nunique() == 1:
            raise InputError(
                f"{name} swaps answers, but all leaked rows have the same one. Set "
                "task.threshold, or leak.template=next-item for an LLM recommender."
            )
        answers = leaked.loc[list(leak.answers_from.values()), column].to_numpy()
        leaked.loc[list(leak.answers_from), column] = answers
    if template.shows_history:
        return leaked
    return leaked.assign(history=[()] * len(leaked), history_titles=[()] * len(leaked))


def check_deliverable(leak: ChosenLeak, rows: Rows, channel: Channel) -> None:
    """Fail now, and not after the clean arm has trained."""
    leaked = leaked_rows(leak, rows, channel)
    if channel == "backbone":
        checked_records(leak.template, leaked, rows)


def _labels(given: Iterable[int], scenario: Scenario, rows: Rows) -> list[int]:
    chosen = pd.Index(list(given))
    is_mask = chosen.inferred_type == "boolean"
    if is_mask or not chosen.is_unique or (rows.table.index.get_indexer(chosen) < 0).any():
        raise RunError(f"The leak {scenario.name} must give index labels of its rows, each once.")
    return list(chosen.astype("int64").sort_values())
