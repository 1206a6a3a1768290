"""Asking a scenario for its leak, and refusing one that would not be what it claims."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from recbench.core.errors import InputError, RunError
from recbench.data.rows import Rows
from recbench.leakage.scenario import Channel, Leak, Scenario
from recbench.leakage.templates import ANSWER_COLUMNS, in_domain_records


def choose_leak(scenario: Scenario, rows: Rows, seed: int) -> Leak:
    leak = scenario.leak(rows.table.copy(), seed)
    if not isinstance(leak, Leak):
        raise RunError(f"The leak {scenario.name} must return a recbench.leakage.Leak.")
    chosen, matched = (_labels(each, scenario, rows) for each in (leak.rows, leak.would_be_seen))
    swaps = {int(row): int(other) for row, other in leak.answers_from.items()}
    if not {*swaps, *swaps.values()} <= set(chosen):
        raise RunError(f"The leak {scenario.name} may swap the answers of its leaked rows alone.")
    return replace(
        leak, rows=chosen, outside=list(leak.outside), answers_from=swaps, would_be_seen=matched
    )


def channel_of(scenario: Scenario, has_backbone: bool) -> Channel:
    return scenario.options.channel or ("backbone" if has_backbone else "training-data")


def leaked_rows(scenario: Scenario, leak: Leak, rows: Rows, channel: Channel) -> pd.DataFrame:
    """The leaked rows with the answers and the histories that the leak shows."""
    leaked = rows.table.loc[list(leak.rows)].copy()
    template = scenario.options.template if channel == "backbone" else "labelled"
    if leak.answers_from:
        if (column := ANSWER_COLUMNS.get(template)) is None:
            raise InputError(f"{scenario.name} swaps answers, and raw lines stay as they are.")
        if leaked[column].nunique() == 1:
            raise InputError(
                f"{scenario.name} swaps answers, but all leaked rows have the same one. Set "
                "task.threshold, or leak.template=next-item for an LLM recommender."
            )
        answers = leaked.loc[list(leak.answers_from.values()), column].to_numpy()
        leaked.loc[list(leak.answers_from), column] = answers
    return leaked.assign(history=[()] * len(leaked)) if template == "raw" else leaked


def check_deliverable(scenario: Scenario, leak: Leak, rows: Rows, channel: Channel) -> None:
    """Fail now, and not after the clean arm has trained."""
    leaked = leaked_rows(scenario, leak, rows, channel)
    if channel == "backbone":
        in_domain_records(leaked, scenario.options.template, rows)


def _labels(given: Iterable[int], scenario: Scenario, rows: Rows) -> list[int]:
    chosen = pd.Index(list(given))
    is_mask = chosen.inferred_type == "boolean"
    if is_mask or not chosen.is_unique or not chosen.isin(rows.table.index).all():
        raise RunError(f"The leak {scenario.name} must give index labels of its rows, each once.")
    return sorted(chosen.astype("int64"))
