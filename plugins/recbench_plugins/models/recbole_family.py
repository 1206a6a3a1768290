"""`--model recbole:NAME`."""

from importlib import resources
from typing import Any, Self

import pandas as pd
import yaml
from pydantic import Field

import recbench
from recbench.classic import RecBoleModel

_CLOSED_FORM = "SLIMElastic"
_GENERAL = (
    "CDAE ConvNCF DMF ENMF GCMC LINE MacridVAE MultiDAE MultiVAE NCEPLRec NeuMF NNCF SGL "
    "SimpleX SpectralCF"
)
_SEQUENTIAL = (
    "Caser FEARec FOSSIL FPMC GCSAN GRU4Rec HGN HRM LightSANs NARM NextItNet NPE "
    "RepeatNet SINE SRGNN STAMP TransRec"
)

_BUILT_IN = ("BPR", "DIN", "EASE", "ItemKNN", "LightGCN", "SASRec")
_REFUSALS = {
    "Pop": "it counts wrongly. Use --model mostpop",
    "Random": "it gives many users one ranking. Use --model random",
    **{name: f"it is built in. Use --model {name.lower()}" for name in _BUILT_IN},
    "BERT4Rec": "it learns from histories alone, so no leaked row could reach it",
    "NAIS": "it scores unknown users as NaN",
    "NGCF": "its dropout stays on while it scores",
    **dict.fromkeys(["ADMMSLIM", "CORE", "FISM"], "it gives one row different scores"),
    **dict.fromkeys(["DGCF", "DiffRec", "LDiffRec", "SHAN"], "it fails the contract tests"),
    **dict.fromkeys(["DIEN", "NCL", "RaCT", "RecVAE", "S3Rec"], "it needs RecBole's own trainer"),
    **dict.fromkeys(
        ["FDSA", "GRU4RecF", "GRU4RecKG", "KSR", "SASRecF"], "it needs features of the items"
    ),
}

_BAD_SETTINGS = ArithmeticError, AssertionError, IndexError, RuntimeError, TypeError, ValueError

# A bad value is reported as a fault of the first member.
Number = float | int | bool


class _Parameters(recbench.Options):
    parameters: dict[str, Number | list[Number]] = Field({})
    """Numbers laid over RecBole's defaults, as in model.parameters.embedding_size."""


@recbench.register("model", "recbole")
class Family(RecBoleModel):
    """Another of RecBole's models, as in recbole:NeuMF, fitted on the likes with its own loss."""

    variants = tuple(sorted(f"{_CLOSED_FORM} {_GENERAL} {_SEQUENTIAL}".split(), key=str.lower))

    class Options(_Parameters, RecBoleModel.Options):
        """For the members that are trained."""

    @classmethod
    def variant(cls, name: str) -> type[Self]:
        for refused, reason in _REFUSALS.items():
            if name.lower() == refused.lower():
                raise recbench.InputError(f"RecBole's {refused} is not offered: {reason}.")
        member = super().variant(name)
        member.recbole_name = name
        if name == _CLOSED_FORM:
            member.Options, member.search_space = _Parameters, {}  # type: ignore[assignment, misc]
        if name in _SEQUENTIAL.split():
            member.needs_ids = ("item_id",)
        return member

    def fit(self, train: pd.DataFrame, valid: pd.DataFrame) -> None:
        try:
            super().fit(train, valid)
        except _BAD_SETTINGS as error:
            if not self.options.parameters:
                raise
            # RecBole checks few of its settings, and fails wherever it first uses a bad one.
            raise recbench.InputError(
                f"{self.name} failed with model.parameters {self.options.parameters}: {error}"
            ) from None

    def parameters(self) -> dict[str, Any]:
        """RecBole itself would ignore a misspelt name."""
        file = resources.files("recbole") / "properties" / "model" / f"{self.recbole_name}.yaml"
        known = yaml.safe_load(file.read_text(encoding="utf-8"))
        if unknown := [name for name in self.options.parameters if name not in known]:
            raise recbench.InputError(
                f"{self.name} has no parameter '{unknown[0]}'. It has: {', '.join(known)}."
            )
        return dict(self.options.parameters)
