"""Presets, installed as the package `recbench_configs`."""
