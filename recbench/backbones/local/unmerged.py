"""A saved adapter that acts beside the weights, in fp32, and leaves them as they are."""

import json
from functools import partial
from typing import Any

import torch
from safetensors.torch import load_file

from recbench.cache.stages import Stage

_PREFIX, _DOWN, _UP = "base_model.model.", ".lora_A.weight", ".lora_B.weight"


def add_beside(model: Any, adapter: Stage) -> None:
    """It adds no module, so that another adapter can be attached to the same layers."""
    config = json.loads((adapter.folder / "adapter_config.json").read_text(encoding="utf-8"))
    stored = load_file(adapter.folder / "adapter_model.safetensors")
    for name in (key.removesuffix(_DOWN) for key in stored if key.endswith(_DOWN)):
        layer = model.get_submodule(name.removeprefix(_PREFIX))
        up = stored[name + _UP] * (config["lora_alpha"] / config["r"])
        device = layer.weight.device
        layer.register_forward_hook(partial(_add, stored[name + _DOWN].to(device), up.to(device)))


def _add(
    down: torch.Tensor, up: torch.Tensor, layer: Any, given: Any, output: torch.Tensor
) -> torch.Tensor:
    change: torch.Tensor = given[0].to(down) @ down.T @ up.T
    return (output + change).to(output.dtype)
