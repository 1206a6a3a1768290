"""An LLM recommender: the task's prompt, optional slots, and a list of tuning stages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from numpy.typing import ArrayLike

from recbench import progress
from recbench.llm.backbone import Backbone
from recbench.llm.job import Score, TuningJob, to_scores
from recbench.llm.lora import Lora
from recbench.llm.prompts import Prompt, Slots, like_prompts
from recbench.model import Context, Model
from recbench.options import Options as BaseOptions
from recbench.stages.cache import Stage
from recbench.training import Training


@dataclass(frozen=True)
class Tuning:
    """One stage of LoRA training. It continues the adapter of the stage before it."""

    name: str
    training: Training
    slots: Callable[[pd.DataFrame], Slots] | None = None


class LLMRecommender(Model):
    """Subclasses list their `tunings`. Rows are scored with the last one's prompt."""

    tasks: ClassVar[tuple[str, ...]] = ("like",)
    uses_backbone = True
    needs_ids: ClassVar[tuple[str, ...]] = ()

    class Options(BaseOptions):
        lora: Lora = Lora()
        score: Score = "yes-minus-no"
        """What is trained and ranked: logit(Yes) − logit(No), or the papers' raw logit of Yes."""

    def __init__(self, options: Any, context: Context) -> None:
        super().__init__(options, context)
        assert context.backbone is not None
        self.backbone: Backbone = context.backbone
        self.adapter: Stage | None = None
        self._slots: Callable[[pd.DataFrame], Slots] | None = None
        self._facts: dict[str, Mapping[str, Any]] = {}

    def tunings(self, train: pd.DataFrame, valid: pd.DataFrame) -> Sequence[Tuning]:
        """The stages to train, in order. Fit whatever the slots need here.

        For `refit` it is called again, with all training rows and an empty `valid`.
        """
        return []

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        from recbench.llm.loading import load_encoder

        # A backbone that cannot serve must fail before a collaborative model is trained for it.
        load_encoder(self.backbone)
        self.adapter, self._slots = None, None
        for tuning in self.tunings(train, valid):
            self._slots = tuning.slots
            self.adapter = self._tuned(tuning, train, valid)
            self.context.log.add(tuning.name, self.adapter.facts)
            self._facts[tuning.name] = self.adapter.facts

    def refit(self, train: pd.DataFrame) -> None:
        self.fit(train, train.iloc[:0])

    def score(self, rows: pd.DataFrame) -> ArrayLike:
        from recbench.llm.adapters import load_adapter
        from recbench.llm.loading import load_encoder, load_network

        questions = load_encoder(self.backbone).questions(self._prompts(rows))
        network = load_network(self.backbone, self.context.device)
        if self.adapter:
            load_adapter(network.model, self.adapter, self.backbone)
        with progress.bar("scoring", len(questions)) as advance:
            logits = network.read_answers(questions, advance)
        self.context.log.add("scoring", {"truncated": sum(q.dropped > 0 for q in questions)})
        return to_scores(logits, self.options.score if self.adapter else "yes-minus-no")

    def _prompts(self, rows: pd.DataFrame) -> list[Prompt]:
        return like_prompts(rows, self._slots(rows) if self._slots else None)

    def _tuned(self, tuning: Tuning, train: pd.DataFrame, valid: pd.DataFrame) -> Stage:
        job = TuningJob(
            name=tuning.name,
            backbone=self.backbone,
            previous=self.adapter,
            lora=self.options.lora,
            score=self.options.score,
            training=tuning.training.as_chosen(self._facts[tuning.name] if valid.empty else {}),
            train=train.assign(prompt=self._prompts(train)),
            valid=valid.assign(prompt=self._prompts(valid)),
        )
        # Keyed by the prompts themselves, not by who wrote them, so that models share stages.
        make = partial(_tune, job, self.context)
        return self.context.stages.build("tuning", make, inputs=job.inputs(), shared=True)


def _tune(job: TuningJob, context: Context, folder: Path) -> dict[str, Any]:
    from recbench.llm.tuning import tune

    return tune(job, context.seed, context.device, folder)
