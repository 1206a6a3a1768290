"""Stopping a run whose reduced precision would show in its results. Importing this loads no torch.

Errors are measured in stages of their own and judged afresh, so a new tolerance trains nothing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from recbench.backbones.backbone import Backbone
from recbench.backbones.prompt import Prompt
from recbench.cache.stages import Stage, StageCache
from recbench.core import progress
from recbench.core.arrays import Ints
from recbench.core.digests import generator
from recbench.core.errors import RunError
from recbench.llm.job import Score
from recbench.llm.vectors import Filled

BESIDE = {
    "precision/text": "the spread of token losses",
    "precision/scores": "the spread of scores",
    "precision/leak": "the leak's effect",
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
    return _checked("text", backbone, (backbone, _TEXTS, device), stages)


def check_leak(
    clean: Backbone,
    dirty: Backbone,
    texts: Sequence[tuple[Prompt, str]],
    device: str,
    stages: StageCache,
) -> dict[str, float]:
    sample = [texts[row] for row in _sample(len(texts))]
    return _checked("leak", dirty, (clean, dirty, sample, device), stages) if sample else {}


def check_scores(
    backbone: Backbone,
    tuned: Stage | None,
    filled: Filled,
    score: Score,
    device: str,
    stages: StageCache,
) -> dict[str, float]:
    rows = _sample(len(filled.prompts))
    if len(rows) < 2:
        return {}
    inputs = None if filled.inputs is None else filled.inputs[rows]
    sample = Filled([filled.prompts[row] for row in rows], filled.shape, inputs)
    return _checked("scores", backbone, (backbone, tuned, sample, score, device), stages)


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


def _sample(count: int) -> Ints:
    return generator(0, "precision").permutation(count)[:_SAMPLE]


def _checked(
    kind: str, backbone: Backbone, arguments: tuple[Any, ...], stages: StageCache
) -> dict[str, float]:
    # A dry run only looks at what is cached.
    if not (backbone.options.is_reduced and stages.may_build):
        return {}
    # The last argument is the device's name, for which the cache has its own account.
    keys = [each.key if isinstance(each, Backbone | Stage) else each for each in arguments[:-1]]
    make, unlisted = partial(_measure, kind, arguments), replace(stages, used=[])
    facts = unlisted.build("precision", make, inputs={kind: keys}, shared=True).facts
    error, size = facts["error"], facts["size"]
    values = {f"precision/{kind}": error / size if size else math.inf if error else 0.0}
    judge(values, backbone)
    return values


def _measure(kind: str, arguments: tuple[Any, ...], folder: Path) -> dict[str, float]:
    from recbench.backbones.local.deviation import on_leak, on_scores, on_text

    measures: dict[str, Any] = {"text": on_text, "leak": on_leak, "scores": on_scores}
    with progress.bar(f"checking the {kind} against full precision", None):
        return dict(measures[kind](*arguments))
