"""Linear layers on a CPU through oneDNN, which on AMD's is twice as quick as PyTorch's default."""

from contextlib import suppress
from functools import cache
from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from peft.utils.other import TrainableTokensWrapper
from torch import Tensor
from torch.nn.functional import cross_entropy, linear
from torch.utils.checkpoint import checkpoint

from recbench.backbones.forward.scores import capped, widened
from recbench.core import progress

_LOGITS_AT_ONCE = 2**23
_TOKENS_AT_ONCE = 512


def project(layer: Any, states: Tensor, order: Tensor | None = None) -> Tensor:
    """`layer(states)`, with its columns in this `order`. Any unusual layer does its own work."""
    is_adapted = type(layer) is LoraLinear and _is_ordinary(layer)
    base = layer.base_layer if is_adapted else layer
    if _is_hooked(layer) or not _suits(base, states):
        own: Tensor = layer(states)
        return own if order is None else own.index_select(1, order)

    def ordered(rows: Any) -> Any:
        return rows if order is None or rows is None else rows.index_select(0, order)

    apply: Any = _Projection.apply
    frozen, down, up = (ordered(base.weight), ordered(base.bias)), None, None
    if is_adapted:
        [name] = layer.active_adapters
        down = layer.lora_A[name].weight
        up = ordered(layer.lora_B[name].weight) * layer.scaling[name]
        dropout = layer.lora_dropout[name]
        if dropout.training and type(dropout) is not torch.nn.Identity:
            # The adapter sees other states than the frozen layer, so the two cannot be merged.
            low = linear(dropout(states), down)
            return torch.addmm(apply(states, *frozen, None, None), low, up.T)
    projected: Tensor = apply(states, *frozen, down, up)
    return projected


def token_losses(head: Any, states: Tensor, tokens: Tensor, cap: float | None) -> Tensor:
    """The cross-entropy of `head(states)`, under its soft cap, against `tokens`, for each row."""
    if not cap:
        if type(head) is TrainableTokensWrapper and _suits(head.token_adapter.base_layer, states):
            return _with_new_tokens(head.token_adapter, states, tokens)
        if _suits(head, states):
            return _frozen_losses(states, tokens, head.weight, head.bias)

    def losses(states: Tensor, tokens: Tensor) -> Tensor:
        return cross_entropy(capped(widened(project(head, states)), cap), tokens, reduction="none")

    if len(states) <= _TOKENS_AT_ONCE:
        return losses(states, tokens)
    # With Gemma's vocabulary, each token would keep 2 MB for the backward pass.
    parts = zip(states.split(_TOKENS_AT_ONCE), tokens.split(_TOKENS_AT_ONCE), strict=True)
    return torch.cat([checkpoint(losses, *part, use_reentrant=False) for part in parts])


def _frozen_losses(states: Tensor, tokens: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    rows = max(1, _LOGITS_AT_ONCE // len(weight))
    parts = zip(states.split(rows), tokens.split(rows), strict=True)
    losses: Any = _TokenLosses.apply
    return torch.cat([losses(*part, weight, bias) for part in parts])


def _with_new_tokens(adapter: Any, states: Tensor, tokens: Tensor) -> Tensor:
    """The frozen rows of the head apart from the trained ones. PEFT finds a gradient for all."""
    [name], weight = adapter.active_adapters, adapter.base_layer.weight
    new, bias = torch.tensor(adapter.token_indices[name]), adapter.base_layer.bias
    bias = torch.zeros(len(weight)) if bias is None else bias
    is_own = tokens[:, None] == new
    is_new = is_own.any(dim=1)
    # Any frozen token's loss and logit add up to the log of the frozen tokens' total.
    frozen = tokens.masked_fill(is_new, 0)
    logit = (states * weight[frozen]).sum(dim=1) + bias[frozen]
    total = _frozen_losses(states, frozen, weight, bias.index_fill(0, new, -torch.inf)) + logit
    logits = linear(states, adapter.trainable_tokens_delta[name], bias[new])
    own = torch.where(is_new, (logits * is_own).sum(dim=1), logit)
    return torch.logaddexp(total, logits.logsumexp(dim=1)) - own


class _Projection(torch.autograd.Function):
    """A frozen layer plus the low-rank `up @ down`, as one product."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Any, down: Any, up: Any) -> Tensor:
        ctx.save_for_backward(None if down is None else states, weight, down, up)
        return _product(states, _merged(weight, down, up), bias)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, down, up = ctx.saved_tensors
        of_states = of_down = of_up = None
        if ctx.needs_input_grad[0]:
            # Merged again, since keeping it would double the backbone's memory.
            of_states = _product(slope, _merged(weight, down, up).T)
        if any(ctx.needs_input_grad[3:]):
            # oneDNN would first copy the transposed side, and these products are too thin for that.
            of_down = _product(slope, up.T).T @ states
            of_up = (_product(states, down).T @ slope).T
        return of_states, None, None, of_down, of_up


class _TokenLosses(torch.autograd.Function):
    """Finds the gradient at once, so that no logits are kept for the backward pass."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, tokens: Tensor, weight: Tensor, bias: Any) -> Tensor:
        logits, own = _product(states, weight, bias), (torch.arange(len(tokens)), tokens)
        shares = logits.softmax(dim=1)
        # By way of the likeliest token, whose share cannot underflow.
        losses = logits.amax(dim=1) - logits[own] - shares.amax(dim=1).log()
        if ctx.needs_input_grad[0]:
            shares[own] -= 1
            ctx.save_for_backward(_product(shares, weight.T))
        return losses

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        return slope[:, None] * ctx.saved_tensors[0], None, None, None


def _merged(weight: Tensor, down: Any, up: Any) -> Tensor:
    return weight if down is None else torch.addmm(weight, up, down)


def _product(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")
    return product


def _is_ordinary(layer: Any) -> bool:
    """One fp32 adapter that is in use."""
    if len(names := layer.active_adapters) != 1 or layer.merged or layer.disable_adapters:
        return False
    up = layer.lora_B[names[0]]
    return up.weight.dtype == torch.float32 and up.bias is None and not layer.lora_variant


def _is_hooked(layer: Any) -> bool:
    """A hook may be part of the model, as a leak that is kept beside the weights is."""
    return bool(layer._forward_hooks or layer._forward_pre_hooks)


def _suits(layer: Any, states: Tensor) -> bool:
    return (
        type(layer) is torch.nn.Linear
        and not _is_hooked(layer)
        and states.is_cpu
        and states.dtype == layer.weight.dtype == torch.float32
        and not any(own.requires_grad for own in (layer.weight, layer.bias) if own is not None)
        and not torch.is_autocast_enabled("cpu")
        and _has_onednn()
    )


@cache
def _has_onednn() -> bool:
    """Its operator is not public, so it must prove itself, on a transposed weight too."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    square = torch.arange(1024.0).sin().view(32, 32)
    samples = [(square, square, square[0]), (square.T, square.T, square[0])]
    with suppress(AttributeError, RuntimeError):
        if all(torch.allclose(_product(*own), linear(*own), atol=1e-4) for own in samples):
            return True
    progress.say("this PyTorch has no usable oneDNN; using its default matrix products")
    return False
