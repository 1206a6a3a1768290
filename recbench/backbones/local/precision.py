"""Stopping a run whose reduced precision would show in its results. Importing this loads no torch.

Errors are measured in stages of their own and judged afresh, so a new tolerance trains nothing.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from recbench.backbones.backbone import Backbone
from recbench.backbones.prompt import Prompt
from recbench.cache.stages import Stage, StageCache
from recbench.core import progress
from recbench.core.arrays import Ints
from recbench.core.digests import generator
from recbench.core.errors import RunError

BESIDE = {
    "precision/text": "the spread of token losses",
    "precision/scores": "the spread of scores",
    "precision/leak": "the leak's effect",
    "precision/adapter": "the fine-tuning's effect",
}
"""The logged name of each error, and what it is a share of."""

_SAMPLE = 64
_TEXTS = [
    (Prompt(opening, (), ""), rest)
    for opening, rest in (
        ("1::", "Toy Story (1995)::Animation|Children's|Comedy\n2::Jumanji (1995)::Adventure"),
        ("A user", ' liked "Fargo (1996)" and "Vertigo (1958)". Will they enjoy "Heat"? Yes'),
        ("Recommend", " three books:\n1. Middlemarch\n2. The Left Hand of Darkness\n3. Dubliners"),
        ("196", "\t242\t3\t881250949\n186\t302\t3\t891717742"),
        ("The river", " rose overnight, and by morning the lower fields were under water."),
        ("Question:", " Which album did the listener play most often last winter? Answer: No idea"),
    )
]


def check_backbone(backbone: Backbone, device: str, stages: StageCache) -> dict[str, float]:
    """Before anything is trained or asked, on a few fixed texts."""
    return check_error("text", backbone, _on_text, (backbone, _TEXTS), device, stages)


def check_adapter(
    parent: Backbone,
    tuned: Backbone,
    texts: Sequence[tuple[Prompt, str]],
    device: str,
    stages: StageCache,
) -> dict[str, float]:
    """Whether what the last adapter has learned from `texts` outlasts the rounding."""
    if parent.new_tokens != tuned.new_tokens:
        # The two cut a text into other tokens, so their losses cannot be compared.
        return check_backbone(tuned, device, stages)
    kind = "leak" if tuned.adapters[-1].name == "leak" else "adapter"
    arguments = parent, tuned, [texts[row] for row in sample_rows(len(texts))]
    return check_error(kind, tuned, _on_adapter, arguments, device, stages) if texts else {}


def judge(values: Mapping[str, float], backbone: Backbone) -> None:
    """Raise if any error among these logged values is too large."""
    tolerance = backbone.options.tolerance
    for name, beside in BESIDE.items():
        if name in values and not values[name] <= tolerance:
            finer = "backbone.four_bit=false" if backbone.options.four_bit else _finer(backbone)
            raise RunError(
                f"In {backbone.options.number_format}, {backbone.source} is too far from full "
                f"precision: on a sample, its error is {values[name]:.0%} of {beside}, and "
                f"backbone.tolerance allows {100 * tolerance:g}%. Set {finer}, or accept the error "
                "with a higher tolerance."
            )


def _finer(backbone: Backbone) -> str:
    between = "fp16 or " if backbone.options.precision == "bf16" else ""
    return f"backbone.precision to {between}fp32"


def sample_rows(count: int) -> Ints:
    return generator(0, "precision").permutation(count)[:_SAMPLE]


def check_error(
    kind: str,
    backbone: Backbone,
    measure: Callable[..., dict[str, float]],
    arguments: tuple[Any, ...],
    device: str,
    stages: StageCache,
) -> dict[str, float]:
    """`measure(*arguments, device)` gives an `error`, and the `size` of which it is a share."""
    # A dry run only looks at what is cached.
    if not (backbone.options.is_reduced and stages.may_build):
        return {}

    def make(folder: Path) -> dict[str, float]:
        with progress.bar(f"checking the {kind} against full precision", None):
            return measure(*arguments, device)

    inputs = {
        kind: [each.key if isinstance(each, Backbone | Stage) else each for each in arguments]
    }
    unlisted = replace(stages, used=[])
    facts = unlisted.build("precision", make, inputs=inputs, shared=True, code=[measure]).facts
    error, size = facts["error"], facts["size"]
    values = {f"precision/{kind}": error / size if size else math.inf if error else 0.0}
    judge(values, backbone)
    return values


def _on_text(*arguments: Any) -> dict[str, float]:
    from recbench.backbones.local.deviation import on_text

    return on_text(*arguments)


def _on_adapter(*arguments: Any) -> dict[str, float]:
    from recbench.backbones.local.deviation import on_adapter

    return on_adapter(*arguments)
