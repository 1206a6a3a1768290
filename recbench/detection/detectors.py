"""Telling trained-on text by its likelihood. A higher score speaks for membership."""

import math
from collections.abc import Sequence

import numpy as np

from recbench.backbones.language_model import TokenLogprobs
from recbench.core.arrays import Floats

DETECTORS = ("loss", "ratio", "min-k", "min-k++")


def detector_scores(
    own: Sequence[TokenLogprobs], reference: Sequence[TokenLogprobs] | None, share: float = 0.2
) -> dict[str, Floats]:
    """Those of `DETECTORS` that these likelihoods allow. `share` is the K of Min-K%."""
    scores = {"loss": [each.logprobs.mean() for each in own]}
    if reference is not None:
        # Sums, not means, since the two models may cut a text into different numbers of tokens.
        scores["ratio"] = [
            -mine.logprobs.sum() / min(theirs.logprobs.sum(), -1e-9)
            for mine, theirs in zip(own, reference, strict=True)
        ]
    scores["min-k"] = [_mean_of_lowest(each.logprobs, share) for each in own]
    standardised = [each.standardised for each in own if each.standardised is not None]
    if len(standardised) == len(own):
        scores["min-k++"] = [_mean_of_lowest(each, share) for each in standardised]
    return {name: np.array(values, dtype=np.float64) for name, values in scores.items()}


def _mean_of_lowest(values: Floats, share: float) -> float:
    return float(np.sort(values)[: max(1, math.floor(share * len(values)))].mean())
