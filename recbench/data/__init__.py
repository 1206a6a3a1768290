"""From a data set's files to training, validation and test rows."""

from recbench.data.downloads import Download
from recbench.data.files import FileDataset
from recbench.data.listings import Listing
from recbench.data.table import Dataset, Interactions

__all__ = ["Dataset", "Download", "FileDataset", "Interactions", "Listing"]
