"""`compare`: the paired difference between any two arms."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recbench.interop.pairing import pair_rows
from recbench.interop.sides import STANDING, Side, Source, find_side
from recbench.metrics import comparison
from recbench.metrics.results import Comparison, Result
from recbench.reporting.views.compare import Contrast, verdict
from recbench.settings import Settings
from recbench.store.workspace import Workspace

FORMAT = 1


@dataclass(frozen=True, repr=False)
class Difference:
    """B − A on the same rows, with intervals."""

    _contrast: Contrast

    @property
    def results(self) -> pd.DataFrame:
        """A row per metric and slice, with the columns of `results` in the JSON document."""
        return pd.DataFrame(self.to_dict()["results"])

    @property
    def verdict(self) -> str:
        return verdict(self._contrast)

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench compare --json` prints."""
        contrast = self._contrast
        document = {
            "format": FORMAT,
            **contrast.sides,
            "task": contrast.task,
            "results": [_for_two_sides(result) for result in contrast.comparison.results],
            "exposure_effects": [asdict(each) for each in contrast.comparison.exposure_effects],
            "verdict": self.verdict,
            "notes": contrast.notes,
            "bootstrap_draws": contrast.draws,
            "seed": contrast.seed,
        }
        return dict(json.loads(json.dumps(document, allow_nan=False)))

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
    return Difference(
        Contrast(
            sides={side.letter.lower(): side.describe() for side in sides},
            task="topn" if ranks else "like",
            headline=headline,
            comparison=_with_real_slices(found),
            notes=[*paired.notes, *_notes(*sides)],
            draws=draws,
            seed=seed,
        )
    )


def _with_real_slices(found: Comparison) -> Comparison:
    if any(result.slice == "seen" and result.n for result in found.results):
        return found
    return Comparison([r for r in found.results if r.slice in ("all", "hinted")], [])


def _for_two_sides(result: Result) -> dict[str, Any]:
    names = {"clean": "a", "dirty": "b"}
    return {
        names.get(name, name): value
        for name, value in asdict(result).items()
        if name not in ("baseline", "users_skipped")
    }


def _notes(a: Side, b: Side) -> list[str]:
    notes = []
    channels = [side.describe()["channel"] for side in (a, b)]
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
        if side.run is None:
            notes.append(
                f"{side.letter} comes with no result.json, so nothing says how it was trained."
            )
    return notes
