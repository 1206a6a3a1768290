"""What each task asks of a fitted model. Both arms get the questions of the clean rows."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints
from recbench.core.digests import digest, generator
from recbench.core.errors import InputError
from recbench.data.histories import after_training
from recbench.data.rows import FEATURES, Rows
from recbench.metrics.auc import auc
from recbench.metrics.comparison import compare, compare_lists, compare_rankings
from recbench.metrics.lists import NO_ITEM, top_lists
from recbench.metrics.ranking import CHOOSING_LENGTH, ByUser, Pairs, is_target, mean_ndcg, standings
from recbench.metrics.results import Comparison
from recbench.metrics.scores import checked_catalogue, checked_scores
from recbench.model import Model, only_lists
from recbench.settings import Settings
from recbench.tasks.candidates import sample_candidates
from recbench.tasks.listed import FATES, checked_lists, competing, listed_standings

LISTS = "lists"
"""The prefix under which an arm logs what became of a model's own lists."""
_PAIR = ["user_id", "item_id"]


@dataclass(frozen=True)
class Predictions:
    scores: Floats
    """Scored rows × the task's `suffixes`."""
    lists: Ints | None = None
    """Users × places: the positions of each user's best items."""


class Task(ABC):
    baseline: ClassVar[str]
    """The trivial model that is printed beside the results."""
    criterion: ClassVar[str]
    """The metric by which settings are chosen."""
    suffixes: ClassVar[tuple[str, ...]] = ("",)
    """An arm's columns in the predictions are its name with each of these."""

    def __init__(self, rows: Rows, settings: Settings) -> None:
        self.scored, self._part, self._settings = rows.to_score(), rows.scored_part, settings

    @cached_property
    def protocol(self) -> str:
        """Equal for two runs only if they were asked the same, so that they may be paired."""
        return digest(["like", self._settings.history.mode, self.scored[[*_PAIR, "label"]]])

    @abstractmethod
    def inputs(self) -> Any:
        """All that `answers` reads, for a stage's key."""

    @abstractmethod
    def answers(self, model: Model) -> Predictions: ...

    @abstractmethod
    def measure(self, answers: Predictions) -> float:
        """The `criterion`."""

    def lists(self, answers: Mapping[str, Predictions]) -> pd.DataFrame | None:
        """`user_id`, `rank` and each arm's item, where the task makes lists."""
        return None

    @abstractmethod
    def compare(self, predictions: pd.DataFrame, lists: pd.DataFrame | None) -> Comparison: ...


class Like(Task):
    baseline = "item-rate"
    criterion = "auc"

    def inputs(self) -> Any:
        return self.scored[FEATURES]

    def answers(self, model: Model) -> Predictions:
        rows = self.scored[FEATURES]
        return Predictions(checked_scores(model.score(rows.copy()), rows, self._part)[:, None])

    def measure(self, answers: Predictions) -> float:
        return auc(self.scored["label"], answers.scores[:, 0])

    def compare(self, predictions: pd.DataFrame, lists: pd.DataFrame | None) -> Comparison:
        return compare(predictions, self._settings.bootstrap_draws, self._settings.seed)


