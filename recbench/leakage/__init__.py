"""Leaks: what a scenario gives away, its text, which test rows it exposes, and guards."""

from recbench.leakage.fingerprints import Fingerprints
from recbench.leakage.mitigation import Mitigation, Situation
from recbench.leakage.scenario import Leak, Record, Scenario, Template

__all__ = ["Fingerprints", "Leak", "Mitigation", "Record", "Scenario", "Situation", "Template"]
