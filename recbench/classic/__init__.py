"""Classic models, through RecBole. Importing this loads neither RecBole nor torch."""

from recbench.classic.model import RecBoleModel

__all__ = ["RecBoleModel"]
