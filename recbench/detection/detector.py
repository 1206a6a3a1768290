"""What a detector plugin implements."""

from abc import ABC, abstractmethod
from typing import ClassVar

from numpy.typing import ArrayLike

from recbench.backbones.language_model import LanguageModel
from recbench.core.errors import InputError
from recbench.core.registry import Plugin


class Detector(Plugin, ABC):
    """Rates how likely it is that a language model was trained on a text.

    The core chooses the texts, and owns thresholds, intervals and tests. Only the order of the
    scores counts. Choose detectors with `audit.detectors`, or one with `screen --detector`.
    """

    kind = "detector"
    needs_reference: ClassVar[bool] = False
    """If true, it runs only where there is a `reference`, and so never in a screen."""

    class Unavailable(InputError):
        """Raise it from `score`, with the reason, if the detector cannot run on this model.

        An audit then lists the reason and goes on, and a screen stops. The same happens when the
        model is asked for something that it cannot do.
        """

    @abstractmethod
    def score(
        self, pairs: list[tuple[str, str]], model: LanguageModel, reference: LanguageModel | None
    ) -> ArrayLike:
        """One finite number for each pair, higher if `model` was more likely trained on it.

        A pair's score must not depend on the other pairs, or on its place among them.

        Args:
            pairs: Each is a context, such as a line's id, and the text that follows it. Judge
                the text alone.
            model: The suspect. All detectors share one `model.loglikelihood(pairs)`, and an
                endpoint's caps hold for whatever else they ask.
            reference: A model that has not seen the data: `audit.reference`, or else, in a
                calibration, the backbone before the leak.
        """
