"""The task topn: which items of the whole catalogue will this user like?"""

from collections import Counter
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from recbench.core.arrays import Floats, Ints
from recbench.core.digests import digest, generator, table_key
from recbench.core.errors import InputError
from recbench.data.histories import users_after
from recbench.data.rows import FEATURES, Rows
from recbench.metrics.scores import checked_catalogue, checked_scores
from recbench.metrics.targets import CHOOSING_LENGTH, KEPT_LENGTH, is_target, rank_targets
from recbench.model import Context, Model, only_lists
from recbench.tasks.base import PAIR, Predictions, Task
from recbench.tasks.candidates import item_counts, sample_candidates
from recbench.tasks.listed import FATES, checked_lists, competing, listed_ranks
from recbench.tasks.top_lists import NO_ITEM, top_lists
from recbench.tasks.transcribing import ask

LISTS = "lists"
"""The prefix under which an arm logs what became of a model's own lists."""


class TopN(Task):
    baseline = "mostpop"
    metrics = ("hr", "ndcg", "recall", "mrr", "coverage", "popularity")
    criterion = f"ndcg@{CHOOSING_LENGTH}"
    contains = ("ranks", "lists")
    ranks = True
    suffixes = ("", "_above", "_tied")

    def __post_init__(self) -> None:
        super().__post_init__()
        table, options = self.rows.table, self.options
        users, items = self.rows.ids["user_id"], self.rows.ids["item_id"]
        self.masked = _masked(self.rows)
        self.scored["label"] = is_target(self.scored, self.masked).astype("int64")
        self._targets = self.scored.loc[self.scored["label"] == 1, PAIR]
        if self._targets.empty:
            raise InputError(f"Every {self._part} row repeats a known item, so none can be ranked.")
        self.titles = self.rows.titles.sort_index()
        past = self.rows.past_of(self._part)
        self.users = users_after(past, list(users.categories), self.rows.history.length)
        self.list_length = max(*options.k, CHOOSING_LENGTH, self.list_length)
        self._length = min(self.list_length, len(self.titles))
        self._kept = min(max(self.list_length, KEPT_LENGTH), len(self.titles))
        liked = self.rows.is_in("train") & (table["label"].to_numpy() == 1)
        pairs = pd.unique(
            users.codes[liked].astype(np.int64) * len(self.titles) + items.codes[liked]
        )
        likers = np.bincount(pairs % len(self.titles), minlength=len(self.titles))
        self.popularity = pd.Series(likers / len(self.users), self.titles.index, name="count")
        self.candidates: pd.DataFrame | None = None
        if options.candidates:
            pool = self._targets, self.masked, self.titles.index
            is_even = options.sampling == "uniform"
            counts = None if is_even else item_counts(self.rows, self.titles.index)
            self.candidates = sample_candidates(*pool, options.candidates, self.split_seed, counts)

    @staticmethod
    def users_to_score(rows: Rows) -> set[str]:
        held_out = rows.labelled(rows.scored_part)
        return set(held_out.loc[is_target(held_out, _masked(rows)), "user_id"])

    @cached_property
    def protocol(self) -> str:
        asked = self.scored[[*PAIR, "label"]]
        shown = [self.rows.history.mode] if self.rows.shows_validation(self._part) else []
        catalogue = self.titles.index.tolist()
        return digest(["topn", asked, self.masked, catalogue, self.candidates, *shown])

    @cached_property
    def _positions(self) -> list[tuple[Ints, Ints]]:
        """Of the targets and of the masked rows, as `Context.positions` has them in every arm."""
        users, items = pd.Index(self.users["user_id"]), self.titles.index
        return [
            (users.get_indexer(rows["user_id"]), items.get_indexer(rows["item_id"]))
            for rows in (self._targets, self.masked)
        ]

    @property
    def asked(self) -> pd.DataFrame:
        """The users with targets. The index is each one's position among all users."""
        return self.users[self.users["user_id"].isin(self._targets["user_id"])]

    def asking(self, asked: pd.DataFrame) -> Self:
        other = copy(self)
        other.users = pd.concat([self.users.drop(asked.index), asked]).sort_index()
        return other

    def queries(self) -> Any:
        return [self.protocol, table_key(self.users), self.titles, self._length]

    def complete(self, context: Context) -> Context:
        # A copy, and with no gaps in its index where the rows to score stand.
        return replace(context, seen=self.masked.reset_index(drop=True), list_length=self._length)

    def predict(self, model: Model) -> Predictions:
        import torch

        if only_lists(type(model)):
            return self._recommended(model)
        context = model.context
        score = partial(self._catalogue, model) if self.candidates is None else self._sampled(model)
        targets, masked = self._positions
        lists = np.full((len(context.users), self._kept), NO_ITEM)

        def keep_lists(users: Ints, scores: Floats) -> None:
            def lots(row: int) -> Floats:
                user = context.users[users[row]]
                return generator(context.seed, "ties", user).random(len(context.items))

            lists[users] = top_lists(scores, lots, self._kept)

        found = np.full((len(self.scored), len(self.suffixes)), np.nan)
        items, threads = len(context.items), torch.get_num_threads()
        found[self._targets.index] = rank_targets(
            score, targets, masked, items, threads, keep_lists
        )
        return Predictions(found, lists)

    def lists(self, arms: Mapping[str, Predictions]) -> pd.DataFrame:
        listed = {arm: own.lists for arm, own in arms.items() if own.lists is not None}
        users, places = np.nonzero(np.any([own != NO_ITEM for own in listed.values()], axis=0))
        table = pd.DataFrame({"user_id": self.users["user_id"].array[users], "rank": places + 1})
        # `NO_ITEM` picks the last.
        items = np.array([*self.titles.index, None], object)
        for arm in ("clean", "dirty", "baseline"):
            table[arm] = items[listed[arm][users, places]] if arm in listed else None
        return table

    def _recommended(self, model: Model) -> Predictions:
        catalogue, targets = self.titles.index, self._targets.groupby("user_id")["item_id"]
        users = self.asked
        given = ask(model.recommend, users.reset_index(drop=True), self._length)
        checked = checked_lists(given, list(users["user_id"]), model.context.titles)
        seen = self.masked.groupby("user_id")["item_id"].agg(set)
        found = np.full((len(self.scored), len(self.suffixes)), np.nan)
        lists = np.full((len(self.users), self._kept), NO_ITEM)
        counts = Counter(dict.fromkeys([*FATES, "users", "empty", "short"], 0))
        for (position, user), listed in zip(users["user_id"].items(), checked, strict=True):
            kept, fates = competing(listed, seen.get(user, ()), catalogue)
            own, shown = targets.get_group(user), kept[: self._length]
            found[own.index] = listed_ranks(kept, list(own))
            lists[position, : len(shown)] = catalogue.get_indexer(shown)
            counts.update(fates, users=1, empty=not listed, short=len(kept) < self._length)
        model.context.log.add(LISTS, counts)
        return Predictions(found, lists)

    def _catalogue(self, model: Model, positions: Ints) -> Floats:
        users = self.users.iloc[positions].reset_index(drop=True)
        scores = ask(model.score_catalogue, users)
        if scores is None:
            rows = users.merge(self.titles.reset_index(), how="cross")[FEATURES]
            scores = checked_scores(ask(model.score, rows), rows, "candidate")
            scores = scores.reshape(len(users), -1)
        return checked_catalogue(scores, list(users["user_id"]), model.context.items)

    def _sampled(self, model: Model) -> Callable[[Ints], Floats]:
        """All candidates are scored in one call, since an LLM is loaded for each."""
        assert self.candidates is not None
        rows = self.candidates.merge(self.users, on="user_id", how="left")
        rows = rows.assign(title=rows["item_id"].map(self.titles))[FEATURES]
        scores = checked_scores(ask(model.score, rows), rows, "candidate")
        users, items = model.context.positions(rows)
        own_rows = pd.Series(items).groupby(users).indices

        def spread(positions: Ints) -> Floats:
            catalogue = np.full((len(positions), len(self.titles)), -np.inf)
            for place, user in enumerate(positions):
                catalogue[place, items[own_rows[user]]] = scores[own_rows[user]]
            return catalogue

        return spread


def _masked(rows: Rows) -> pd.DataFrame:
    known_parts = ["train", "valid"] if rows.scored_part == "test" else ["train"]
    return rows.table.loc[rows.is_in(*known_parts), PAIR]
