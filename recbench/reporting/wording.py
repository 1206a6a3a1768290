# SHIM: use recbench.reporting.formatting
from recbench.reporting.formatting import *  # noqa: F403
