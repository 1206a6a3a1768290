"""Predictions as files: exporting a split, scoring what comes back, and comparing any two."""

from recbench.outside.contaminating import contaminate
from recbench.outside.deduplicating import deduplicate
from recbench.outside.difference import Difference, compare
from recbench.outside.exporting import export
from recbench.outside.scoring import score

__all__ = ["Difference", "compare", "contaminate", "deduplicate", "export", "score"]
