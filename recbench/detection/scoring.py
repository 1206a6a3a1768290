"""Looking up detectors, and running them on a model."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any, cast

import pandas as pd

from recbench.backbones.language_model import LanguageModel, TokenLogprobs
from recbench.core.arrays import Floats
from recbench.core.errors import InputError, MissingCapability, RunError, account
from recbench.core.options import Choice
from recbench.core.registry import Chosen, Registry, with_defaults
from recbench.detection.detector import Detector
from recbench.detection.options import PROBE_METHOD, AuditOptions
from recbench.metrics.scores import checked_scores

Pairs = list[tuple[str, str]]
ChosenDetector = Chosen[type[Detector]]

FOLLOW_MIN_K = ("min-k", "min-k++")
_NO_REFERENCE = "it needs a model that has not seen the data: --set audit.reference=ID."
_NO_LIKELIHOODS = "the endpoint gives no log-probabilities of a prompt's tokens."
_ONLY_CHAT = (
    "a chat endpoint gives no log-probabilities of a prompt's tokens. Some servers do with "
    "--set endpoint.api=completions."
)


def resolve_detector(choice: Choice, registry: Registry) -> ChosenDetector:
    detector = registry.resolve("detector", choice, "detector")
    if detector.plugin.__abstractmethods__:
        raise InputError(f"The detector {detector.name} lacks the method score.")
    if detector.name == PROBE_METHOD:
        raise InputError(f"A calibration calls its probes '{PROBE_METHOD}'. Rename that detector.")
    return detector


def resolve_detectors(options: AuditOptions, registry: Registry) -> list[ChosenDetector]:
    """The plugin and the checked options of each of `audit.detectors`."""
    if len({choice.name for choice in options.detectors}) < len(options.detectors):
        raise InputError("audit.detectors names a detector twice. Run an audit for each setting.")
    detectors = []
    for choice in options.detectors:
        if choice.name in FOLLOW_MIN_K and "share" not in choice.options:
            choice = choice.model_copy(update={"share": options.min_k})
        detectors.append(resolve_detector(choice, registry))
    return detectors


def written_out(choice: Choice, detector: ChosenDetector) -> Choice:
    """For config.yaml. A share that follows `audit.min_k` must still follow it in a rerun."""
    return choice if choice.name in FOLLOW_MIN_K else with_defaults(detector)


def score_pairs(
    detectors: Iterable[ChosenDetector],
    pairs: Pairs,
    model: LanguageModel,
    reference: LanguageModel | None = None,
) -> tuple[dict[str, Floats], dict[str, str]]:
    """By name, the scores of the detectors that can run, and the reasons of the others."""
    suspect = _SharedLikelihoods(model, pairs)
    models = cast(Any, (suspect, reference and _SharedLikelihoods(reference, pairs)))
    texts = pd.DataFrame({"text": [context + text for context, text in pairs]})
    scores, unavailable = {}, {}
    for plugin, options in detectors:
        try:
            if plugin.needs_reference and reference is None:
                raise Detector.Unavailable(suspect.why_not or _NO_REFERENCE)
            found = plugin(options).score(list(pairs), *models)
            scores[plugin.name] = checked_scores(found, texts, "scored").copy()
        except (Detector.Unavailable, MissingCapability) as reason:
            unavailable[plugin.name] = str(reason) or "it gave no reason."
        except Exception as error:
            fault = InputError if isinstance(error, InputError) else RunError
            raise fault(f"The detector {plugin.name} failed. {account(error)}") from error
    return scores, unavailable


@LanguageModel.register
class _SharedLikelihoods:
    """The model, but it reads the likelihoods of `pairs`, or finds that it cannot, only once."""

    def __init__(self, model: LanguageModel, pairs: Pairs) -> None:
        self._model, self._pairs, self._read = model, pairs, list[TokenLogprobs]()
        self.why_not = None if "loglikelihood" in model.capabilities else _ONLY_CHAT

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def loglikelihood(self, pairs: Sequence[Any]) -> list[TokenLogprobs]:
        if self.why_not is None:
            try:
                if (pairs := list(pairs)) != self._pairs:
                    return self._model.loglikelihood(pairs)
                self._read = self._read or self._model.loglikelihood(pairs)
                # No detector can change what the next one gets.
                return deepcopy(self._read)
            except MissingCapability:
                self.why_not = _NO_LIKELIHOODS
        raise MissingCapability(self.why_not)
