"""The trivial baselines."""

from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

import recbench


class _Baseline(recbench.Model):
    def refit(self, train: pd.DataFrame) -> None:
        """Validation rows choose nothing here."""
        self.fit(train, train.iloc[:0])


@recbench.register("model", "item-rate")
class ItemRate(_Baseline):
    """The trivial baseline: the share of an item's training ratings that are likes."""

    tasks = ("like",)
    needs_ids = ("item_id",)
    search_space: ClassVar = {"pseudo_counts": recbench.Range(0.1, 100.0)}

    class Options(recbench.Options):
        pseudo_counts: float = Field(2.0, ge=0)
        """Imagined ratings at the overall like-rate, added to every item."""

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        labels, prior = train.groupby("item_id")["label"], self.options.pseudo_counts
        self.overall = train["label"].mean()
        self.rates = (labels.sum() + prior * self.overall) / (labels.size() + prior)

    def score(self, rows: pd.DataFrame) -> pd.Series:
        return rows["item_id"].map(self.rates).fillna(self.overall)


@recbench.register("model", "mostpop")
class MostPop(_Baseline):
    """The trivial ranker: how many of an item's training rows are likes.

    RecBole's Pop is not used, since it counts an item once a batch, sampled negatives included.
    """

    needs_ids = ("item_id",)

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        _, items = self.context.positions(train)
        self.counts = np.bincount(items, train["label"], len(self.context.items))

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        return self.counts.take(self.context.positions(rows)[1])

    def score_catalogue(self, users: pd.DataFrame) -> np.ndarray:
        return np.tile(self.counts, (len(users), 1))


@recbench.register("model", "successor")
class Successor(MostPop):
    """How often an item followed the history's last one in training. Popularity breaks ties."""

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        from scipy.sparse import csr_array

        if not self.context.history_length:
            raise recbench.InputError("successor reads histories, but history.length is 0.")
        super().fit(train, valid)
        # Below one, so that it never outweighs a pair.
        self.counts = self.counts / (self.counts.max() + 1)
        self.items = pd.Index(self.context.items)
        pairs = train[(train["label"] == 1) & (train["history"].map(len) > 0)]
        places = self._last(pairs), self.context.positions(pairs)[1]
        # The last row stays empty, for users with no history.
        shape = len(self.items) + 1, len(self.items)
        self.followers = csr_array((np.ones(len(pairs)), places), shape)

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        followed = self.followers[self._last(rows), self.context.positions(rows)[1]]
        return np.asarray(followed + super().score(rows))

    def score_catalogue(self, users: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.followers[self._last(users)].toarray() + self.counts)

    def _last(self, rows: pd.DataFrame) -> np.ndarray:
        last = [past[-1] if past else None for past in rows["history"]]
        return np.asarray(self.items.get_indexer(last))


@recbench.register("model", "random")
class Random(_Baseline):
    """A number drawn for each user and item.

    RecBole's Random is not used, since it gives a whole batch of users the same ranking.
    """

    needs_ids = ()

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        """There is nothing to learn."""

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        _, items = self.context.positions(rows)
        scores = np.empty(len(rows))
        for user, own in rows.groupby("user_id").indices.items():
            scores[own] = self._draws(user)[items[own]]
        return scores

    def score_catalogue(self, users: pd.DataFrame) -> np.ndarray:
        return np.array([self._draws(user) for user in users["user_id"]])

    def _draws(self, user: str) -> np.ndarray:
        seed = recbench.derive_seed(self.context.seed, "random", user)
        return np.random.default_rng(seed).random(len(self.context.items))
