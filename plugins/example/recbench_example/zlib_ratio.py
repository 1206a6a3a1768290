import zlib

import recbench
from recbench.llm import LanguageModel


@recbench.register("detector", "zlib")
class ZlibRatio(recbench.Detector):
    """A text's log-likelihood over its compressed length (Carlini et al., 2021)."""

    def score(
        self, pairs: list[tuple[str, str]], model: LanguageModel, reference: LanguageModel | None
    ) -> list[float]:
        both = zip(model.loglikelihood(pairs), pairs, strict=True)
        return [own.logprobs.sum() / len(zlib.compress(text.encode())) for own, (_, text) in both]
