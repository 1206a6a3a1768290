import pandas as pd

import recbench
from recbench.llm import LLMRecommender, Slots, Tuning
from recbench.training import Training


@recbench.register("model", "fame-prompt")
class FamePrompt(LLMRecommender):
    """A LoRA tuned on titles, then on prompts that say how active and how famous each side is."""

    class Options(LLMRecommender.Options):
        text: Training = Training(epochs=1, learning_rate=1e-4)
        fame: Training = Training(epochs=1, learning_rate=3e-4)

    def tunings(self, train: pd.DataFrame, valid: pd.DataFrame) -> list[Tuning]:
        users = _halves(train["user_id"], "casual", "active")
        items = _halves(train["item_id"], "obscure", "famous")

        def slots(rows: pd.DataFrame) -> Slots:
            return Slots(
                [users.get(user, "new") for user in rows["user_id"]],
                [items.get(item, "new") for item in rows["item_id"]],
            )

        return [Tuning("text", self.options.text), Tuning("fame", self.options.fame, slots)]


def _halves(ids: pd.Series, rare: str, frequent: str) -> dict[str, str]:
    counts = ids.value_counts()
    return dict((counts > counts.median()).map({False: rare, True: frequent}))
