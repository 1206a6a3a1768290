"""The contract of a model, for one task."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recbench.cache.stages import StageCache
from recbench.core.arrays import Floats
from recbench.core.digests import generator
from recbench.core.errors import RunError
from recbench.data.histories import users_after
from recbench.experiment.arms import with_llm
from recbench.experiment.chosen import ChosenModel
from recbench.leakage.templates import in_domain_records
from recbench.model import USE_THE_ARMS_WEIGHTS, Context, Model, only_lists
from recbench.tasks.choice import TASKS
from recbench.testing.contracts.contract import Contract, Skip
from recbench.testing.contracts.fitting import Fitted
from recbench.testing.toy import COLD_ITEM, COLD_TITLE, COLD_USER, HISTORY_LENGTH, toy_rows
from recbench.training.plan import Training

# Another batch rounds sums differently. Allowed, as shares of the scores' spread and of one's size.
_OF_SPREAD, _OF_SIZE = 1e-3, 1e-5
_CHECKS = ("unknown ids", "own row", "determinism", "reload", "separate arms", "refit")
_STRONGLY = Training(epochs=3, learning_rate=1e-2)


@dataclass
class ModelContract(Contract):
    needed = 2

    def __post_init__(self) -> None:
        task, backbone, folder = self.task, self.backbone, self.scratch
        self._chosen, self._data = ChosenModel(self.plugin, self.options), toy_rows(task)
        self._train, self._valid = self._data.for_choosing()
        table, test = self._data.table, self._data.to_score()
        users, items = (tuple(sorted(table[ids].unique())) for ids in ("user_id", "item_id"))
        titles = dict(zip(table["item_id"], table["title"], strict=True))
        context = Context(0, "cpu", users, items, StageCache(folder), backbone, titles=titles)
        self._context = replace(context, task=task, history_length=HISTORY_LENGTH)
        cold = (test["user_id"] == COLD_USER) | (test["item_id"] == COLD_ITEM)
        # Training pairs get scored too: as candidates under topn, and after a leak.
        self._rows = pd.concat([test[~cold], self._train.tail(4)], ignore_index=True)
        self._unknown = pd.concat([test[cold], _with_odd_histories(test[~cold].head(2))])
        self._gives_lists = only_lists(self.plugin)
        if self._gives_lists:
            # The checks then hold for each item's place in each user's list.
            rows = self._with_every_item(users_after(self._train, users, HISTORY_LENGTH))
            cold = rows["user_id"] == COLD_USER
            self._rows, self._unknown = rows[~cold], rows[cold]

        self.checks = ("fit", "valid lists" if self._gives_lists else "finite scores", *_CHECKS)
        self.checks += ("dirty backbone",) if backbone else ()
        self.checks += ("catalogue",) if TASKS[task].ranks and not self._gives_lists else ()

    def fit(self) -> None:
        self._first = self._fit("first", self._train)

    @cached_property
    def _reloaded(self) -> Fitted:
        return self._fit("first", self._train)

    def finite_scores(self) -> None:
        self._score_first(self._rows)

    valid_lists = finite_scores

    def unknown_ids(self) -> None:
        """Once these can be scored, the later checks take them in."""
        self._score_first(pd.concat([self._rows, self._unknown], ignore_index=True))

    def own_row(self) -> None:
        count = len(self._rows)
        shuffled = generator(0, "order").permutation(count)
        companies = [
            ("with the rows in another order", shuffled),
            ("among fewer rows, some of them repeated", np.r_[shuffled[::3], shuffled[::6]]),
            ("on its own", np.array([0])),
            ("on its own", np.array([count - 1])),
        ]
        for company, places in companies:
            rows = self._rows.iloc[places]
            scores, before = self._first.score(rows), self._scores[places]
            self._compare(rows, before, scores, company, _rounding(self._scores)[places])
        again = "when asked again. Is dropout, or other noise, still on?"
        scores = self._first.score(self._rows, luck=1)
        self._compare(self._rows, self._scores, scores, again, _rounding(self._scores))

    def determinism(self) -> None:
        scores = self._fit("second", self._train).score(self._rows)
        cure = "Draw from the global generators, or seed your own from context.seed."
        self._compare(
            self._rows, self._scores, scores, f"after a second fit with the same seed. {cure}"
        )

    def reload(self) -> None:
        if not self._first.stages.used:
            raise Skip("It stores no stage.")
        scores = self._reloaded.score(self._rows)
        if rebuilt := [stage.name for stage in self._reloaded.stages.used if not stage.reused]:
            raise RunError(f"It built the stage '{rebuilt[0]}' again: its inputs are not the same.")
        self._compare(self._rows, self._scores, scores, "when fitted from its stored stages")

    def separate_arms(self) -> None:
        """A shared stage that forgets an input would hand the clean arm's model to the dirty."""
        if not self._first.stages.used:
            raise Skip("It stores no stage.")
        leaked = self._train_with("test")
        dirty = self._fit("first", leaked)
        clean_keys = {stage.key for stage in self._first.stages.used}
        if shared := [stage.name for stage in dirty.stages.used if stage.key in clean_keys]:
            alone = self._fit("alone", leaked).score(self._rows)
            when = (
                f"when it finds the stage '{shared[0]}' of a fit on other rows. The inputs of a "
                "shared stage must hold all that it reads."
            )
            self._compare(self._rows, alone, dirty.score(self._rows), when)

    def dirty_backbone(self) -> None:
        """A model that loads the clean weights in both arms would measure a false zero."""
        # One that loads its weights only inside a stage may get the clean arm's from the cache.
        if (self._reloaded if self._first.stages.used else self._first).log.used_backbone:
            return
        if self.note:
            raise Skip("Its answers are all alike, so other weights would change nothing.")
        context = with_llm(replace(self._context, stages=StageCache(self.scratch / "first")))
        leaked = in_domain_records(self._data.table, "labelled", self._data)
        examples = [(record.prompt, record.target) for record in leaked]
        dirty: Any = context.llm.finetune(examples, name="leak", training=_STRONGLY)
        context = replace(context, backbone=dirty.backbone)
        fitted = Fitted(self._chosen, context, self._train, self._valid)
        if np.array_equal(fitted.score(self._rows), self._scores) and not fitted.log.used_backbone:
            raise RunError(f"It did not use the dirty backbone. {USE_THE_ARMS_WEIGHTS}")

    def refit(self) -> None:
        if self.plugin.refit is Model.refit:
            raise Skip("It has no refit.")
        self._reloaded.refit(self._train_with("valid"))
        self._reloaded.score(self._rows)

    def catalogue(self) -> None:
        users = users_after(self._train, self._context.users, HISTORY_LENGTH)
        for some in (users, users.iloc[::-3]):
            if (scores := self._first.score_catalogue(some)) is None:
                raise Skip("It has no score_catalogue.")
            rows = self._with_every_item(some)
            each = self._first.score(rows)
            self._compare(rows, each, scores.ravel(), "from score_catalogue", _rounding(each))

    def _score_first(self, rows: pd.DataFrame) -> None:
        self._rows, self._scores = rows, self._first.score(rows)
        fault = "listed no item" if self._gives_lists else "gave every row the same score"
        is_flat = len(np.unique(self._scores)) == 1
        cure = " Name a real model with --backbone." if self.backbone else ""
        self.note = f"Under {self.task} it {fault}, so the checks prove little.{cure}" * is_flat

    def _with_every_item(self, users: pd.DataFrame) -> pd.DataFrame:
        items = self._data.table.drop_duplicates("item_id").sort_values("item_id")
        return users.merge(items[["item_id", "title"]], how="cross")

    def _train_with(self, part: str) -> pd.DataFrame:
        table = self._data.table
        return self._data.with_training_copies(table[table["part"] == part]).labelled("train")

    def _fit(self, cache: str, train: pd.DataFrame) -> Fitted:
        context = replace(self._context, stages=StageCache(self.scratch / cache))
        return Fitted(self._chosen, context, train, self._valid)

    def _compare(
        self, rows: pd.DataFrame, before: Floats, after: Floats, when: str, allowed: ArrayLike = 0
    ) -> None:
        excess = np.abs(after - before) - allowed
        if excess[worst := excess.argmax()] > 0:
            user, item = rows[["user_id", "item_id"]].iloc[worst]
            what = "place (0 if unlisted)" if self._gives_lists else "score"
            raise RunError(
                f"Its {what} for {user} and {item} is {before[worst]:.9g}, but {after[worst]:.9g} "
                f"{when}{'.' * (when[-1] not in '.?')}"
            )


def _with_odd_histories(two_rows: pd.DataFrame) -> pd.DataFrame:
    """An empty one, and one with an item that training never saw, as a rolling one may have."""
    return two_rows.assign(history=[(), (COLD_ITEM,)], history_titles=[(), (COLD_TITLE,)])


def _rounding(scores: Floats) -> Floats:
    """By quartiles, or one huge score for unknown ids would excuse any change in the others."""
    low, high = np.quantile(np.unique(scores), [0.25, 0.75], method="nearest")
    return np.asarray(_OF_SPREAD * (high - low) + _OF_SIZE * np.abs(scores))
