"""`compare`: the paired difference between any two arms."""

from pathlib import Path

import numpy as np
import pandas as pd

from recbench.backbones.given_adapter import unknown_rows
from recbench.core.options import Choice
from recbench.core.registry import Folders, Registry
from recbench.interop.pairing import pair_rows
from recbench.interop.sides import Side, Source
from recbench.metrics.comparison import compare_predictions
from recbench.metrics.measure import Lists, resolve_metrics
from recbench.outcomes.difference import Difference
from recbench.reporting.views.compare import verdict
from recbench.results.evaluation import added_metrics, headline
from recbench.results.interop import CompareResult
from recbench.settings import Settings
from recbench.store.reading import StoredRun
from recbench.store.server import settle
from recbench.store.workspace import Workspace
from recbench.tasks.choice import TASKS

_NO_RECORD = "{} comes with no result.json, so nothing says how it was trained."


def compare(
    a: Source, b: Source, *, workspace: str | Path | None = None, plugins: Folders = ()
) -> Difference:
    """B − A, paired by row, with a bootstrap over users.

    Each side is a run's id, name or folder, a file of predictions, an `Evaluation` or a
    DataFrame. Text that ends in `:clean`, `:dirty` or `:baseline` names that arm; the default is
    the run's own, or clean. Beside the task's metrics, those are compared that both runs have in
    `task.metrics`; `plugins` names their folders. Raises `InputError` unless both were asked the
    same.
    """
    home, registry = Workspace.at(workspace), Registry(plugins)
    settle(home)
    sides = Side("A", a, home), Side("B", b, home)
    (table, notes), task = pair_rows(*sides), TASKS[sides[0].task]
    # With a run's own seed and draws, its two arms get the very interval that it printed.
    known = [side.run.settings for side in sides if side.run] or [Settings()]
    draws, seed = max(each.bootstrap_draws for each in known), min(each.seed for each in known)
    # A model that gave lists knows nothing beyond the longest that it was asked for.
    longest = min(each.task.k[-1] for each in known)
    cutoffs = sorted({k for each in known for k in each.task.k if k <= longest})
    usual = [name for name in task.metrics if registry.get("metric", name).needs != "lists"]
    shared, left_out = _shared_metrics(*sides, registry)
    metrics = resolve_metrics([*usual, *shared], registry, cutoffs)
    lists = _paired_lists(*sides) if any(each.needs == "lists" for each in metrics) else None
    table = table.assign(**{f"baseline{each}": table[f"clean{each}"] for each in task.suffixes})
    found = compare_predictions(table, metrics, draws, seed, lists)
    has_seen = any(each.slice == "seen" and each.n for each in found.results)
    result = CompareResult(
        a=sides[0].describe(),
        b=sides[1].describe(),
        task=sides[0].task,
        metric=headline(sides[0].task, longest),
        added_metrics=added_metrics(metrics, shared),
        results=[each for each in found.results if has_seen or each.slice in ("all", "hinted")],
        exposure_effects=found.exposure_effects if has_seen else [],
        notes=[*notes, *_notes(*sides), *left_out],
        bootstrap_draws=draws,
        seed=seed,
    )
    return Difference(result.model_copy(update={"verdict": verdict(result)}))


def _shared_metrics(a: Side, b: Side, registry: Registry) -> tuple[list[Choice], list[str]]:
    """Only those are known to suit both models. Each of the others gets a note."""
    first, second = ((side.run and side.run.settings.task.metrics) or [] for side in (a, b))
    shared, notes = [], []
    for entry in [*first, *(entry for entry in second if entry not in first)]:
        if entry not in first or entry not in second:
            notes.append(f"{entry.name} is left out, since A and B did not both measure it alike.")
        elif str(entry.name).partition("@")[0] not in registry.of_kind("metric"):
            notes.append(f"{entry.name} is left out. Name its plugin's folder with --plugins.")
        else:
            shared.append(entry)
    return shared, notes


def _paired_lists(a: Side, b: Side) -> Lists:
    """A's as the clean arm's, and B's as the dirty arm's."""
    stored = (StoredRun(side.run.report.parent).lists for side in (a, b) if side.run)
    own = [lists for lists in stored if lists]
    first, second = (each.table.set_index(["user_id", "rank"]) for each in own)
    arms = {"baseline": first[a.column], "clean": first[a.column], "dirty": second[b.column]}
    table = pd.concat(arms, axis=1).sort_index().reset_index().replace({np.nan: None})
    return Lists(table, min(each.length for each in own), own[0].catalogue)


def _notes(a: Side, b: Side) -> list[str]:
    notes = []
    channels = [side.describe().channel for side in (a, b)]
    if all(channels) and channels[0] != channels[1]:
        notes.append(
            f"Warning: A's leak came through the channel {channels[0]}, and B's through "
            f"{channels[1]}. These are different doses, so this does not rank the models."
        )
    if a.run and b.run and a.run.fingerprint != b.run.fingerprint:
        notes.append("Warning: A and B scored the same rows, but their data differ elsewhere.")
    if any(side.run and side.run.settings.score_on == "valid" for side in (a, b)):
        notes.append("These are validation rows. Do not report the figures as test results.")
    for side in (a, b):
        if side.has_unchosen_dirty_arm:
            notes.append(f"{side.letter} is the clean arm. End it with :dirty for the other.")
        if side.run and side.column == "dirty" and side.run.used_dirty_backbone is False:
            notes.append(f"Warning: {side.letter} did not use the dirty backbone.")
        if side.run and side.run.adapter:
            notes.append(unknown_rows(side.run.adapter))
        if side.run is None:
            notes.append(_NO_RECORD.format(side.letter))
    return notes
