"""From the arms' predictions to statistics, and to the tables that are stored beside them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from recbench.cache.stages import Stage
from recbench.core.timing import timed
from recbench.data.rows import Rows
from recbench.experiment.arms import Arm
from recbench.experiment.cases import study_cases
from recbench.experiment.chosen import Experiment
from recbench.experiment.mitigating import mitigate
from recbench.leakage.injection import Injection, exposure_ledger
from recbench.metrics.comparison import compare_predictions
from recbench.metrics.measure import Lists
from recbench.metrics.metric import Catalogue
from recbench.metrics.mitigation import MitigationResult
from recbench.metrics.results import Comparison
from recbench.model import Context, only_lists
from recbench.results import files as names
from recbench.results.evaluation import added_metrics
from recbench.store.publishing import Content, Files
from recbench.tasks.topn import TopN


@dataclass(frozen=True)
class Compared:
    """A finished experiment that is not recorded yet."""

    experiment: Experiment
    arms: dict[str, Arm]
    """`baseline`, `clean` and, with an injection, `dirty`."""
    injection: Injection | None
    predictions: pd.DataFrame
    comparison: Comparison
    mitigations: list[MitigationResult]
    files: Files
    stages: list[Stage]


def compare_arms(
    experiment: Experiment, clean: Context, arms: dict[str, Arm], injection: Injection | None
) -> Compared:
    predictions, facts = _predictions(experiment, arms, injection), _row_facts(experiment.rows)
    settings, task, mitigations = experiment.settings, experiment.task, list[MitigationResult]()
    lists = task.lists({name: arm.predictions for name, arm in arms.items()})
    files: dict[str, Content | None] = {
        names.PREDICTIONS: predictions,
        names.PREDICTIONS_CSV: predictions.assign(title=facts["title"]),
        names.ROWS: facts,
    }
    if isinstance(task, TopN) and lists is not None:
        files[names.LISTS] = lists[lists["rank"] <= task.list_length]
        files[names.LONG_LISTS] = None if only_lists(experiment.model.plugin) else lists
        files[names.CATALOGUE] = task.popularity.reset_index(name="popularity")
    if injection:
        files |= {names.LEDGER: injection.ledger(), names.LEAK_SAMPLE: injection.text_sample()}
        if experiment.mitigations:
            mitigations, table = mitigate(experiment, clean, predictions, injection)
            files[names.MITIGATIONS] = table
        if injection.backbone != clean.backbone and settings.cases:
            cases, verbatim = study_cases(experiment, clean, predictions, lists, injection)
            files |= {names.CASES: cases, names.ROWS: facts.join(verbatim)}
    with timed("statistics"):
        measured = _measure(experiment, predictions, lists)
    stages = clean.stages.used
    return Compared(experiment, arms, injection, predictions, measured, mitigations, files, stages)


def _measure(experiment: Experiment, table: pd.DataFrame, lists: pd.DataFrame | None) -> Comparison:
    """The task's own metrics of lists are sliced only if `task.metrics` names them."""
    task, metrics, settings = experiment.task, experiment.metrics, experiment.settings
    measure = partial(compare_predictions, table, metrics, settings.bootstrap_draws, settings.seed)
    if not isinstance(task, TopN):
        return measure()
    added = [each.metric for each in added_metrics(metrics, settings.task.metrics)]
    unsliced = [each.name for each in metrics if each.needs == "lists" and each.name not in added]
    shown = Lists(lists, task.list_length, Catalogue(len(task.popularity), task.popularity))
    return measure(shown, len(task.users), unsliced)


def _predictions(
    experiment: Experiment, arms: dict[str, Arm], injection: Injection | None
) -> pd.DataFrame:
    columns = {
        arm + suffix: arms[arm].predictions.scores[:, place] if arm in arms else np.nan
        for place, suffix in enumerate(experiment.task.suffixes)
        for arm in ("clean", "dirty", "baseline")
    }
    exposure = injection.ledger()["exposure"] if injection else "unexposed"
    rows = experiment.task.scored[["user_id", "item_id", "label"]]
    predictions = rows.assign(exposure=exposure, **columns)
    if experiment.leak and experiment.leak.would_be_seen:
        matched = experiment.rows.table.loc[list(experiment.leak.would_be_seen)]
        predictions["would_be_seen"] = exposure_ledger(rows, matched)["exposure"] == "seen"
    protocol = experiment.task.protocol
    predictions.attrs = {"recbench_format": names.TABLE_FORMAT, "recbench_protocol": protocol}
    return predictions


def _row_facts(rows: Rows) -> pd.DataFrame:
    """What later slices need. Counts are of the clean training rows."""
    facts = rows.to_score()[["user_id", "item_id", "title", "timestamp"]]
    train = rows.labelled("train")
    counts = {
        f"{kind}_train_rows": facts[f"{kind}_id"].map(train[f"{kind}_id"].value_counts()).fillna(0)
        for kind in ("user", "item")
    }
    return facts.join(pd.DataFrame(counts).astype("int64"))
