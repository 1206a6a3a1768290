"""SHIM: import these from tasks.base, tasks.choice and tasks.topn."""

from recbench.tasks.base import Predictions, Task
from recbench.tasks.choice import TASKS
from recbench.tasks.topn import LISTS, TopN

__all__ = ["LISTS", "TASKS", "Predictions", "Task", "TopN"]
