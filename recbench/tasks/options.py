"""The options of a task."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from recbench.core.options import Choice, Options, as_choices, as_list


class TaskOptions(Options):
    name: Literal["like", "topn"] = "like"
    """like predicts whether a user likes an item; topn ranks the whole catalogue for a user."""
    threshold: float | None = None
    """The lowest rating that counts as a like. By default 4, and 5 for Amazon-Book under collm;
    under topn, every row counts."""
    k: list[Annotated[int, Field(gt=0, le=10_000)]] = Field([1, 5, 10], min_length=1)
    """The lengths of the ranked lists that topn judges."""
    users: int | None = Field(None, gt=0)
    """Score only a random sample of this many users. Training rows and the catalogue stay whole."""
    candidates: int | None = Field(None, gt=0)
    """Under topn, rank a user's targets against this many sampled items, not against all."""
    sampling: Literal["uniform", "popularity"] = "uniform"
    """Whether those items are drawn evenly, or in proportion to their rows."""
    metrics: list[Choice] | None = None
    """Further metrics, such as [novelty, hr@20]. A K above model.beams and task.k widens a beam
    search, which can move every figure. Reports keep such runs apart."""

    _one_or_several = field_validator("k", mode="before")(as_list)

    @model_validator(mode="after")
    def _candidates_are_ranked(self) -> Self:
        if self.candidates and self.name != "topn":
            raise ValueError("candidates are for --task topn")
        if self.sampling != "uniform" and not self.candidates:
            raise ValueError("sampling says how candidates are drawn, so set task.candidates too")
        return self

    @field_validator("metrics", mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        return None if given is None else as_choices(given) or None

    @field_validator("k")
    @classmethod
    def _ascending(cls, lengths: list[int]) -> list[int]:
        return sorted(set(lengths))
