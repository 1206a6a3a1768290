"""A forward pass over a prefix tree, with the model's own layers, for GPT-NeoX and Llama's kin.

Sequences that share a start share its dropout too. Each alone is dropped as in any other pass, so
the gradient's mean is the same.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from recbench.backbones.forward.attention import SHORT_PATH, Attention, Stretch
from recbench.backbones.forward.linear import project
from recbench.backbones.forward.rotation import PairedRotation, Rotation

_STEADY_ROTATIONS = {"default", "linear", "llama3", "yarn"}
"""The others turn a token by the length of its batch."""


class Tree(Protocol):
    tokens: Tensor
    positions: Tensor
    slots: Tensor

    @property
    def all(self) -> Stretch: ...

    @property
    def wanted(self) -> Stretch: ...


class Decoder(ABC):
    final_norm: str
    """The name of the layer that follows the last block."""
    norms_heads = False
    """Whether a head's queries and keys are normed, which needs their columns in order."""

    def __init__(self, body: Any) -> None:
        self._body, self._config = body, body.config
        usual_size = self._config.hidden_size // self._config.num_attention_heads
        self._head_size: int = getattr(self._config, "head_dim", None) or usual_size

    def fuses(self, longest: int) -> bool:
        """Whether to use PyTorch's fused attention. In fp32 it pays only to train on long rows."""
        is_half = self._body.get_input_embeddings().weight.element_size() < 4
        return not self._cap and (is_half or (torch.is_grad_enabled() and longest > SHORT_PATH))

    def states(self, tree: Tree, vectors: Tensor | None = None) -> Tensor:
        """The last hidden state of each wanted token."""
        states: Tensor = self._body.get_input_embeddings()(tree.tokens)
        if vectors is not None:
            states = states.index_put((tree.slots,), vectors.flatten(0, 1).to(states))
        states, layers = self._entered(states), self._body.layers
        for layer, rotation in zip(layers, self._rotations(tree, states), strict=True):
            run = partial(self._layer, layer, rotation, tree, layer is layers[-1])
            if layer.gradient_checkpointing and layer.training and torch.is_grad_enabled():
                # It sets the generators back, so that the second run drops what the first did.
                states = checkpoint(run, states, use_reentrant=False)
            else:
                states = run(states)
        normed: Tensor = self._body.get_submodule(self.final_norm)(states)
        return normed[: tree.wanted.count]

    def _layer(
        self, layer: Any, rotation: Rotation, tree: Tree, is_last: bool, states: Tensor
    ) -> Tensor:
        # Of the last layer, other tokens need to give only their keys and values.
        mixed = self._mixed(layer, states, rotation, tree.wanted if is_last else tree.all)
        states = states.index_select(0, tree.wanted.nodes) if is_last else states
        return self._finished(layer, states, mixed)

    def _mixed(self, layer: Any, states: Tensor, rotation: Rotation, stretch: Stretch) -> Tensor:
        queries, keys, values = self._projected(layer, layer.input_layernorm(states), rotation)
        values, own = values.unflatten(1, (-1, self._head_size)), self._attention(layer)
        dropout = own.attention_dropout if own.training else 0.0
        how = Attention(own.scaling, self._window(own), self._cap, dropout)
        return stretch.attend(rotation(queries), rotation(keys), values, how)

    def _rotations(self, tree: Tree, states: Tensor) -> list[Rotation]:
        """Of each layer."""
        return [self._rotation(tree, states)] * len(self._body.layers)

    def _rotation(self, tree: Tree, states: Tensor, *layer_type: str) -> Rotation:
        like = states.new_empty(0, dtype=torch.promote_types(states.dtype, torch.float32))
        cos, sin = self._body.rotary_emb(like, tree.positions[None], *layer_type)
        pairs = states.is_cpu and states.dtype == torch.float32 and not self.norms_heads
        return (PairedRotation if pairs else Rotation)(cos[0], sin[0], self._head_size)

    def _entered(self, embedded: Tensor) -> Tensor:
        return embedded

    def _window(self, attention: Any) -> int | None:
        return getattr(attention, "sliding_window", None)

    @property
    def _cap(self) -> float | None:
        return None

    @abstractmethod
    def _attention(self, layer: Any) -> Any:
        """The layer's attention module."""

    @abstractmethod
    def _projected(self, layer: Any, states: Tensor, rotation: Rotation) -> tuple[Tensor, ...]:
        """Queries and keys in the rotation's order, and values."""

    @abstractmethod
    def _finished(self, layer: Any, states: Tensor, mixed: Tensor) -> Tensor:
        """The layer's output, from its input and what its attention heads gave."""


