"""Metrics and statistics, in NumPy and pandas alone."""
