"""Leak templates."""
