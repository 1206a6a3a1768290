"""Leaks: what a scenario gives away, its text, and which test rows it exposes."""

from recbench.leakage.scenario import Leak, Record, Scenario

__all__ = ["Leak", "Record", "Scenario"]
