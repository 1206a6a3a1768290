"""Putting a finished pair behind each of its mitigations."""

import numpy as np
import pandas as pd

from recbench.core import progress
from recbench.core.arrays import Floats
from recbench.core.errors import RunError, blaming
from recbench.data.rows import FEATURES
from recbench.experiment.arms import dirty_context, run_arm, without_llm
from recbench.experiment.chosen import ChosenModel, Experiment
from recbench.leakage.injection import Injection, contaminate_backbone
from recbench.leakage.mitigation import Mitigation
from recbench.leakage.record import Record
from recbench.metrics.mitigation import MitigationResult, compare_mitigated
from recbench.metrics.scores import checked_scores
from recbench.model import Context


def mitigate(
    experiment: Experiment, context: Context, predictions: pd.DataFrame, injection: Injection
) -> tuple[list[MitigationResult], pd.DataFrame]:
    """Also `mitigation, row, retained, clean, dirty`, for each mitigation and scored row."""
    tables, results, rows = [], [], experiment.task.scored[FEATURES]
    measuring = experiment.metrics, experiment.settings.bootstrap_draws, experiment.settings.seed
    for label, mitigation, model in experiment.mitigations:
        arms = {arm: predictions[arm].to_numpy() for arm in ("clean", "dirty")}
        with progress.about(f"mitigation {label}"), blaming(f"The mitigation {label} failed."):
            admitted = [record for record in injection.records if mitigation.admit(record)]
            if dropped := len(injection.records) - len(admitted):
                arms["dirty"] = _dirty_scores(experiment, admitted, context)
            signal = _scores(experiment, "clean", model, without_llm(context)) if model else None
            table = apply_mitigation(mitigation, rows, arms, signal)
        results += compare_mitigated(label, predictions, table, dropped, *measuring)
        tables.append(table.reset_index(names="row").assign(mitigation=label))
    columns = ["mitigation", "row", "retained", "clean", "dirty"]
    return results, pd.concat(tables, ignore_index=True)[columns]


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


def _dirty_scores(experiment: Experiment, records: list[Record], clean: Context) -> Floats:
    """Of the model on a backbone that has learned only these records."""
    assert experiment.leak
    backbone = clean.backbone
    if backbone and records:
        adapter = contaminate_backbone(records, experiment.leak.scenario, clean)
        backbone = backbone.with_adapter(adapter)
    dirty = dirty_context(experiment, clean, backbone)
    return _scores(experiment, "dirty", experiment.model, dirty)


def _scores(experiment: Experiment, arm: str, model: ChosenModel, context: Context) -> Floats:
    return run_arm(arm, model, experiment.rows, experiment.task, context).predictions.scores[:, 0]
