"""What a dry run expects the work that is left to cost."""

from pydantic import Field, computed_field

from recbench.results.base import Part


class StageCost(Part):
    name: str
    """Such as `binllm, clean: tuning on text`."""
    count: int = 1
    """How many stages have this name. Tokens, seconds and disk are their sums."""
    steps: int = 0
    tokens: int = 0
    """Those that go through the backbone. A start that rows of a batch share counts once."""
    seconds: float
    memory_bytes: int | None = None
    """The peak of one copy of the backbone, weights included. None where there is none."""
    disk_bytes: int = 0


class Estimate(Part):
    """For one worker, and if no training stops early."""

    bases: list[str]
    """Where the speed comes from: a measurement, or a figure that was stated or assumed."""
    stages: list[StageCost]
    not_counted: dict[str, str] = Field({})
    """The cells that are in no figure, and why."""
    notes: list[str] = Field([])

    @computed_field  # type: ignore[prop-decorator]
    @property
    def seconds(self) -> float | None:
        """None if there is work left and none of it could be counted."""
        is_unknown = self.not_counted and not self.stages
        return None if is_unknown else sum(stage.seconds for stage in self.stages)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def tokens(self) -> int:
        return sum(stage.tokens for stage in self.stages)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def memory_bytes(self) -> int | None:
        return max((stage.memory_bytes or 0 for stage in self.stages), default=0) or None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def disk_bytes(self) -> int:
        return sum(stage.disk_bytes for stage in self.stages)
