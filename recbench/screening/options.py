"""What a screen is asked, beyond the settings of an evaluation."""

from pydantic import Field

from recbench.core.options import Options
from recbench.leakage.templates import Template


class ScreenOptions(Options):
    template: Template = "labelled"
    """The wording in which the rows may have leaked."""
    detector: str = "min-k"
    """The name of a detector that needs no reference."""
    false_positives: float = Field(0.05, ge=1e-6, le=0.5)
    """The share of unexposed rows that may be flagged."""
    after: float | None = None
    """When the backbone's data ends, in Unix seconds."""
