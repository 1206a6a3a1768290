"""The three probes of "Do LLMs Memorize Recommendation Datasets?", with its fuzzy matches."""

import pandas as pd
from pydantic import Field
from rapidfuzz.fuzz import ratio

import recbench

_ONLY_THE_LINE = "Given the start of a line, reply with that line alone, as"


@recbench.register("probe", "item")
class ItemProbe(recbench.Probe):
    """Asks for an item's title by its id."""

    file = "items"

    class Options(recbench.Options):
        similarity: float = Field(80, ge=70, le=100)
        """A fuzzy match is above this, out of 100."""

    def instruction(self, dataset: str, form: str) -> str:
        return f"You are the item file of {dataset}. {_ONLY_THE_LINE} {form}."

    def guesses(self, answers: pd.Series) -> dict[str, pd.Series | str]:
        return {"previous title": answers.shift(), **_commonest(answers, "title")}

    def is_close(self, opening: str, truth: str, answer: str) -> bool:
        return bool(ratio(truth, answer) > self.options.similarity)


@recbench.register("probe", "user")
class UserProbe(recbench.Probe):
    """Asks for a user's profile by their id."""

    file = "users"

    class Options(recbench.Options):
        similarity: float = Field(90, ge=70, le=100)
        """A fuzzy match of the whole line is at least this, out of 100."""

    def instruction(self, dataset: str, form: str) -> str:
        return f"You are the user file of {dataset}. {_ONLY_THE_LINE} {form}."

    def guesses(self, answers: pd.Series) -> dict[str, pd.Series | str]:
        # Whole profiles hardly repeat, but all of one except its last field does.
        stems = answers.str.replace(r"[\w-]+$", "", regex=True)
        typical = answers[stems == stems.mode().iat[0]].mode().iat[0]
        return {"previous profile": answers.shift(), "commonest profile": typical}

    def is_close(self, opening: str, truth: str, answer: str) -> bool:
        return bool(ratio(opening + truth, opening + answer) >= self.options.similarity)


@recbench.register("probe", "interaction")
class InteractionProbe(recbench.Probe):
    """Asks for the item on the next line of the interactions, by that line's user."""

    file = "interactions"

    class Options(recbench.Options):
        similarity: float = Field(90, ge=70, le=100)
        """A fuzzy match of user and item together is above this, out of 100."""

    def instruction(self, dataset: str, form: str) -> str:
        return f"You continue the interaction file of {dataset}. {_ONLY_THE_LINE} {form}."

    def guesses(self, answers: pd.Series) -> dict[str, pd.Series | str]:
        previous = answers.shift()
        numbers = (item for item in answers.unique() if item.isascii() and item.isdigit())
        following = {item: str(int(item) + 1).zfill(len(item)) for item in numbers}
        counted_on = {"previous id + 1": previous.map(following)} if following else {}
        return {**counted_on, "previous id": previous, **_commonest(answers, "item")}

    def is_close(self, opening: str, truth: str, answer: str) -> bool:
        return bool(ratio(opening + truth, opening + answer) > self.options.similarity)


def _commonest(answers: pd.Series, what: str) -> dict[str, str]:
    return {f"commonest {what}": answers.mode().iat[0]}
