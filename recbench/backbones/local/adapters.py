"""Attaching, saving and loading LoRA adapters. A saved one is an ordinary PEFT folder."""

import json
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file, save_file
from transformers.pytorch_utils import Conv1D

from recbench.backbones.backbone import Backbone
from recbench.backbones.lora import Lora
from recbench.cache.stages import Stage
from recbench.core.errors import InputError, RunError
from recbench.training.randomness import seeded

FORMAT = 1
_WEIGHTS = "adapter_model.safetensors"
_CARD = "recbench.json"
_QUERY_VALUE = (".q_proj", ".v_proj")


def attach(model: Any, lora: Lora, seed: int) -> Any:
    """Add a fresh adapter to `model`, in place. It changes no output until it is trained."""
    layers = _layers(model, lora)
    config = LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=list(layers),
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in layers.values()),
    )
    with seeded(seed, model.device):
        return get_peft_model(model, config).eval()


def save_adapter(adapted: Any, lora: Lora, trained_on: Backbone, folder: Path) -> None:
    save_file(
        {name: w.cpu().contiguous() for name, w in _weights(adapted).items()}, folder / _WEIGHTS
    )
    adapted.active_peft_config.save_pretrained(str(folder))
    card = {"format": FORMAT, "backbone": trained_on.key, "lora": lora.model_dump()}
    (folder / _CARD).write_text(json.dumps(card, indent=2), encoding="utf-8")


def load_adapter(model: Any, adapter: Stage, backbone: Backbone) -> Any:
    """Attach a saved adapter to `model`, which holds `backbone`. Any mismatch is refused."""
    card = json.loads((adapter.folder / _CARD).read_text(encoding="utf-8"))
    refusal = f"The adapter in {adapter.folder} is refused:"
    if card["format"] != FORMAT:
        raise RunError(f"{refusal} it has format {card['format']}; this recbench reads {FORMAT}.")
    if card["backbone"] != backbone.key:
        raise RunError(f"{refusal} it was trained on another backbone.")
    adapted = attach(model, Lora.parse(card["lora"]), seed=0)
    stored = load_file(adapter.folder / _WEIGHTS)
    # PEFT skips keys that it does not know, which would leave part of the adapter untrained.
    shapes = ({(n, w.shape) for n, w in weights.items()} for weights in (stored, _weights(adapted)))
    if mismatched := sorted(set.symmetric_difference(*shapes)):
        raise RunError(f"{refusal} its key {mismatched[0][0]} does not match the model.")
    set_peft_model_state_dict(adapted, stored)
    return adapted


def _weights(adapted: Any) -> dict[str, torch.Tensor]:
    return dict(get_peft_model_state_dict(adapted, save_embedding_layers=False))


def _layers(model: Any, lora: Lora) -> dict[str, torch.nn.Module]:
    """Found by type and place, since every architecture names its projections differently."""
    head = model.get_output_embeddings()
    attention = tuple(
        f"{name}." for name, part in model.named_modules() if "Attention" in type(part).__name__
    )
    layers = {
        name: part
        for name, part in model.named_modules()
        if isinstance(part, torch.nn.Linear | Conv1D)
        and part is not head
        and (lora.layers == "all-linear" or name.startswith(attention))
    }
    if not layers:
        raise InputError("The backbone has no attention layers. Set lora.layers to all-linear.")
    if lora.layers == "query-value":
        layers = {name: part for name, part in layers.items() if name.endswith(_QUERY_VALUE)}
    if not layers:
        raise InputError(
            "The backbone has no separate query and value layers. Set lora.layers to attention."
        )
    return layers
