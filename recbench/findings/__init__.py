"""From stored runs to what they show over seeds. Nothing here trains."""

from recbench.findings.api import Report, build_report

__all__ = ["Report", "build_report"]
