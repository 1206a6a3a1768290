import pandas as pd

import recbench
from recbench.llm import LLMRecommender, Slots, Tuning
from recbench.training import Training


@recbench.register("model", "fame-prompt")
class FamePrompt(LLMRecommender):
    """A LoRA tuned on prompts that say whether the user is active and the item famous."""

    class Options(LLMRecommender.Options):
        training: Training = Training(epochs=1, learning_rate=3e-4)

    def tunings(self, train: pd.DataFrame, valid: pd.DataFrame) -> list[Tuning]:
        users = _halves(train["user_id"], "casual", "active")
        items = _halves(train["item_id"], "obscure", "famous")

        def slots(rows: pd.DataFrame) -> Slots:
            return Slots(
                [users.get(user, "new") for user in rows["user_id"]],
                [items.get(item, "new") for item in rows["item_id"]],
            )

        return [Tuning("fame", self.options.training, slots)]


def _halves(ids: pd.Series, rare: str, frequent: str) -> dict[str, str]:
    counts = ids.value_counts()
    return dict((counts > counts.median()).map({False: rare, True: frequent}))
