"""The zero-shot recommender of Do LLMs Memorize Recommendation Datasets?"""

from collections.abc import Sequence

from pydantic import field_validator

import recbench
from recbench.llm import LLMLister, PromptTemplate


@recbench.register("model", "llm-topn")
class LLMTopN(LLMLister):
    """The backbone as it is, asked to write a ranked list of titles. For topn only."""

    class Options(LLMLister.Options):
        names_dataset: bool = True
        """Whether the prompt names the data set, if that has a public name."""
        names_user: bool = True
        """Whether the prompt gives the user's id."""
        prompt_template: str | None = None
        """Your own request for a list, with the fields {history}, {user_id} and {length}."""

        @field_validator("prompt_template")
        @classmethod
        def _has_known_fields(cls, text: str | None) -> str | None:
            PromptTemplate(text or "", ["history", "user_id", "length"], "model.prompt_template")
            return text

    def question(self, user: str, titles: Sequence[str], length: int) -> tuple[str, str]:
        if own := self.options.prompt_template:
            text = PromptTemplate(own).fill(history=titles, user_id=user, length=length).text()
            return text, text
        dataset = self.context.dataset_name
        things = "films" if dataset.startswith("MovieLens") else "items"
        who = f"User {user}" if self.options.names_user else "A user"
        if dataset and self.options.names_dataset:
            who += f" of the {dataset} data set"
        lines = (f"{number}. {title}" for number, title in enumerate(titles, 1))
        history = "\n".join([f"{who} chose these {things}:", *lines])
        if not titles:
            history = f"{who} is looking for {things}."
        message = (
            f"{history}\n\nRecommend {length} other {things} for this user, the best first. "
            "Answer with a numbered list, one title on each line, and nothing else."
        )
        return message, f"{history}\n\nThe next {length} {things} that this user chose:"
