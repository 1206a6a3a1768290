"""Leaks: what a scenario gives away, its text, which test rows it exposes, and mitigations."""

from recbench.leakage.fingerprints import Fingerprints
from recbench.leakage.mitigation import Mitigation, Situation
from recbench.leakage.record import Record
from recbench.leakage.scenario import Leak, Scenario
from recbench.leakage.templates import LeakTemplate, Template

__all__ = [
    "Fingerprints",
    "Leak",
    "LeakTemplate",
    "Mitigation",
    "Record",
    "Scenario",
    "Situation",
    "Template",
]
