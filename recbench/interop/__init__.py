"""Predictions as files: exporting a split, scoring what comes back, and comparing any two."""
