"""From a data set's files to training, validation and test rows."""

from recbench.data.atomic import read_atomic
from recbench.data.table import Dataset, Interactions

__all__ = ["Dataset", "Interactions", "read_atomic"]
