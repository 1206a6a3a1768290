"""An LLM recommender: the task's prompt, optional slots, and a list of tuning stages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field

from recbench.backbones.backbone import Backbone
from recbench.backbones.lora import Lora
from recbench.backbones.prompt import NO, YES
from recbench.cache.stages import Stage
from recbench.core.digests import derive_seed
from recbench.core.errors import InputError
from recbench.core.options import Options as BaseOptions
from recbench.llm.job import Score, TuningJob, to_scores
from recbench.llm.negatives import with_negatives
from recbench.llm.precision import check_scores
from recbench.llm.prompts import Slots, like_prompts
from recbench.llm.vectors import PromptBatch, Vectors
from recbench.model import Context, Model
from recbench.training.plan import Training


@dataclass(frozen=True)
class Tuning:
    """One stage of training. It continues the adapter of the stage before it."""

    name: str
    training: Training
    slots: Callable[[pd.DataFrame], Slots] | None = None
    """Text about the user and the item."""
    vectors: Vectors | None = None
    """In place of `slots`: vectors, which this stage trains from their start."""
    trains_lora: bool = True

    def __post_init__(self) -> None:
        if self.slots and self.vectors:
            raise ValueError(f"The tuning {self.name} takes slots or vectors, not both.")
        if not (self.trains_lora or self.vectors):
            raise ValueError(f"The tuning {self.name} would train nothing.")


class LLMRecommender(Model):
    """Subclasses list their `tunings`. Rows are scored with the last one's prompt."""

    uses_backbone = True
    needs_candidates = True
    needs_ids: ClassVar[tuple[str, ...]] = ()

    class Options(BaseOptions):
        lora: Lora = Lora()
        score: Score = "yes-minus-no"
        """What is trained and ranked: logit(Yes) − logit(No), or the papers' raw logit of Yes."""
        validate_every: int | None = Field(None, gt=0)
        """Steps between two looks at the validation rows. By default, an epoch."""
        patience: int = Field(3, gt=0)
        """Stop a stage after this many looks without a better validation AUC."""

    def __init__(self, options: Any, context: Context) -> None:
        # Whatever the task, these models and their helpers learn to tell likes from the rest.
        super().__init__(options, replace(context, task="like"))
        if context.endpoint is None:
            assert context.backbone is not None
            self.backbone: Backbone = context.backbone
        self.adapter: Stage | None = None
        self._ranks = context.task == "topn"
        self._tuning: Tuning | None = None
        self._facts: dict[str, Mapping[str, Any]] = {}

    def tunings(self, train: pd.DataFrame, valid: pd.DataFrame) -> Sequence[Tuning]:
        """The stages to train, in order. Fit whatever the slots or vectors need here.

        For `refit` it is called again, with all training rows and an empty `valid`.
        """
        return []

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        if self.context.endpoint:
            if self.tunings(train, valid):
                raise InputError(
                    f"{self.name} tunes its backbone, so it cannot run on an endpoint."
                )
            return

        from recbench.backbones.local.loading import load_encoder

        # A backbone that cannot serve must fail before a collaborative model is trained for it.
        load_encoder(self.backbone)
        if self._ranks:
            items, seed = self.context.items, self.context.seed
            valid = with_negatives(valid, train, items, derive_seed(seed, "valid"))
            train = with_negatives(train, train, items, derive_seed(seed, "train"))
        self.adapter, self._tuning = None, None
        for tuning in self.tunings(train, valid):
            self._tuning = tuning
            self.adapter = self._tuned(tuning, train, valid)
            self.context.log.add(tuning.name, self.adapter.facts)
            self._facts[tuning.name] = self.adapter.facts

    def refit(self, train: pd.DataFrame) -> None:
        self.fit(train, train.iloc[:0])

    def score(self, rows: pd.DataFrame) -> ArrayLike:
        if self.context.endpoint:
            logprobs = self.context.llm.next_token_logprobs(like_prompts(rows), (YES, NO))
            return to_scores(logprobs, "yes-minus-no")

        from recbench.llm.tuning import read_logits

        context, filled = self.context, self._filled(rows)
        score: Score = self.options.score if self.adapter else "yes-minus-no"
        context.log.values.update(
            check_scores(self.backbone, self.adapter, filled, score, context.device, context.stages)
        )
        logits, facts = read_logits(filled, self.backbone, self.adapter, context.device)
        context.log.add("scoring", facts)
        context.log.used_backbone = True
        return to_scores(logits, score)

    def _filled(self, rows: pd.DataFrame) -> PromptBatch:
        tuning = self._tuning
        if tuning is None or rows.empty:
            return PromptBatch(like_prompts(rows))
        if tuning.vectors:
            return tuning.vectors.fill(rows, self.context)
        return PromptBatch(like_prompts(rows, tuning.slots(rows) if tuning.slots else None))

    def _tuned(self, tuning: Tuning, train: pd.DataFrame, valid: pd.DataFrame) -> Stage:
        job = TuningJob(
            name=tuning.name,
            backbone=self.backbone,
            previous=self.adapter,
            lora=self.options.lora,
            score=self.options.score,
            training=tuning.training.as_chosen(self._facts[tuning.name] if valid.empty else {}),
            train=train,
            valid=valid,
            filled=(self._filled(train), self._filled(valid)),
            trains_lora=tuning.trains_lora,
            validate_every=self.options.validate_every,
            patience=self.options.patience,
        )
        # Keyed by the prompts themselves, not by who wrote them, so that models share stages.
        make = partial(_tune, job, self.context)
        return self.context.stages.build("tuning", make, inputs=job.inputs(), shared=True)


def _tune(job: TuningJob, context: Context, folder: Path) -> dict[str, Any]:
    from recbench.llm.tuning import tune

    return tune(job, context.seed, context.device, folder)
