"""The contract of a detector."""

import numpy as np

from recbench.backbones.lora import Lora
from recbench.backbones.opening import open_model
from recbench.core.arrays import Floats
from recbench.core.digests import generator
from recbench.core.errors import RunError
from recbench.detection.scoring import ChosenDetector, Pairs, score_pairs
from recbench.metrics.auc import auc
from recbench.testing.contracts.contract import Contract, Skip
from recbench.training.plan import Training

_TEXTS = 64
# Three standard errors of an AUROC by chance, with 32 texts on each side.
_MARGIN = 0.22
_TRAINING = Training(epochs=60, batch_size=32, learning_rate=2e-2)


class DetectorContract(Contract):
    """The suspect is a toy backbone that was trained on half of the texts."""

    checks, needed = ("scores", "determinism", "independence", "direction"), 2

    def scores(self) -> None:
        assert self.backbone
        letters = generator(0, "toy texts").choice(list("abcdefghijklmnop"), (_TEXTS, 8))
        self._pairs = [(f"{line}::", "".join(own)) for line, own in enumerate(letters)]
        self._is_member = generator(0, "toy members").permutation(_TEXTS) % 2
        clean = open_model(self.backbone, "cpu", self.scratch / "replies", 0)
        seen = [pair for pair, leaks in zip(self._pairs, self._is_member, strict=True) if leaks]
        suspect = clean.finetune(seen, name="planted", lora=Lora(rank=16), training=_TRAINING)
        self._models = suspect, clean
        self._score(self._pairs)

    def determinism(self) -> None:
        if not np.array_equal(self._score(self._pairs), self._score(self._pairs)):
            raise RunError("It gives the same pairs other scores the second time.")

    def independence(self) -> None:
        together, some = self._score(self._pairs)[::-3], self._score(self._pairs[::-3])
        if not np.allclose(together, some, rtol=1e-4, atol=1e-6):
            raise RunError("A pair's score depends on the other pairs, or on its place among them.")

    def direction(self) -> None:
        """A sound detector may be too weak for a toy, so only the wrong direction fails."""
        area = auc(self._is_member, self._score(self._pairs))
        found = f"AUROC {area:.2f}, where chance is 0.50"
        if area < 0.5 - _MARGIN:
            raise RunError(f"It rates trained-on texts lower ({found}). Negate its scores.")
        if area < 0.5 + _MARGIN:
            raise Skip(f"On a toy backbone it is too weak ({found}). Try audit --calibrate.")

    def _score(self, pairs: Pairs) -> Floats:
        detector = ChosenDetector(self.plugin, self.options)
        scores, reasons = score_pairs([detector], pairs, *self._models)
        if reasons:
            raise Skip(f"It cannot run on a toy backbone: {reasons[detector.name]}")
        return scores[detector.name]
