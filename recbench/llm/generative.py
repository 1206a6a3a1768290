"""An LLM recommender that is fine-tuned to write the next item."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from recbench.backbones.language_model import Choices, LanguageModel
from recbench.backbones.local.model import LocalModel
from recbench.backbones.lora import Lora
from recbench.backbones.prompt import Text, continuing
from recbench.backbones.transcript import for_users
from recbench.core.arrays import Floats
from recbench.core.digests import generator
from recbench.core.errors import RunError
from recbench.core.grouping import group_by
from recbench.core.notes import SEARCHED
from recbench.core.options import Options as BaseOptions
from recbench.llm.prompt_template import PromptTemplate
from recbench.model import Model, lacks_parts
from recbench.training.plan import Training

_NOT_FOUND = -1e9
"""The score of an item that decoding has left out. All such items tie for the last place."""
_INEXACT = (
    f"{SEARCHED}, which may miss an item. The items that it did not find tie for the "
    "last place. To score them all, raise model.exact_up_to."
)


class GenerativeRecommender(Model):
    """A variant overrides any of `prompts`, `target` and `decode`.

    As it stands, it learns to continue a history with the next title, and ranks titles by their
    likelihood.
    """

    tasks = ("topn",)
    uses_backbone = True
    needs_ids: ClassVar[tuple[str, ...]] = ()
    preset_overrides: ClassVar[Mapping[str, Any]] = {"task": "topn", "leak.template": "next-item"}

    class Options(BaseOptions):
        training: Training = Training(epochs=1, batch_size=32, learning_rate=5e-4)
        """With no epochs, the backbone is asked as it is."""
        lora: Lora = Lora()
        """The adapter that is trained."""
        samples: int | None = Field(None, gt=0)
        """Train on this many of the liked training rows, drawn at random. By default on all."""
        history: int | None = Field(None, gt=0)
        """Show only this many of the latest items of a history, which history.length limits too."""
        prompt_template: str = "History: {history}. Next item:"
        """What the target follows. Its fields are {history} and {user_id}."""
        beams: int = Field(20, gt=0, le=10_000)
        """The width of the search; never less than the longest list that is measured."""
        exact_up_to: int = Field(500, ge=0, le=10_000)
        """Where a user has no more than this many items to rank, all are scored, with no beams."""

        @field_validator("prompt_template")
        @classmethod
        def _has_known_fields(cls, text: str) -> str:
            PromptTemplate(text, ["history", "user_id"], "model.prompt_template")
            return text

    llm: LanguageModel
    """After `fit`, the fine-tuned model. `context.llm` stays as it was."""
    untuned: LanguageModel
    """After `fit`, the backbone with neither the fine-tuning nor a user's `--adapter`."""
    new_tokens: Sequence[str] = ()
    """Added to the vocabulary and trained, such as those of semantic ids. Set them before `fit`."""

    def prompts(self, rows: pd.DataFrame) -> Sequence[Text]:
        """A prompt for each row, from its `user_id`, `history` or `history_titles`."""
        template = PromptTemplate(self.options.prompt_template)
        pairs = zip(rows["user_id"], rows["history_titles"], strict=True)
        return [template.fill(user_id=user, history=titles) for user, titles in pairs]

    def target(self, item: str) -> str:
        """What follows the prompt if this item is next. Items with the same target tie."""
        # The newline keeps "Alien" apart from "Aliens", so no title may hold one.
        line = f" {' '.join(self.context.titles[item].splitlines())}\n"
        return continuing(str(self.options.prompt_template), line)

    def decode(
        self, prompts: Sequence[Text], candidates: Sequence[Sequence[str]]
    ) -> Sequence[Mapping[str, float]]:
        """For each prompt, the scores of its candidate items. Those left out rank last.

        By default, the log-likelihoods of their targets, from a search over a trie.
        """
        targets = self.__targets
        choices = [self.__choices.only(targets[item] for item in own) for own in candidates]
        width = max(self.options.beams, self.context.list_length)
        exact = max(self.options.exact_up_to, width)
        found: dict[int, dict[str, Any]] = {}
        by_size = group_by(range(len(prompts)), lambda row: len(choices[row]) > exact)
        for is_large, rows in by_size.items():
            self.context.log.warnings += [_INEXACT.format(self.name, width)] * is_large
            among, n = [choices[row] for row in rows], width if is_large else exact
            beams = self.llm.generate([prompts[row] for row in rows], n=n, choices=among)
            for row, own in zip(rows, beams, strict=True):
                found[row] = {beam.text: beam.logprob for beam in own}
        return [
            {item: found[row][targets[item]] for item in own if targets[item] in found[row]}
            for row, own in enumerate(candidates)
        ]

    def examples(self, liked: pd.DataFrame) -> list[tuple[Text, str]]:
        """The (prompt, target) pairs to train on. Extend them to train on further tasks."""
        return list(zip(self.__prompts(liked), liked["item_id"].map(self.__targets), strict=True))

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        options, liked = self.options, train[train["label"] == 1]
        drawn = generator(self.context.seed, "samples").permutation(len(liked))[: options.samples]
        self.llm = self.untuned = self.context.llm
        # Two underscores keep these names apart from those of a plugin's subclass.
        self.__targets = {item: self.target(item) for item in self.context.items}
        for item, target in self.__targets.items():
            if not (isinstance(target, str) and target):
                raise RunError(f"Each item needs text as its target, but {item} has {target!r}.")
        self.__choices = Choices(self.__targets.values())
        if isinstance(self.llm, LocalModel) and self.llm.backbone.given_adapter:
            if self.new_tokens:
                raise lacks_parts(type(self), "d3")
            self.untuned = self.llm.without_adapters()
        elif options.training.epochs or self.new_tokens:
            # Models that have the same examples share one adapter.
            self.llm = self.llm.finetune(
                self.examples(self.__shown(liked.iloc[np.sort(drawn)])),
                name="next-item",
                lora=options.lora,
                training=options.training,
                new_tokens=self.new_tokens,
            )

    def refit(self, train: pd.DataFrame) -> None:
        # They are about the first fit, of which nothing stays.
        self.context.log.warnings.clear()
        self.fit(train, train.iloc[:0])

    def score(self, rows: pd.DataFrame) -> Floats:
        asked = group_by(range(len(rows)), _askers(rows).__getitem__).values()
        items = rows["item_id"].to_numpy()
        users = rows.iloc[[own[0] for own in asked]].drop(columns=["item_id", "title"])
        decoded = self.__decoded(users, [items[own].tolist() for own in asked])
        scores = np.empty(len(rows))
        for own, found in zip(asked, decoded, strict=True):
            scores[own] = [found.get(item, _NOT_FOUND) for item in items[own]]
        return scores

    def score_catalogue(self, users: pd.DataFrame) -> Floats:
        items, seen = self.context.items, self.context.seen
        seen = seen[seen["user_id"].isin(users["user_id"])].groupby("user_id")["item_id"].agg(set)
        passed = (seen.get(user, ()) for user in users["user_id"])
        decoded = self.__decoded(users, [[i for i in items if i not in own] for own in passed])
        return np.array([[found.get(item, _NOT_FOUND) for item in items] for found in decoded])

    def __decoded(
        self, users: pd.DataFrame, candidates: list[list[str]]
    ) -> Sequence[Mapping[str, float]]:
        prompts = for_users(self.__prompts(self.__shown(users)), users["user_id"])
        decoded = self.decode(prompts, candidates)
        if len(decoded) != len(users) or not all(isinstance(own, Mapping) for own in decoded):
            raise RunError("Its decode must give each prompt a dictionary from items to scores.")
        for found, own in zip(decoded, candidates, strict=True):
            if strangers := found.keys() - own:
                raise RunError(f"It decoded {strangers.pop()!r}, which is no candidate's id.")
        return decoded

    def __shown(self, rows: pd.DataFrame) -> pd.DataFrame:
        latest = itemgetter(slice(-(self.options.history or 0), None))
        histories = {column: rows[column].map(latest) for column in ("history", "history_titles")}
        return rows.assign(**histories).reset_index(drop=True)

    def __prompts(self, rows: pd.DataFrame) -> Sequence[Text]:
        if len(prompts := self.prompts(rows)) != len(rows):
            raise RunError(f"It built {len(prompts):,} prompts for {len(rows):,} rows.")
        return list(prompts)


def _askers(rows: pd.DataFrame) -> list[tuple[Any, ...]]:
    """Rows that differ only in their item are answered by one prompt."""
    return list(zip(rows["user_id"], rows["timestamp"], rows["history"], strict=True))
