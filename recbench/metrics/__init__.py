"""Metrics and statistics, with no deep-learning library."""
