"""The contract that every plugin must keep, as checks. Importing this loads no torch."""

from recbench.testing.api import check
from recbench.testing.findings import Finding, Findings

__all__ = ["Finding", "Findings", "check"]
