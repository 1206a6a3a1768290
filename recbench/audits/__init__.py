"""The memorization audit, from end to end."""

from recbench.audits.api import audit
from recbench.audits.outcome import Audit

__all__ = ["Audit", "audit"]
