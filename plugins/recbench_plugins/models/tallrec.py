import pandas as pd

import recbench
from recbench.llm import LLMRecommender, Tuning
from recbench.training import Training


@recbench.register("model", "tallrec")
class TALLRec(LLMRecommender):
    """A LoRA tuned on titles alone. It is also the first stage of BinLLM."""

    class Options(LLMRecommender.Options):
        text: Training = Training(epochs=1, batch_size=16, learning_rate=1e-4)

    def tunings(self, train: pd.DataFrame, valid: pd.DataFrame) -> list[Tuning]:
        return [Tuning("text", self.options.text)]
