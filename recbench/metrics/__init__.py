"""Metrics and statistics, with no deep-learning library.

A metric plugin subclasses `Metric` or `UserMetric`, and may build on the functions here.
"""

from recbench.metrics.auc import WeightedAUC, weighted_auc
from recbench.metrics.metric import Catalogue, Metric, PreparedMetric, UserMetric
from recbench.metrics.ranking import tie_groups, user_ndcg

__all__ = [
    "Catalogue",
    "Metric",
    "PreparedMetric",
    "UserMetric",
    "WeightedAUC",
    "tie_groups",
    "user_ndcg",
    "weighted_auc",
]
