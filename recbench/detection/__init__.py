"""Probes and detectors: how a model is asked for a data set, and how its answers are judged."""
