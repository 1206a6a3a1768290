"""A forward pass over a prefix tree, with the model's own layers, for GPT-NeoX and Llama's kin."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from recbench.backbones.forward.linear import project

_STEADY_ROTATIONS = ("default", "linear", "llama3", "yarn")
"""The others turn a token by the length of its batch."""


class Stretch(Protocol):
    """Some of a tree's nodes, of which the first `count` are real, and what they may attend to."""

    nodes: Tensor
    count: int

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Called once a layer, in order, with nodes × heads × size for the whole tree."""


class Tree(Protocol):
    tokens: Tensor
    positions: Tensor
    slots: Tensor
    all: Stretch
    wanted: Stretch


class Decoder(ABC):
    final_norm: str
    """The name of the layer that follows the last block."""

    def __init__(self, model: Any) -> None:
        self._body, self._config = model.base_model, model.config
        usual_size = self._config.hidden_size // self._config.num_attention_heads
        self._head_size: int = getattr(self._config, "head_dim", None) or usual_size

    def suits(self, longest: int) -> bool:
        """Whether the model, as it is now, does nothing that this pass leaves out."""
        if longest > (getattr(self._config, "sliding_window", None) or longest):
            return False
        if not any(layer.training for layer in self._body.layers):
            return True
        # Sequences that share a start would share its dropout too.
        parts = list(self._body.modules())
        drops = any(part.p for part in parts if isinstance(part, torch.nn.Dropout))
        recomputes = any(vars(part).get("gradient_checkpointing") for part in parts)
        return not (self._config.attention_dropout or drops or recomputes)

    def states(self, tree: Tree, vectors: Tensor | None = None) -> Tensor:
        """The last hidden state of each wanted token."""
        states: Tensor = self._body.get_input_embeddings()(tree.tokens)
        if vectors is not None:
            states = states.index_put((tree.slots,), vectors.flatten(0, 1).to(states))
        rotation = _Rotation(self._body.rotary_emb, tree.positions, self._head_size)
        *earlier, last = self._body.layers
        for layer in earlier:
            states = self._finished(layer, states, self._mixed(layer, states, rotation, tree.all))
        # Of the last layer, other tokens need to give only their keys and values.
        mixed = self._mixed(last, states, rotation, tree.wanted)
        states = self._finished(last, states.index_select(0, tree.wanted.nodes), mixed)
        normed: Tensor = self._body.get_submodule(self.final_norm)(states)
        return normed[: tree.wanted.count]

    def _mixed(self, layer: Any, states: Tensor, rotation: "_Rotation", stretch: Stretch) -> Tensor:
        queries, keys, values = self._projected(layer, layer.input_layernorm(states), rotation)
        values = values.unflatten(1, (-1, self._head_size))
        return stretch.attend(rotation(queries), rotation(keys), values)

    @abstractmethod
    def _projected(self, layer: Any, states: Tensor, rotation: "_Rotation") -> tuple[Tensor, ...]:
        """Queries and keys in the rotation's order, and values."""

    @abstractmethod
    def _finished(self, layer: Any, states: Tensor, mixed: Tensor) -> Tensor:
        """The layer's output, from its input and what its attention heads gave."""


class _NeoX(Decoder):
    final_norm = "final_layer_norm"

    def _projected(self, layer: Any, states: Tensor, rotation: "_Rotation") -> tuple[Tensor, ...]:
        width = states.shape[1]
        columns = torch.arange(3 * width, device=states.device).view(-1, 3, self._head_size)
        queries, keys, values = columns.transpose(0, 1).flatten(1)
        paired = rotation.order(width)
        order = torch.cat([queries[paired], keys[paired], values])
        return project(layer.attention.query_key_value, states, order).chunk(3, dim=1)

    def _finished(self, layer: Any, states: Tensor, mixed: Tensor) -> Tensor:
        attended, mlp = states + project(layer.attention.dense, mixed), layer.mlp
        normed = layer.post_attention_layernorm(states if layer.use_parallel_residual else attended)
        return attended + project(mlp.dense_4h_to_h, mlp.act(project(mlp.dense_h_to_4h, normed)))


class _Llama(Decoder):
    final_norm = "norm"

    def _projected(self, layer: Any, states: Tensor, rotation: "_Rotation") -> tuple[Tensor, ...]:
        attention = layer.self_attn
        turning = (attention.q_proj, attention.k_proj)
        paired = (project(own, states, rotation.order(own.out_features)) for own in turning)
        return *paired, project(attention.v_proj, states)

    def _finished(self, layer: Any, states: Tensor, mixed: Tensor) -> Tensor:
        attended, mlp = states + project(layer.self_attn.o_proj, mixed), layer.mlp
        normed = layer.post_attention_layernorm(attended)
        gate, up = mlp.act_fn(project(mlp.gate_proj, normed)), project(mlp.up_proj, normed)
        # These are the widest tensors, and a third would fall out of the processor's cache.
        gated = gate * up if torch.is_grad_enabled() else gate.mul_(up)
        return attended + project(mlp.down_proj, gated)


class _Rotation:
    """Rotary positions as one complex product, for which each pair of columns must be adjacent.

    Attention does not mind the order of a head's columns, if queries and keys have the same.
    """

    def __init__(self, rotary: Any, positions: Tensor, head_size: int) -> None:
        cos, sin = (own[0] for own in rotary(positions.float(), positions[None]))
        pairs = cos.shape[1] // 2
        still = (0, head_size // 2 - pairs)
        turns = torch.complex(pad(cos[:, :pairs], still, value=1), pad(sin[:, :pairs], still))
        self._turns, self._head_size = turns[:, None], head_size
        self._in_a_head = torch.arange(head_size, device=positions.device)
        self._in_a_head[: 2 * pairs] = torch.arange(2 * pairs).view(2, pairs).T.flatten()

    def order(self, width: int) -> Tensor:
        heads = torch.arange(0, width, self._head_size, device=self._in_a_head.device)
        return (heads[:, None] + self._in_a_head).flatten()

    def __call__(self, states: Tensor) -> Tensor:
        """As nodes × heads × size, in fp32."""
        pairs = torch.view_as_complex(states.float().unflatten(1, (-1, self._head_size // 2, 2)))
        return torch.view_as_real(pairs * self._turns).flatten(2)


_DECODERS = {"gpt_neox": _NeoX, "llama": _Llama, "mistral": _Llama, "qwen2": _Llama}


def decoder_for(model: Any) -> Decoder | None:
    """None for another architecture, or for a model that lies on several devices."""
    kind: Any = _DECODERS.get(model.config.model_type)
    if kind is None or model.config.rope_parameters["rope_type"] not in _STEADY_ROTATIONS:
        return None
    devices = {weight.device for weight in model.parameters()}
    return kind(model) if len(devices) == 1 and devices.pop().type != "meta" else None
