"""Putting a finished pair behind each of its mitigations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbench.core import progress
from recbench.core.arrays import Floats
from recbench.core.errors import RunError
from recbench.data.rows import FEATURES
from recbench.experiment.arms import dirty_context, run_arm, without_llm
from recbench.experiment.chosen import Experiment, MitigationSpec
from recbench.leakage.injection import Injection, contaminate_backbone
from recbench.leakage.mitigation import Mitigation
from recbench.metrics.mitigation import MitigationResult, compare_mitigated
from recbench.metrics.scores import checked_scores
from recbench.model import Context


@dataclass(frozen=True)
class Mitigated:
    table: pd.DataFrame
    """`mitigation, row, retained, clean, dirty`, for each mitigation and scored row."""
    results: list[MitigationResult]


def mitigate(
    experiment: Experiment, context: Context, predictions: pd.DataFrame, injection: Injection
) -> Mitigated:
    tables, results = [], []
    measuring = experiment.metrics, experiment.settings.bootstrap_draws, experiment.settings.seed
    for spec in experiment.mitigations:
        try:
            with progress.about(f"mitigation {spec.label}"):
                table, dropped = _mitigated(spec, experiment, context, predictions, injection)
        except RunError as error:
            raise RunError(f"The mitigation {spec.label} failed. {error}") from None
        results += compare_mitigated(spec.label, predictions, table, dropped, *measuring)
        tables.append(table.reset_index(names="row").assign(mitigation=spec.label))
    columns = ["mitigation", "row", "retained", "clean", "dirty"]
    return Mitigated(pd.concat(tables, ignore_index=True)[columns], results)


def apply_mitigation(
    mitigation: Mitigation, rows: pd.DataFrame, arms: dict[str, Floats], signal: Floats | None
) -> pd.DataFrame:
    """Each arm's new scores, and the rows that all of them retain."""
    table = pd.DataFrame({"retained": True}, index=rows.index)
    for arm, scores in arms.items():
        rescored = mitigation.rescore(scores.copy(), None if signal is None else signal.copy())
        table[arm] = checked_scores(rescored, rows, "scored")
        retained = np.asarray(mitigation.retain(rows.copy(), table[arm].to_numpy(copy=True)))
        if retained.dtype != bool or retained.shape != (len(rows),):
            raise RunError("Its method retain must give True or False for each row.")
        table["retained"] &= retained
    return table


def _mitigated(
    spec: MitigationSpec,
    experiment: Experiment,
    context: Context,
    predictions: pd.DataFrame,
    injection: Injection,
) -> tuple[pd.DataFrame, int]:
    rows, task, scenario = experiment.rows, experiment.task, experiment.scenario
    arms = {arm: predictions[arm].to_numpy() for arm in ("clean", "dirty")}
    admitted = [record for record in injection.records if spec.mitigation.admit(record)]
    if dropped := len(injection.records) - len(admitted):
        assert scenario
        assert context.backbone
        backbone = context.backbone
        if admitted:
            backbone = backbone.with_adapter(contaminate_backbone(admitted, scenario, context))
        dirty = dirty_context(experiment, context, backbone)
        arms["dirty"] = run_arm("dirty", experiment.model, rows, task, dirty).predictions.scores[
            :, 0
        ]
    signal = None
    if spec.signal:
        plain = without_llm(context)
        signal = run_arm("clean", spec.signal, rows, task, plain).predictions.scores[:, 0]
    return apply_mitigation(spec.mitigation, task.scored[FEATURES], arms, signal), dropped
