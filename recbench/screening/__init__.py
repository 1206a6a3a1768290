"""A check of one suspect backbone, with no clean twin and no ledger."""

from recbench.screening.api import screen
from recbench.screening.outcome import Screening

__all__ = ["Screening", "screen"]