class TopN(Task):
    baseline = "mostpop"
    criterion = f"ndcg@{CHOOSING_LENGTH}"
    suffixes = ("", "_above", "_tied")

    def __init__(self, rows: Rows, settings: Settings) -> None:
        super().__init__(rows, settings)
        table = rows.table
        known_parts = ["train", "valid"] if self._part == "test" else ["train"]
        self.masked = table.loc[table["part"].isin(known_parts), _PAIR]
        self.scored["label"] = is_target(self.scored, self.masked).astype("int64")
        self._targets = self.scored.loc[self.scored["label"] == 1, _PAIR]
        if self._targets.empty:
            raise InputError(f"Every {self._part} row repeats a known item, so none can be ranked.")
        self._titles = table.drop_duplicates("item_id").set_index("item_id")["title"].sort_index()
        train, users = table[table["part"] == "train"], sorted(table["user_id"].unique())
        self._users = after_training(train, users, settings.history.length)
        self._length = min(max(*settings.task.k, CHOOSING_LENGTH), len(self._titles))
        likers = train.loc[train["label"] == 1, _PAIR].drop_duplicates()["item_id"].value_counts()
        self._popularity = likers.reindex(self._titles.index, fill_value=0) / len(self._users)
        self.candidates: pd.DataFrame | None = None
        if rivals := settings.task.candidates:
            self.candidates = sample_candidates(
                self._targets, self.masked, self._titles.index, rivals, settings.split.seed
            )

    @cached_property
    def protocol(self) -> str:
        asked = self.scored[[*_PAIR, "label"]]
        return digest(["topn", asked, self.masked, self._titles.index.tolist(), self.candidates])

    @cached_property
    def _positions(self) -> list[Pairs]:
        """Of the targets and of the masked rows, as `Context.positions` has them in every arm."""
        users, items = pd.Index(self._users["user_id"]), self._titles.index
        return [
            (users.get_indexer(rows["user_id"]), items.get_indexer(rows["item_id"]))
            for rows in (self._targets, self.masked)
        ]

    def inputs(self) -> Any:
        return [self.protocol, self._users, self._titles, self._length]

    def answers(self, model: Model) -> Predictions:
        if only_lists(type(model)):
            return self._recommended(model)
        context = model.context
        score = partial(self._catalogue, model) if self.candidates is None else self._sampled(model)
        targets, masked = self._positions
        own_masked = ByUser(masked)
        lists = np.full((len(context.users), self._length), NO_ITEM)

        def score_and_list(users: Ints) -> Floats:
            def lots(row: int) -> Floats:
                user = context.users[users[row]]
                return generator(context.seed, "ties", user).random(len(context.items))

            scores = score(users).copy()
            # No target is masked, so the standings lose nothing by this.
            scores[own_masked.of(users)[1]] = -np.inf
            lists[users] = top_lists(scores, lots, self._length)
            return scores

        found = np.full((len(self.scored), len(self.suffixes)), np.nan)
        found[self._targets.index] = standings(score_and_list, targets, masked, len(context.items))
        return Predictions(found, lists)

    def measure(self, answers: Predictions) -> float:
        users = pd.factorize(self._targets["user_id"])[0]
        return mean_ndcg(users, answers.scores[self._targets.index])

    def lists(self, answers: Mapping[str, Predictions]) -> pd.DataFrame:
        listed = {arm: own.lists for arm, own in answers.items() if own.lists is not None}
        users, places = np.nonzero(np.any([own != NO_ITEM for own in listed.values()], axis=0))
        table = pd.DataFrame({"user_id": self._users["user_id"].array[users], "rank": places + 1})
        # `NO_ITEM` picks the last.
        items = np.array([*self._titles.index, None], object)
        for arm in ("clean", "dirty", "baseline"):
            table[arm] = items[listed[arm][users, places]] if arm in listed else None
        return table

    def compare(self, predictions: pd.DataFrame, lists: pd.DataFrame | None) -> Comparison:
        settings = self._settings
        shared = settings.task.k, len(self._users), settings.bootstrap_draws, settings.seed
        ranked = compare_rankings(predictions, *shared)
        has_pair = bool(predictions["dirty"].notna().any())
        listed = [] if lists is None else compare_lists(lists, self._popularity, *shared, has_pair)
        return replace(ranked, results=ranked.results + listed)

    def _recommended(self, model: Model) -> Predictions:
        catalogue, targets = self._titles.index, self._targets.groupby("user_id")["item_id"]
        users = self._users[self._users["user_id"].isin(self._targets["user_id"])]
        given = model.recommend(users.reset_index(drop=True), self._length)
        checked = checked_lists(given, list(users["user_id"]), model.context.titles)
        seen = self.masked.groupby("user_id")["item_id"].agg(set)
        found = np.full((len(self.scored), len(self.suffixes)), np.nan)
        lists = np.full((len(self._users), self._length), NO_ITEM)
        counts = Counter(dict.fromkeys([*FATES, "users", "empty", "short"], 0))
        for (position, user), listed in zip(users["user_id"].items(), checked, strict=True):
            kept, fates = competing(listed, seen.get(user, ()), catalogue)
            own, shown = targets.get_group(user), kept[: self._length]
            found[own.index] = listed_standings(kept, list(own))
            lists[position, : len(shown)] = catalogue.get_indexer(shown)
            counts.update(fates, users=1, empty=not listed, short=len(kept) < self._length)
        model.context.log.add(LISTS, counts)
        return Predictions(found, lists)

    def _catalogue(self, model: Model, positions: Ints) -> Floats:
        users = self._users.iloc[positions].reset_index(drop=True)
        scores = model.score_catalogue(users.copy())
        if scores is None:
            rows = users.merge(self._titles.reset_index(), how="cross")[FEATURES]
            scores = checked_scores(model.score(rows.copy()), rows, "candidate")
            scores = scores.reshape(len(users), -1)
        return checked_catalogue(scores, list(users["user_id"]), model.context.items)

    def _sampled(self, model: Model) -> Callable[[Ints], Floats]:
        """All candidates are scored in one call, since an LLM is loaded for each."""
        assert self.candidates is not None
        rows = self.candidates.merge(self._users, on="user_id", how="left")
        rows = rows.assign(title=rows["item_id"].map(self._titles))[FEATURES]
        scores = checked_scores(model.score(rows.copy()), rows, "candidate")
        users, items = model.context.positions(rows)
        own_rows = pd.Series(items).groupby(users).indices

        def spread(positions: Ints) -> Floats:
            catalogue = np.full((len(positions), len(self._titles)), -np.inf)
            for place, user in enumerate(positions):
                catalogue[place, items[own_rows[user]]] = scores[own_rows[user]]
            return catalogue

        return spread


TASKS: dict[str, type[Task]] = {"like": Like, "topn": TopN}
