"""Measuring how far reduced precision lies from full precision. One model is loaded at a time."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from recbench.backbones.backbone import Backbone
from recbench.backbones.encoding import Completion
from recbench.backbones.local.loading import load_encoder, load_network
from recbench.backbones.local.reference import Reference
from recbench.backbones.prompt import Prompt
from recbench.core.arrays import Floats

Texts = Sequence[tuple[Prompt, str]]


def on_text(backbone: Backbone, texts: Texts, device: str) -> dict[str, float]:
    reduced, full = _token_losses(backbone, texts, device)
    return {"error": float(np.std(reduced - full)), "size": float(np.std(full))}


def on_adapter(parent: Backbone, tuned: Backbone, texts: Texts, device: str) -> dict[str, float]:
    """Its effect is what it takes off the loss of each token that it was trained on."""
    reduced, full = _token_losses(parent, texts, device) - _token_losses(tuned, texts, device)
    return {"error": _root_mean_square(reduced - full), "size": _root_mean_square(full)}


def _token_losses(backbone: Backbone, texts: Texts, device: str) -> Floats:
    """In reduced precision, and in full."""
    records = load_encoder(backbone).completions([p for p, _ in texts], [t for _, t in texts])
    reduced = _as_loaded(backbone, records, device)
    return np.array([reduced, Reference(backbone, device).token_losses(records)])


@torch.no_grad()
def _as_loaded(backbone: Backbone, records: Sequence[Completion], device: str) -> Floats:
    network = load_network(backbone, device)
    losses = [cross_entropy(*network.target_logits([one]), reduction="none") for one in records]
    return np.array(torch.cat(losses).tolist())


def _root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
