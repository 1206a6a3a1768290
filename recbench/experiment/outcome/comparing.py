"""From the arms' predictions to statistics, and to the tables that are stored beside them."""

from functools import partial

import numpy as np
import pandas as pd

from recbench.core.timing import timed
from recbench.data.rows import Rows
from recbench.experiment.arms import Arm
from recbench.experiment.chosen import Experiment
from recbench.experiment.mitigations import mitigate
from recbench.experiment.outcome.cases import row_cases
from recbench.experiment.outcome.transcripts import joined
from recbench.experiment.outcome.user_cases import user_cases
from recbench.leakage.injection import Injection, exposure_ledger
from recbench.metrics.comparison import compare_predictions
from recbench.metrics.measure import Lists
from recbench.metrics.metric import Catalogue
from recbench.metrics.mitigation import MitigationResult
from recbench.metrics.results import Comparison
from recbench.model import Context, only_lists
from recbench.results import files as names
from recbench.results.evaluation import CaseStudies, added_metrics
from recbench.store.publishing import Content
from recbench.tasks.topn import TopN

Arms = dict[str, Arm]


class Compared:
    """A finished experiment that is not recorded yet.

    Its `arms` are `baseline`, `clean` and, with an injection, `dirty`.
    """

    def __init__(
        self, experiment: Experiment, clean: Context, arms: Arms, injection: Injection | None
    ) -> None:
        self.experiment, self.arms, self.injection = experiment, arms, injection
        ledger = injection.ledger() if injection else None
        self.predictions = table = _predictions(experiment, arms, ledger)
        self.stages, self.mitigations = clean.stages.used, list[MitigationResult]()
        task, facts = experiment.task, _row_facts(experiment.rows)
        lists = task.lists({name: arm.predictions for name, arm in arms.items()})
        self.files: dict[str, Content | None] = {names.PREDICTIONS: table, names.ROWS: facts}
        if injection:
            self.files[names.LEDGER] = ledger
            self.files[names.LEAK_SAMPLE] = injection.text_sample()
        if injection and experiment.mitigations:
            self.mitigations, mitigated = mitigate(experiment, clean, table, injection)
            self.files[names.MITIGATIONS] = mitigated
        transcripts = {arm: own.transcript for arm, own in arms.items() if own.transcript}
        self.cases = CaseStudies(cases=[])
        if experiment.settings.cases and lists is not None:
            users = user_cases(experiment, table, lists, transcripts)
            self.files[names.CASES] = self.cases = CaseStudies(cases=[], users=users)
        if experiment.settings.cases and injection and injection.backbone != clean.backbone:
            users = self.cases.users
            rows, verbatim = row_cases(experiment, clean, table, users, injection, transcripts)
            self.cases = CaseStudies(cases=rows, users=users)
            self.files |= {names.CASES: self.cases, names.ROWS: facts.join(verbatim)}
        with timed("statistics"):
            self.comparison = _measure(experiment, table, lists)
        # These copies come last, since the statistics need the most memory.
        self.files[names.PREDICTIONS_CSV] = table.assign(title=facts["title"])
        first = task.asked.drop_duplicates("user_id")
        self.files[names.HISTORIES] = first[["user_id", "history", "history_titles"]]
        self.files[names.TRANSCRIPT] = joined(transcripts) if transcripts else None
        if isinstance(task, TopN) and lists is not None:
            self.files[names.LISTS] = lists[lists["rank"] <= task.list_length]
            self.files[names.LONG_LISTS] = None if only_lists(experiment.model.plugin) else lists
            items = {"popularity": task.popularity, "title": task.titles}
            self.files[names.CATALOGUE] = pd.DataFrame(items).reset_index()


def _measure(experiment: Experiment, table: pd.DataFrame, lists: pd.DataFrame | None) -> Comparison:
    """The task's own metrics of lists are sliced only if `task.metrics` names them."""
    task, metrics, settings = experiment.task, experiment.metrics, experiment.settings
    measure = partial(compare_predictions, table, metrics, settings.bootstrap_draws, settings.seed)
    if not isinstance(task, TopN):
        return measure()
    added = [each.metric for each in added_metrics(metrics, settings.task.metrics)]
    unsliced = [each.name for each in metrics if each.needs == "lists" and each.name not in added]
    shown = Lists(lists, task.list_length, Catalogue(len(task.popularity), task.popularity))
    return measure(shown, len(task.rows.scored_users or task.users), unsliced)


def _predictions(experiment: Experiment, arms: Arms, ledger: pd.DataFrame | None) -> pd.DataFrame:
    columns = {
        arm + suffix: arms[arm].predictions.scores[:, place] if arm in arms else np.nan
        for place, suffix in enumerate(experiment.task.suffixes)
        for arm in ("clean", "dirty", "baseline")
    }
    exposure = "unexposed" if ledger is None else ledger["exposure"]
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
    users, items = rows.training_counts("user_id"), rows.training_counts("item_id")
    return facts.assign(user_train_rows=users, item_train_rows=items)
