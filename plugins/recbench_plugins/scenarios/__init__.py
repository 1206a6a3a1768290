"""Leakage scenarios."""
