"""`compare`: the paired difference between any two arms."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.interop.pairing import pair_rows
from recbench.interop.sides import STANDING, Side, Source, find_side
from recbench.metrics import comparison
from recbench.metrics.results import Comparison
from recbench.reporting.views.compare import verdict
from recbench.results.interop import CompareResult
from recbench.settings import Settings
from recbench.store.workspace import Workspace


@dataclass(frozen=True, repr=False)
class Difference:
    """B − A on the same rows, with intervals."""

    _result: CompareResult

    @property
    def results(self) -> pd.DataFrame:
        """A row per metric and slice, with the columns of `results` in the JSON document."""
        return self._result.table("results")

    @property
    def verdict(self) -> str:
        """What the comparison shows, in a sentence."""
        return self._result.verdict

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench compare --json` prints."""
        return self._result.to_dict()

    def __repr__(self) -> str:
        return f"<Difference: {self.verdict}>"


def compare(a: Source, b: Source, *, workspace: str | Path | None = None) -> Difference:
    """B − A, paired by row, with a bootstrap over users.

    Each side is an MLflow run id, a result folder, a file of predictions, an `Evaluation` or a
    DataFrame. Text that ends in `:clean`, `:dirty` or `:baseline` names that arm; the default is
    the run's own, or clean. Raises `InputError` unless both were asked the same.
    """
    home = Workspace.at(workspace)
    sides = find_side("A", a, home), find_side("B", b, home)
    paired = pair_rows(*sides)
    # With a run's own seed and draws, its two arms get the very interval that it printed.
    known = [side.run.settings for side in sides if side.run] or [Settings()]
    draws, seed = max(each.bootstrap_draws for each in known), min(each.seed for each in known)
    ranks, table = sides[0].ranks, paired.table
    for suffix in STANDING if ranks else ("",):
        table[f"baseline{suffix}"] = table[f"clean{suffix}"]
    if ranks:
        # A model that gave lists knows nothing beyond the longest that it was asked for.
        longest = min(each.task.k[-1] for each in known)
        cutoffs = sorted({k for each in known for k in each.task.k if k <= longest})
        found = comparison.compare_rankings(table, cutoffs, table["user_id"].nunique(), draws, seed)
        headline = f"ndcg@{longest}"
    else:
        found, headline = comparison.compare(table, draws, seed), "auc"
    found = _with_real_slices(found)
    result = CompareResult(
        a=sides[0].describe(),
        b=sides[1].describe(),
        task="topn" if ranks else "like",
        metric=headline,
        results=found.results,
        exposure_effects=found.exposure_effects,
        notes=[*paired.notes, *_notes(*sides)],
        bootstrap_draws=draws,
        seed=seed,
    )
    return Difference(result.model_copy(update={"verdict": verdict(result)}))


def _with_real_slices(found: Comparison) -> Comparison:
    if any(result.slice == "seen" and result.n for result in found.results):
        return found
    return Comparison([r for r in found.results if r.slice in ("all", "hinted")], [])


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
        if side.run is None:
            notes.append(
                f"{side.letter} comes with no result.json, so nothing says how it was trained."
            )
    return notes
