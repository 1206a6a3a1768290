import pandas as pd

import recbench
from recbench.llm import Choices, PromptTemplate
from recbench.training import Training

PROMPT = PromptTemplate("History: {history}. Next item:")


@recbench.register("model", "next-title")
class NextTitle(recbench.Model):
    """Fine-tuned to write the next liked title, and decoded among the catalogue's titles."""

    tasks = ("topn",)
    uses_backbone = True
    needs_ids = ()

    class Options(recbench.Options):
        training: Training = Training(epochs=1, batch_size=32, learning_rate=5e-4)

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        liked = train[train["label"] == 1]
        prompts = [PROMPT.fill(history=titles) for titles in liked["history_titles"]]
        examples = list(zip(prompts, " " + liked["title"] + "\n", strict=True))
        self.llm = self.context.llm.finetune(examples, name="sft", training=self.options.training)
        self.items: dict[str, list[str]] = {}
        for item in self.context.items:
            self.items.setdefault(f" {self.context.titles[item]}\n", []).append(item)

    def recommend(self, users: pd.DataFrame, k: int) -> list[list[str]]:
        prompts = [PROMPT.fill(history=titles) for titles in users["history_titles"]]
        # More than k, since the items that a user has seen are dropped.
        beams = self.llm.generate(prompts, n=3 * k, choices=Choices(self.items))
        return [[item for beam in own for item in self.items[beam.text]] for own in beams]
