"""Models that are fitted on the likes in closed form."""

from typing import Any, ClassVar

from pydantic import Field

import recbench
from recbench import Range
from recbench.classic import RecBoleModel


@recbench.register("model", "itemknn")
class ItemKNN(RecBoleModel):
    """An item's cosine similarity to those of its nearest items that the user likes."""

    recbole_name = "ItemKNN"
    search_space: ClassVar = {"k": Range(5, 1000), "shrink": [0.0, 10.0, 100.0]}

    class Options(recbench.Options):
        k: int = Field(100, gt=0)
        """How many neighbours count."""
        shrink: float = Field(0.0, ge=0)
        """Added to the cosine's denominator, which discounts neighbours with few likes."""

    def network_class(self) -> Any:
        from recbench_plugins.models import _recbole_networks

        return _recbole_networks.ItemKNN


@recbench.register("model", "userknn")
class UserKNN(ItemKNN):
    """A user's cosine similarity to those of their nearest users who like the item."""

    def network_class(self) -> Any:
        from recbench_plugins.models import _recbole_networks

        return _recbole_networks.UserKNN


@recbench.register("model", "ease")
class EASE(RecBoleModel):
    """A ridge regression of each item on all others. It holds a matrix of items × items."""

    recbole_name = "EASE"
    search_space: ClassVar = {"reg_weight": Range(1.0, 1e4)}

    class Options(recbench.Options):
        reg_weight: float = Field(250.0, gt=0)
        """The ridge penalty."""

    @classmethod
    def memory(cls, users: int, items: int) -> int:
        """Measured. Most of it is the fp64 copies with which NumPy inverts the matrix."""
        return 31 * items**2
