"""Studies: grids of evaluations and audits that share their stages, run on Dask and resume."""

from recbench.studies.api import sweep
from recbench.studies.outcome import Sweep

__all__ = ["Sweep", "sweep"]
