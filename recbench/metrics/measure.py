"""From a metric's name to its value in each draw of users, on fresh or stored tables.

    table, weights = with_draws(predictions, draws, seed)
    for metric in resolve_metrics(["ndcg", "coverage@5"], registry, cutoffs=[1, 10]):
        rows = ArmRows(table[slices_for(metric.needs, table)["seen"]], lists)
        values = metric.draws(rows, "dirty", weights).values

Only the task topn has `lists`.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats
from recbench.core.errors import InputError, RunError, account
from recbench.core.options import Choice, Options
from recbench.core.registry import Registry
from recbench.metrics.bootstrap import Weights, in_blocks, in_small_blocks
from recbench.metrics.metric import (
    NEEDS,
    Catalogue,
    Metric,
    PreparedMetric,
    UserMetric,
    checked_per_user,
    users_of,
)
from recbench.metrics.ranking import target_ranks
from recbench.metrics.results import Result
from recbench.metrics.targets import CHOOSING_LENGTH, KEPT_LENGTH

LONGEST_CUTOFF = 10_000
# MLflow refuses other characters, and names that grow too long with their prefixes.
_LOGGABLE = re.compile(r"[\w.-]{1,60}")
_IDS = ["user_id", "item_id"]


@dataclass(frozen=True)
class Lists:
    """A run's top lists."""

    table: pd.DataFrame
    """`user_id`, `rank` and each arm's item or None, as in lists.parquet."""
    length: int
    """The longest cutoff that they can answer."""
    catalogue: Catalogue


@dataclass(frozen=True)
class Draws:
    """One metric for one arm on one slice."""

    values: Floats
    """One for each row of the weights. NaN is undefined."""
    users: int = 0
    interval_users: int = 0
    leave_one_out: Floats | None = None
    """Where the metric brings a jackknife. `values` then vary as that does, without bias."""


@dataclass(frozen=True)
class ChosenMetric:
    """A metric plugin with its options, at one cutoff."""

    plugin: type[Metric]
    options: Options
    k: int = 0
    """Zero for scores and probabilities."""

    @property
    def name(self) -> str:
        return f"{self.plugin.name}@{self.k}" if self.k else self.plugin.name

    @property
    def needs(self) -> str:
        return self.plugin.needs

    def applies(self, has_leak: bool) -> bool:
        return has_leak or not self.plugin.compares_arms

    def draws(self, source: "ArmRows", arm: str, weights: Weights) -> Draws:
        """The metric under each row of `weights`, for the predictions in the column `arm`."""
        try:
            rows = source.of(arm, self.needs, self.k)
            if rows.empty:
                return Draws(np.full(weights.shape[0], np.nan))
            # Each arm and slice gets a new instance, so that none can affect another.
            clean_rows = partial(source.of, "clean", self.needs, self.k)
            catalogue = source.lists.catalogue if source.lists else None
            metric = self.plugin(self.options, self.k, catalogue, clean_rows)
            # A draw may hold none of a slice's users, and 0 / 0 is then the right answer.
            with np.errstate(invalid="ignore", divide="ignore"):
                return _draws(metric, rows, weights)
        except InputError as error:
            raise InputError(f"The metric {self.name} cannot be measured. {error}") from None
        except Exception as error:
            fault = RunError(f"The metric {self.name} failed. {account(error)}")
            raise fault.with_traceback(error.__traceback__) from None


class ArmRows:
    """A slice of the predictions, as the rows that `Metric` describes.

    `table` has `user` from `with_draws`. Under topn it holds targets only, and a metric of lists
    gets the lists of their users. Metrics that share one share the work of ranking.
    """

    def __init__(self, table: pd.DataFrame, lists: Lists | None = None) -> None:
        self.table, self.lists = table, lists
        # A cached method would refer back to `self`, which would then outlive its slice.
        self._ranked, self.shown = cache(partial(_rank, table)), cache(partial(_show, table, lists))

    def of(self, arm: str, needs: str, k: int) -> pd.DataFrame:
        """A new table each time, so that no metric can change what the next one gets."""
        if needs == "ranks":
            rows = self._ranked(arm).copy()
            places, ties = k + 1 - rows["rank"].to_numpy(), rows["ties"].to_numpy()
            rows["hit"] = np.clip(places / (ties + 1), 0, 1)
            return rows
        if needs == "lists":
            shown = self.shown(k)
            return shown[["user", "user_id", "rank"]].assign(item_id=shown[arm])
        rows = self.table.filter(["user", *_IDS, "label"]).assign(score=self.table[arm])
        if needs == "probabilities":
            rows["probability"] = np.exp(-np.logaddexp(0, -rows["score"]))
        return rows


def _show(table: pd.DataFrame, lists: Lists | None, k: int) -> pd.DataFrame:
    """The first `k` places in the lists of the table's users."""
    if lists is None or k > lists.length:
        held = f"lists of {lists.length} items" if lists else "no lists"
        raise InputError(f"The run stored {held}. Run it again with {k} among its task.k.")
    users = table.drop_duplicates("user").set_index("user_id")["user"]
    shown = lists.table[(lists.table["rank"] <= k) & lists.table["user_id"].isin(users.index)]
    return shown.assign(user=shown["user_id"].map(users))


