"""Turning a backbone's identity into weights and a tokenizer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
)
from transformers.utils.logging import set_tqdm_hook

from recbench.errors import InputError, RunError
from recbench.llm.adapters import load_adapter
from recbench.llm.backbone import Backbone
from recbench.llm.encoding import Encoder
from recbench.llm.network import Network


def load_network(backbone: Backbone, device: str) -> Network:
    """A fresh, frozen fp32 copy. Nothing is shared, so one arm can never alter the other."""
    with _loading(backbone):
        model, report = AutoModelForCausalLM.from_pretrained(
            backbone.source, dtype=torch.float32, output_loading_info=True, **_pinned(backbone)
        )
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"The backbone {backbone.source} lacks {len(missing)} weights of a causal language "
            f"model, such as {missing[0]}. They would be random."
        )
    merged = replace(backbone, adapters=())
    for adapter in backbone.adapters:
        model = load_adapter(model, adapter, merged).merge_and_unload()
        merged = merged.with_adapter(adapter)
    try:
        return Network(model.requires_grad_(False).to(device).eval(), backbone.source)
    except FloatingPointError:
        fault = f"The backbone {backbone.source} gives NaN or infinite logits"
        if backbone.adapters:
            raise RunError(f"{fault} after the leak. Lower leak.training.learning_rate.") from None
        raise InputError(f"{fault}.") from None


def load_encoder(backbone: Backbone) -> Encoder:
    with _loading(backbone):
        config = AutoConfig.from_pretrained(backbone.source, **_pinned(backbone))
        if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
            raise ValueError(f"it is a {config.model_type} model.")
        tokenizer = AutoTokenizer.from_pretrained(backbone.source, **_pinned(backbone))
    if not tokenizer.encode("Yes", add_special_tokens=False):
        raise InputError(f"The backbone {backbone.source} has no tokenizer files.")
    positions = getattr(config.get_text_config(), "max_position_embeddings", None)
    return Encoder(tokenizer, min(backbone.max_tokens, positions or backbone.max_tokens))


def save_merged(backbone: Backbone, folder: Path) -> None:
    """An ordinary Hugging Face folder, with the adapters merged into fp32 weights."""
    model = load_network(backbone, "cpu").model
    with _loading(backbone):
        tokenizer = AutoTokenizer.from_pretrained(backbone.source, **_pinned(backbone))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _pinned(backbone: Backbone) -> dict[str, Any]:
    return {"revision": backbone.hub_revision, "trust_remote_code": False}


@contextmanager
def _loading(backbone: Backbone) -> Iterator[None]:
    # Drops the "Loading weights" bar. Download bars come from the hub's client, and stay.
    hook_before = set_tqdm_hook(
        lambda bar, args, options: bar(*args, **options | {"disable": True})
    )
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise InputError(
            f"Cannot load the backbone {backbone.source} as a causal language model: {cause}"
        ) from None
    finally:
        set_tqdm_hook(hook_before)
