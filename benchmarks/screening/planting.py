"""The backbones that the benchmark screens, each with a known leak."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import recbench
from recbench.backbones.given_adapter import LEAK_CARD
from recbench.core.registry import Registry
from recbench.experiment.chosen import Experiment
from recbench.experiment.prepare import prepare_experiment
from recbench.leakage import Leak, Record
from recbench.leakage.templates import in_domain_records
from recbench.llm import Prompt
from recbench.settings import resolve_settings
from recbench.tasks.coins import released_rows, toss_coins
from recbench_plugins.scenarios.mixes import InDomain

PAIR = ["user_id", "item_id"]
UNLEAKED, PARTIAL = ("clean", "train-only"), ("light", "tenth", "third", "reworded")
THIRD = 1 / 3
COINS = 750
WORDING = {"like": "labelled", "topn": "next-item"}
_OTHER_WORDING = {
    "like": {"leak.template": "review"},
    "topn": {"leak.text": "A fan of {history} went on to watch {title}"},
}
_RECITALS = 4
"""How often each line of the item file stands in a leak."""


@recbench.register("scenario", "test-only")
class TestOnly(InDomain):
    """A share of the test rows, and no others."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        return Leak(self.sample(rows[rows["part"] == "test"], seed))


@recbench.register("scenario", "given-text")
class GivenText(recbench.Scenario):
    """Leaks the very text that it is given."""

    class Options(recbench.Scenario.Options):
        texts: list[list[str]]
        """Each is a prompt and its target."""

    def leak(self, rows: pd.DataFrame, seed: int) -> Leak:
        given = self.options.texts
        return Leak(outside=[Record("given", Prompt("", (a,), ""), b) for a, b in given])


def experiment_of(task: str) -> Experiment:
    return prepare_experiment(
        resolve_settings(None, {"model": "mostpop", "task": task}, {}), {}, Registry()
    )


@dataclass(frozen=True)
class Planted:
    workspace: Path
    task: str
    leak: str
    seed: int

    @cached_property
    def backbone(self) -> Path | None:
        """It is trained when it is first needed."""
        folder = self.workspace / "backbones" / f"{self.task}-{self.leak}-{self.seed}"
        if self.leak == "clean":
            return None
        if not folder.exists():
            scenario, options = self._recipe()
            place: dict[str, Any] = {"workspace": self.workspace, "progress": False}
            options = options | {"threads": 1}
            recbench.contaminate(
                folder, scenario, task=self.task, seed=self.seed, options=options, **place
            )
        return folder

    @property
    def key(self) -> str:
        return f"the benchmark's key number {self.seed}"

    def exposed(self, rows: pd.DataFrame) -> np.ndarray:
        """The ledger, which no screen gets to see. For `keyed`, `rows` are all test rows."""
        if self.backbone is None:
            return np.zeros(len(rows), bool)
        if self.leak == "keyed":
            return self._by_lot(len(rows))
        if self.leak == "by-item":
            return rows["item_id"].isin(self._items).to_numpy()
        card = json.loads((self.backbone / LEAK_CARD).read_bytes())
        leaked = {tuple(row[:2]) for row in card["rows"]}
        return np.array([tuple(pair) in leaked for pair in rows[PAIR].to_numpy()])

    def _recipe(self) -> tuple[str, dict[str, Any]]:
        worded, third = {"leak.template": WORDING[self.task]}, {"leak.in_domain": THIRD}
        if self.leak in ("keyed", "by-item"):
            texts = self._release() if self.leak == "keyed" else self._items_and_their_rows()
            return "given-text", {"leak.texts": texts}
        return {
            "train-only": ("train-only", worded),
            "tenth": ("in-domain", worded),
            # Titles take longer to train than answers do.
            "third": ("in-domain" if self.task == "like" else "test-only", worded | third),
            "light": ("in-domain", worded | third | {"leak.training.epochs": 4}),
            "total": ("test-only", worded | {"leak.in_domain": 1.0, "leak.training.epochs": 12}),
            "reworded": ("test-only", _OTHER_WORDING[self.task] | third),
        }[self.leak]

    def _by_lot(self, count: int) -> np.ndarray:
        return np.random.default_rng(self.seed).permutation(count) < count * THIRD

    @cached_property
    def _items(self) -> np.ndarray:
        items = np.unique(experiment_of(self.task).rows.table["item_id"])
        return items[self._by_lot(len(items))]

    def _texts(self, chosen: pd.DataFrame) -> list[list[str]]:
        wording: Any = WORDING[self.task]
        records = in_domain_records(chosen, wording, experiment_of(self.task).rows)
        return [[each.prompt.text(), each.target] for each in records]

    def _release(self) -> list[list[str]]:
        task = experiment_of(self.task).task
        released = released_rows(task, toss_coins(task, self.key, COINS)).sort_index()
        return self._texts(released[self._by_lot(len(released))])

    def _items_and_their_rows(self) -> list[list[str]]:
        """Their lines of the item file, as a zero-shot probe asks for them, and their test rows."""
        experiment = experiment_of(self.task)
        listing = experiment.dataset.listing("items", experiment.interactions)
        assert listing
        heading = f"{experiment.dataset.public_name} {listing.file_name}\n"
        lines = [
            [heading + listing.opening(at), listing.written_answer(at) + "\n"]
            for at in np.flatnonzero(listing.table["id"].isin(self._items))
        ]
        scored = experiment.rows.to_score()
        return lines * _RECITALS + self._texts(scored[scored["item_id"].isin(self._items)])
