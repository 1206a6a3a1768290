"""Semantic ids from titles, by residual k-means."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

_DIMENSIONS = 64


def residual_codes(titles: Sequence[str], levels: int, size: int, seed: int) -> pd.DataFrame:
    """Titles × levels. Each level clusters what the centres of the earlier ones have left over.

    The vectors are TF-IDF's and no backbone's, so that both arms have the same ids.
    """
    from sklearn.cluster import KMeans
    from sklearn.decomposition import TruncatedSVD
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize
    from threadpoolctl import threadpool_limits

    # Most words of titles are rare, and pieces of words need no spaces between them.
    counts = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4)).fit_transform(titles)
    codes, state = {}, np.random.RandomState(seed)
    # Several threads would add up the centres in any order. Unused codes are reported anyway.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        reduction = TruncatedSVD(min(_DIMENSIONS, *counts.shape), random_state=state)
        with np.errstate(invalid="ignore", divide="ignore"):
            left = normalize(reduction.fit_transform(counts))
        for level in range(levels):
            means = KMeans(min(size, len(titles)), random_state=state).fit(left)
            codes[level], left = means.labels_, left - means.cluster_centers_[means.labels_]
    return pd.DataFrame(codes)
