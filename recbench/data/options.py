"""The options of the sample, the split and the histories."""

from typing import Literal, Self

from pydantic import Field, model_validator

from recbench.core.options import Options

SplitName = Literal[
    "user-time", "global-time", "collm", "file-order", "leave-one-out", "random", "given"
]
Ties = Literal["hash", "file"]
HistoryMode = Literal["frozen", "with-validation", "rolling"]


class SampleOptions(Options):
    users: int = Field(gt=0)
    """How many users to keep."""
    items: int = Field(gt=0)
    """Keep only ratings of this many most rated items."""
    rows_per_user: int = Field(gt=0)
    """Keep each user's first this many of those ratings."""


class SplitOptions(Options):
    name: SplitName | None = None
    """By default user-time; or given, for ready files."""
    valid: float | None = Field(None, ge=0, lt=1)
    """The share of rows for validation. Each split has its own default."""
    test: float | None = Field(None, gt=0, lt=1)
    """The share of rows for testing."""
    repeats: Literal["first", "last", "keep"] | None = None
    """Which rows of a repeated user and item stay. By default first; keep for collm and given."""
    titled: bool = False
    """Keep only the items that have a title."""
    core: int = Field(1, gt=0)
    """Keep only users and items that then all have at least this many rows."""
    seed: int = Field(0, ge=0)
    """Decides the random split, and sampled users and candidates. All of a run's seeds share it."""
    protocol: Literal["ml-1m", "amazon-book"] | None = None
    """Whose dates the collm split takes. By default the data set's own."""
    ties: Ties = "hash"
    """What orders events of one time. Papers keep the file's order, which can give items away."""

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if (self.valid or 0) + (self.test or 0) >= 1:
            raise ValueError("valid and test must add up to less than 1")
        return self


class HistoryOptions(Options):
    mode: HistoryMode | None = None
    """frozen holds training likes only; with-validation shows test rows the validation likes too;
    rolling takes in all earlier likes. By default frozen, or with-validation for leave-one-out."""
    length: int = Field(10, ge=0)
    """How many liked items a history holds."""