def _rank(table: pd.DataFrame, arm: str) -> pd.DataFrame:
    stored = table[[arm, f"{arm}_above", f"{arm}_tied"]].to_numpy()
    ranks = target_ranks(table["user"].to_numpy(), stored)
    ids = {name: own.to_numpy()[ranks.index] for name, own in table.filter(_IDS).items()}
    # Made in one piece, a table is several times as quick to copy.
    return pd.DataFrame({name: own.to_numpy() for name, own in ranks.items()} | ids)


def resolve_metrics(
    asked: Iterable[str | Choice], registry: Registry, cutoffs: Sequence[int] = ()
) -> list[ChosenMetric]:
    """The metrics with these names, each once. One that lacks its `@K` gets each of `cutoffs`."""
    found: dict[str, ChosenMetric] = {}
    for entry in asked:
        choice = Choice(name=entry) if isinstance(entry, str) else entry
        if not choice.name:
            raise InputError("Each metric needs a name, as in [{name: NAME, OPTION: VALUE}].")
        name, at, cutoff = choice.name.partition("@")
        plugin = registry.get("metric", name)
        check_declarations(plugin)
        options = plugin.Options.parse(choice.options, "task.metrics")
        for k in _cutoffs(plugin, cutoff if at else None, cutoffs):
            metric = ChosenMetric(plugin, options, k)
            if found.setdefault(metric.name, metric).options != options:
                raise InputError(f"The metric {metric.name} is given twice, with other options.")
    return list(found.values())


def check_declarations(plugin: type[Metric]) -> None:
    if getattr(plugin, "needs", None) not in NEEDS:
        raise InputError(f"The metric {plugin.name} must set `needs` to one of {', '.join(NEEDS)}.")
    if plugin.__abstractmethods__:
        lacking = min(plugin.__abstractmethods__)
        raise InputError(f"The metric {plugin.name} lacks the method {lacking}.")
    if not _LOGGABLE.fullmatch(plugin.name):
        raise InputError(
            f"MLflow cannot log the metric {plugin.name}. Name it with at most 60 letters, "
            "digits and . _ -."
        )


def stored_lists(
    table: pd.DataFrame, is_long: bool, catalogue: pd.DataFrame | None, results: Iterable[Result]
) -> Lists:
    """From a run's lists, its catalogue, and the `results` in its document.

    Release 0.1.0 stored no catalogue. Its coverage gives the size away, but not the popularity.
    """
    # Only a metric of lists has rows with no labels.
    of_lists = {r.metric: r for r in results if r.slice == "all" and not r.positives}
    cutoffs = {name: int(name.partition("@")[2]) for name in of_lists}
    length = max(KEPT_LENGTH if is_long else CHOOSING_LENGTH, *cutoffs.values())
    if catalogue is not None:
        popularity = catalogue.set_index("item_id")["popularity"]
        return Lists(table, length, Catalogue(len(popularity), popularity))
    k = max(cutoffs.values())
    covered = table.loc[table["rank"] <= k, "baseline"].nunique()
    share = of_lists[f"coverage@{k}"].baseline
    if not share:
        raise InputError("This run did not store the size of its catalogue. Run it again.")
    return Lists(table, length, Catalogue(round(covered / share)))


def _cutoffs(plugin: type[Metric], given: str | None, default: Sequence[int]) -> Sequence[int]:
    if plugin.needs in ("scores", "probabilities"):
        if given is not None:
            raise InputError(f"The metric {plugin.name} takes no cutoff. Leave out @{given}.")
        return [0]
    if given is None and default:
        return default
    if not (given and re.fullmatch(r"[1-9][0-9]{0,4}", given) and int(given) <= LONGEST_CUTOFF):
        raise InputError(
            f"The metric {plugin.name} needs a cutoff from 1 to {LONGEST_CUTOFF:,}, as in "
            f"{plugin.name}@10" + ("." if given is None else f", but got '{given}'.")
        )
    return [int(given)]


def _draws(metric: Metric, rows: pd.DataFrame, weights: Weights) -> Draws:
    users, without = users_of(rows), metric.leave_one_out(rows)
    asked = weights if without is None else np.ones((1, weights.shape[1]))
    if isinstance(metric, PreparedMetric) and type(metric).compute is PreparedMetric.compute:
        values = in_small_blocks(metric.statistic(rows), asked)
    else:
        values = in_blocks(partial(_compute, metric, rows), asked)
    counts = int(metric.users(rows)), int(metric.interval_users(rows))
    if without is None:
        return Draws(values, *counts)
    without = checked_per_user(without, users, "leave_one_out")
    # A draw moves the value by the influence of each user whom it repeats or leaves out.
    influence = np.bincount(without.index, without.mean() - without, weights.shape[1])
    moves = in_blocks(lambda block: block @ influence, weights)
    return Draws(values + np.append(0, moves[1:] - moves[0]), *counts, without.to_numpy())


def _compute(metric: Metric, rows: pd.DataFrame, weights: Floats) -> Floats:
    # A metric may change its rows, so each block gets a copy. `UserMetric` reads them only once.
    own = rows if isinstance(metric, UserMetric) else rows.copy()
    weights.flags.writeable = False
    values = np.array(metric.compute(own, weights), np.float64)
    if values.shape != (len(weights),):
        raise RunError(f"It gave values of shape {values.shape} for {len(weights):,} draws.")
    if np.isinf(values).any():
        raise RunError("It gave an infinite value. NaN stands for undefined.")
    return values
