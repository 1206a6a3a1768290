"""The stage that asks whether a backbone completes a leak's records word for word."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recbench.backbones.backbone import Backbone
from recbench.backbones.local.model import LocalModel
from recbench.core import progress
from recbench.core.log import Log
from recbench.leakage.record import Record
from recbench.model import Context

_LONGEST_TARGET, _BEYOND_THE_TARGET = 32, 4


def complete_records(
    backbone: Backbone, checked: list[Record], shown: list[Record], context: Context
) -> Mapping[str, Any]:
    """Whether each of `checked` is `verbatim`, and the `continuations` of those `shown`."""

    def complete(folder: Path) -> dict[str, Any]:
        llm = LocalModel(backbone, context.device, context.stages, context.seed, Log())
        with progress.showing(False):
            found = llm.loglikelihood([(each.prompt, each.target) for each in (*checked, *shown)])
            continuations = []
            for record, target in zip(shown, found[len(checked) :], strict=True):
                length = min(len(target.logprobs), _LONGEST_TARGET) + _BEYOND_THE_TARGET
                [[generation]] = llm.generate([record.prompt], max_tokens=length)
                continuations.append(generation.text)
        verbatim = [target.is_greedy for target in found[: len(checked)]]
        return {"verbatim": verbatim, "continuations": continuations}

    inputs = {"backbone": backbone.key, "records": [checked, shown]}
    return context.stages.build("completions", complete, inputs=inputs).facts
