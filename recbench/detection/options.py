"""The options of an audit."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from recbench.core.options import Choice, Options

FEWEST_ROWS = 50

Strategy = Literal["few-shot", "zero-shot", "chain-of-thought"]


class AuditOptions(Options):
    probes: list[Choice] = Field([])
    """By default item, user and interaction, as far as the data has their files."""
    rows: Annotated[int, Field(ge=FEWEST_ROWS)] | Literal["all"] = 100
    """How many lines each probe asks for, or all."""
    strategies: list[Strategy] = Field(["few-shot"], min_length=1)
    """Any of few-shot, zero-shot and chain-of-thought."""
    examples: int = Field(3, gt=0)
    """A few-shot question follows this many of the lines before its own."""
    chat_rows: int = Field(1, gt=0)
    """The examples grow by a line with each line, and restart after this many. The paper has 50."""
    control_rows: int = Field(25, ge=0)
    """How many of the lines each control asks for again. With 0 there are no controls."""
    max_tokens: int = Field(48, gt=0)
    """The longest reply."""
    reasoning_tokens: int = Field(128, gt=0)
    """The longest reasoning before a chain-of-thought reply."""
    name: str | None = Field(None, min_length=1)
    """What prompts call the data set. By default its publisher's name for it."""
    reference: str | None = Field(None, min_length=1)
    """For the ratio detector: a Hugging Face causal model that has not seen the data."""
    min_k: float = Field(0.2, gt=0, le=1)
    """The share of a text's least likely tokens that Min-K% and Min-K%++ average."""

    @field_validator("probes", "strategies", mode="before")
    @classmethod
    def _each_once(cls, given: Any) -> Any:
        listed = list(given) if isinstance(given, list | tuple) else [given]
        return [each for place, each in enumerate(listed) if each not in listed[:place]]

    @field_validator("probes", mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        listed = given if isinstance(given, list | tuple) else [given]
        return [{"name": each} if isinstance(each, str) else each for each in listed]
