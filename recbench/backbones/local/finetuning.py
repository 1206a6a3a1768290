"""The stage that trains an adapter to continue texts. Importing this loads no torch."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from recbench.backbones.backbone import NEW_TOKENS, Backbone
from recbench.backbones.hardware import process_devices
from recbench.backbones.lora import Lora
from recbench.backbones.prompt import Prompt
from recbench.cache.stages import Stage
from recbench.training.fitting import fit
from recbench.training.plan import Training

if TYPE_CHECKING:
    from recbench.training.processes import ProcessInfo

_DROPPED = "dropped-history.json"


@dataclass(frozen=True)
class Finetuning:
    """All that the stage reads."""

    backbone: Backbone
    examples: Sequence[tuple[Prompt, str]]
    lora: Lora
    training: Training
    seed: int
    new_tokens: tuple[str, ...] = ()


def train_adapter(job: Finetuning, device: str, folder: Path) -> dict[str, Any]:
    """Minimize next-token loss on the targets. Returns facts to log."""
    from recbench.training.processes import launch

    return launch(partial(_train, job, folder), process_devices(job.backbone.options, device))


def dropped_history(adapter: Stage) -> list[int]:
    """How many history entries each example lost to fit the context."""
    return list(json.loads((adapter.folder / _DROPPED).read_bytes()))


def _train(job: Finetuning, folder: Path, process: "ProcessInfo") -> dict[str, Any]:
    from recbench.backbones.forward.network import Network
    from recbench.backbones.local.adapters import adapter_plan, attach, save_adapter
    from recbench.backbones.local.loading import add_tokens, load_encoder, load_network

    backbone, texts = job.backbone, job.examples
    network, encoder = load_network(backbone, process.device), load_encoder(backbone)
    new_tokens = add_tokens(encoder.tokenizer, job.new_tokens)
    examples = encoder.completions([prompt for prompt, _ in texts], [target for _, target in texts])
    adapted = attach(network.model, job.lora, job.seed, new_tokens)
    if new_tokens:
        # The output head is another now.
        network = Network(network.model, backbone.source)
    plan = adapter_plan(
        "fine-tuning the backbone",
        adapted,
        examples,
        job.training,
        job.seed,
        backbone.options,
        process,
        losses=lambda rows, step: network.target_losses([examples[row] for row in rows]),
        rows=pd.DataFrame({"text": [prompt.text() + target for prompt, target in texts]}),
    )
    facts, dropped = fit(plan, folder), [example.dropped for example in examples]
    if process.rank == 0:
        save_adapter(adapted, job.lora, backbone, folder)
        (folder / _DROPPED).write_text(json.dumps(dropped), encoding="utf-8")
        if new_tokens:
            (folder / NEW_TOKENS).write_text(json.dumps(job.new_tokens), encoding="utf-8")
    return facts | {"truncated": sum(count > 0 for count in dropped)}
