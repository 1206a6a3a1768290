"""Telling trained-on text by its likelihood."""

import math

import numpy as np
from pydantic import Field

import recbench
from recbench.llm import LanguageModel, TokenLogprobs

Pairs = list[tuple[str, str]]
Reference = LanguageModel | None


@recbench.register("detector", "loss")
class Loss(recbench.Detector):
    """The mean log-probability of a text's tokens."""

    def score(self, pairs: Pairs, model: LanguageModel, reference: Reference) -> list[float]:
        return [each.logprobs.mean() for each in model.loglikelihood(pairs)]


@recbench.register("detector", "ratio")
class Ratio(recbench.Detector):
    """A text's loss, relative to its loss under a model that has not seen the data."""

    needs_reference = True

    def score(self, pairs: Pairs, model: LanguageModel, reference: Reference) -> list[float]:
        assert reference
        both = zip(model.loglikelihood(pairs), reference.loglikelihood(pairs), strict=True)
        # Sums, not means, since the two models may cut a text into different numbers of tokens.
        return [-own.logprobs.sum() / min(other.logprobs.sum(), -1e-9) for own, other in both]


@recbench.register("detector", "min-k")
class MinK(recbench.Detector):
    """Min-K%: the mean log-probability of a text's least likely tokens."""

    class Options(recbench.Options):
        share: float = Field(0.2, gt=0, le=1)
        """The share of the tokens that are averaged. In an audit, audit.min_k is the default."""

    def score(self, pairs: Pairs, model: LanguageModel, reference: Reference) -> list[float]:
        texts = (np.sort(self.per_token(each)) for each in model.loglikelihood(pairs))
        return [own[: max(1, math.floor(self.options.share * len(own)))].mean() for own in texts]

    def per_token(self, text: TokenLogprobs) -> np.ndarray:
        return text.logprobs


@recbench.register("detector", "min-k++")
class MinKPlusPlus(MinK):
    """Min-K%++: the same, with each token standardised over the vocabulary at its place."""

    def per_token(self, text: TokenLogprobs) -> np.ndarray:
        if text.standardised is None:
            raise self.Unavailable(
                "an endpoint gives no log-probabilities of the whole vocabulary."
            )
        return text.standardised
