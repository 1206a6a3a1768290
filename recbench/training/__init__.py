"""The one training loop, for adapters and classic models alike. Importing this loads no torch."""

from recbench.training.plan import Batches, Plan, Training, fit

__all__ = ["Batches", "Plan", "Training", "fit"]
