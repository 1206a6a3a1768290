"""What a screen is asked, beyond the settings of an evaluation."""

from typing import Literal

from pydantic import Field

from recbench.core.options import Options
from recbench.leakage.scenario import Template


class ScreenOptions(Options):
    template: Template = "labelled"
    """The wording in which the rows may have leaked."""
    detector: Literal["loss", "min-k", "min-k++"] = "min-k"
    """`ratio` is not among them: the best reference for it would be the clean twin."""
    false_positives: float = Field(0.05, ge=1e-6, le=0.5)
    """The share of unexposed rows that may be flagged."""
    after: float | None = None
    """When the backbone's data ends, in Unix seconds."""
