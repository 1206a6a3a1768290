"""The three probes of "Do LLMs Memorize Recommendation Datasets?", with its fuzzy matches."""

import re

import pandas as pd
from pydantic import Field
from rapidfuzz.fuzz import ratio

import recbench

Guesses = dict[str, pd.Series | str]

# A pattern is worth a guesser if more than this share of a file follows it.
_FOLLOWED = 0.01
_LAST_NUMBER = re.compile(r"[0-9]{1,18}(?=[^0-9]*$)")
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

    def guesses(self, answers: pd.Series, ids: pd.Series) -> Guesses:
        plain: Guesses = {"previous title": answers.shift(), **_commonest(answers, "title")}
        return plain | _patterns(answers, ids, "title")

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

    def guesses(self, answers: pd.Series, ids: pd.Series) -> Guesses:
        # Whole profiles hardly repeat, but all of one except its last field does.
        stems = answers.str.replace(r"[\w-]+$", "", regex=True)
        typical = answers[stems == stems.mode().iat[0]].mode().iat[0]
        plain: Guesses = {"previous profile": answers.shift(), "commonest profile": typical}
        return plain | _patterns(answers, ids, "profile")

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

    def guesses(self, answers: pd.Series, ids: pd.Series) -> Guesses:
        previous = answers.shift()
        numbers = (item for item in answers.unique() if item.isascii() and item.isdigit())
        following = {item: str(int(item) + 1).zfill(len(item)) for item in numbers}
        counted_on = {"previous id + 1": previous.map(following)} if following else {}
        own_id = {"the user's id": ids} if (ids == answers).mean() > _FOLLOWED else {}
        return {**counted_on, "previous id": previous, **_commonest(answers, "item"), **own_id}

    def is_close(self, opening: str, truth: str, answer: str) -> bool:
        return bool(ratio(opening + truth, opening + answer) > self.options.similarity)


def _commonest(answers: pd.Series, what: str) -> dict[str, str]:
    return {f"commonest {what}": answers.mode().iat[0]}


def _patterns(answers: pd.Series, ids: pd.Series, what: str) -> Guesses:
    """For placeholders such as `Product 17`."""
    before = answers.shift(fill_value="")
    lines = zip(before, ids.shift(fill_value=""), ids, strict=True)
    renamed = [answer.replace(old, new) if old in answer else None for answer, old, new in lines]
    guesses = {
        f"previous {what} with this id": pd.Series(renamed, answers.index, object),
        f"previous {what} counted on": before.map(_counted_on),
    }
    return {name: own for name, own in guesses.items() if (own == answers).mean() > _FOLLOWED}


def _counted_on(text: str) -> str:
    return _LAST_NUMBER.sub(lambda number: str(int(number[0]) + 1).zfill(len(number[0])), text)
