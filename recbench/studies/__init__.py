"""Sweeps: a study is a grid of evaluations."""
