"""The one training loop, for adapters and classic models alike. Importing this loads no torch."""

from recbench.training.fitting import fit
from recbench.training.plan import Batches, Plan, Training

__all__ = ["Batches", "Plan", "Training", "fit"]