class _NeoX(Decoder):
    final_norm = "final_layer_norm"

    def fuses(self, longest: int) -> bool:
        """Pythia's scores are too large for it."""
        return False

    def _entered(self, embedded: Tensor) -> Tensor:
        dropped: Tensor = self._body.emb_dropout(embedded)
        return dropped

    def _attention(self, layer: Any) -> Any:
        return layer.attention

    def _projected(self, layer: Any, states: Tensor, rotation: Rotation) -> tuple[Tensor, ...]:
        def apart(columns: Tensor) -> tuple[Tensor, ...]:
            parts = columns.unflatten(-1, (-1, 3, self._head_size)).unbind(dim=-2)
            return tuple(part.flatten(-2) for part in parts)

        width, joint = states.shape[1], layer.attention.query_key_value
        if (paired := rotation.order(width)) is None:
            return apart(project(joint, states))
        queries, keys, values = apart(torch.arange(3 * width))
        order = torch.cat([queries[paired], keys[paired], values])
        return project(joint, states, order).chunk(3, dim=1)

    def _finished(self, layer: Any, states: Tensor, mixed: Tensor) -> Tensor:
        attended = states + layer.post_attention_dropout(project(layer.attention.dense, mixed))
        normed = layer.post_attention_layernorm(states if layer.use_parallel_residual else attended)
        inner = layer.mlp.act(project(layer.mlp.dense_h_to_4h, normed))
        whole: Tensor = attended + layer.post_mlp_dropout(project(layer.mlp.dense_4h_to_h, inner))
        return whole


class _Llama(Decoder):
    final_norm = "norm"

    def _attention(self, layer: Any) -> Any:
        return layer.self_attn

    def _projected(self, layer: Any, states: Tensor, rotation: Rotation) -> tuple[Tensor, ...]:
        attention = layer.self_attn
        queries, keys = (
            project(own, states, rotation.order(own.out_features))
            for own in (attention.q_proj, attention.k_proj)
        )
        if self.norms_heads:
            queries = attention.q_norm(queries.unflatten(1, (-1, self._head_size))).flatten(1)
            keys = attention.k_norm(keys.unflatten(1, (-1, self._head_size))).flatten(1)
        return queries, keys, project(attention.v_proj, states)

    def _finished(self, layer: Any, states: Tensor, mixed: Tensor) -> Tensor:
        attended = states + project(layer.self_attn.o_proj, mixed)
        return attended + _gated(layer.mlp, layer.post_attention_layernorm(attended))


class _Mistral(_Llama):
    def _window(self, attention: Any) -> int | None:
        window: int | None = self._config.sliding_window
        return window


class _Qwen3(_Llama):
    norms_heads = True


class _Gemma2(_Llama):
    @property
    def _cap(self) -> float | None:
        cap: float | None = self._config.attn_logit_softcapping
        return cap

    def _finished(self, layer: Any, states: Tensor, mixed: Tensor) -> Tensor:
        attended = states + layer.post_attention_layernorm(project(layer.self_attn.o_proj, mixed))
        fed = _gated(layer.mlp, layer.pre_feedforward_layernorm(attended))
        whole: Tensor = attended + layer.post_feedforward_layernorm(fed)
        return whole


class _Gemma3(_Gemma2):
    norms_heads = True

    @property
    def _cap(self) -> None:
        """Its config has the key, but its own pass ignores it."""

    def _rotations(self, tree: Tree, states: Tensor) -> list[Rotation]:
        kinds = self._config.layer_types
        rotations = {kind: self._rotation(tree, states, kind) for kind in set(kinds)}
        return [rotations[kind] for kind in kinds]


def _gated(mlp: Any, states: Tensor) -> Tensor:
    gate, up = mlp.act_fn(project(mlp.gate_proj, states)), project(mlp.up_proj, states)
    # These are the widest tensors, and a third would fall out of the processor's cache.
    return project(mlp.down_proj, gate * up if torch.is_grad_enabled() else gate.mul_(up))


_DECODERS: dict[str, type[Decoder]] = {
    "gpt_neox": _NeoX,
    "llama": _Llama,
    "mistral": _Mistral,
    "qwen2": _Llama,
    "qwen3": _Qwen3,
    "gemma": _Llama,
    "gemma2": _Gemma2,
    "gemma3": _Gemma3,
    "gemma3_text": _Gemma3,
}
PACKED: Collection[str] = tuple(_DECODERS)
"""The `model_type` of each architecture that has a packed pass."""


def decoder_for(model: Any) -> Decoder | None:
    """None for another architecture, or for a model that lies on several devices."""
    if (kind := _DECODERS.get(model.config.model_type)) is None:
        return None
    # A model that also reads images has its text model inside.
    body = getattr(model.base_model, "language_model", model.base_model)
    rotations = body.rotary_emb.rope_type
    rotations = rotations.values() if isinstance(rotations, dict) else [rotations]
    if not _STEADY_ROTATIONS.issuperset(rotations):
        return None
    devices = {weight.device for weight in model.parameters()}
    return kind(body) if len(devices) == 1 and devices.pop().type != "meta" else None
