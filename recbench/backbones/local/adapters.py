"""Attaching, training, saving and loading LoRA adapters. A saved one is an ordinary PEFT folder."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file, save_file
from transformers.pytorch_utils import Conv1D

from recbench.backbones.backbone import Backbone
from recbench.backbones.encoding import Completion, Question
from recbench.backbones.given_adapter import ADAPTER_CONFIG, ADAPTER_WEIGHTS
from recbench.backbones.lora import AdapterJob, Lora
from recbench.cache.stages import Stage
from recbench.core.errors import InputError, RunError
from recbench.training.devices import seeded
from recbench.training.fitting import fit
from recbench.training.plan import Batches, Plan, cosine, warm_cosine
from recbench.training.processes import ProcessInfo

FORMAT = 1
_CARD = "recbench.json"
_FP16_LOSS_SCALE = 2.0**12
_TOKEN_ROWS = ".token_adapter.trainable_tokens_delta"
_PREFIX, _DOWN, _UP = "base_model.model.", ".lora_A.weight", ".lora_B.weight"
_QUERY_VALUE = (".q_proj", ".v_proj")


def attach(model: Any, lora: Lora, seed: int, new_tokens: Sequence[int] = ()) -> Any:
    """Add a fresh adapter to `model`, in place. It changes no output until it is trained."""
    layers, trainable = _layers(model, lora), None
    if new_tokens:
        _make_room(model, new_tokens)
        # Of two tables that share their weights, PEFT wants the first alone.
        tables = {own.weight: own for own in reversed(_token_tables(model))}.values()
        trainable = {name: list(new_tokens) for name, own in model.named_modules() if own in tables}
    config = LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=list(layers),
        trainable_token_indices=trainable,
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in layers.values()),
    )
    with seeded(seed, model.device):
        return get_peft_model(model, config).eval()


def fit_adapter(
    label: str,
    job: AdapterJob,
    modules: Sequence[torch.nn.Module],
    examples: Sequence[Question | Completion],
    process: ProcessInfo,
    folder: Path,
    **objective: Any,
) -> dict[str, Any]:
    """Train an adapted model and any `modules` after it, save the adapter, and return facts to log.

    `objective` holds the fields of the `Plan` that say what is learned.
    """
    training, options, whole = job.training, job.backbone.options, torch.nn.ModuleList(modules)
    weights = [weight for weight in whole.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(
        weights, lr=training.learning_rate, weight_decay=training.weight_decay, fused=True
    )
    plan = Plan(
        label,
        whole,
        optimizer,
        Batches(len(examples), training, job.seed, [len(each.tokens) for each in examples]),
        seed=job.seed,
        schedule=warm_cosine if training.warmup_steps is None else cosine,
        clip_norm=1.0,
        micro_batch=options.micro_batch or training.batch_size,
        loss_scale=_FP16_LOSS_SCALE if options.precision == "fp16" else 1.0,
        processes=process.size,
        rank=process.rank,
        **objective,
    )
    facts = fit(plan, folder)
    if process.rank == 0:
        _save(modules[0], job, folder)
    return facts


def load_adapter(model: Any, adapter: Stage, backbone: Backbone) -> Any:
    """Attach a saved adapter to `model`, which holds `backbone`. Any mismatch is refused."""
    card = json.loads((adapter.folder / _CARD).read_bytes())
    refusal = f"The adapter in {adapter.folder} is refused:"
    if card["format"] != FORMAT:
        raise RunError(f"{refusal} it has format {card['format']}; this recbench reads {FORMAT}.")
    if card["backbone"] != backbone.key:
        raise RunError(f"{refusal} it was trained on another backbone.")
    add_token_rows(model, adapter)
    adapted = attach(model, Lora.parse(card["lora"]), seed=0)
    stored = load_file(adapter.folder / ADAPTER_WEIGHTS)
    stored = {name: weight for name, weight in stored.items() if not name.endswith(_TOKEN_ROWS)}
    # PEFT skips keys that it does not know, which would leave part of the adapter untrained.
    shapes = ({(n, w.shape) for n, w in weights.items()} for weights in (stored, _weights(adapted)))
    if mismatched := sorted(set.symmetric_difference(*shapes)):
        raise RunError(f"{refusal} its key {mismatched[0][0]} does not match the model.")
    set_peft_model_state_dict(adapted, stored)
    return adapted


@torch.no_grad()
def add_token_rows(model: Any, adapter: Stage) -> None:
    """Write the trained vectors of an adapter's new tokens into the model's own tables."""
    config = json.loads((adapter.folder / ADAPTER_CONFIG).read_bytes())
    if tables := config.get("trainable_token_indices"):
        _make_room(model, next(iter(tables.values())))
        stored = load_file(adapter.folder / ADAPTER_WEIGHTS)
        for name, tokens in tables.items():
            weight = model.get_submodule(name).weight
            weight[tokens] = stored[_PREFIX + name + _TOKEN_ROWS].to(weight)


def add_beside(model: Any, adapter: Stage) -> None:
    """Let a saved adapter act beside the weights, in fp32, and leave them as they are.

    It adds no module, so that another adapter can be attached to the same layers.
    """

    def add(down: torch.Tensor, up: torch.Tensor, layer: Any, given: Any, output: Any) -> Any:
        return (output + given[0].to(down) @ down.T @ up.T).to(output.dtype)

    config = json.loads((adapter.folder / ADAPTER_CONFIG).read_bytes())
    stored = load_file(adapter.folder / ADAPTER_WEIGHTS)
    for name in (key.removesuffix(_DOWN) for key in stored if key.endswith(_DOWN)):
        layer = model.get_submodule(name.removeprefix(_PREFIX))
        pair = stored[name + _DOWN], stored[name + _UP] * (config["lora_alpha"] / config["r"])
        layer.register_forward_hook(partial(add, *(own.to(layer.weight.device) for own in pair)))


def _save(adapted: Any, job: AdapterJob, folder: Path) -> None:
    weights = {name: weight.cpu().contiguous() for name, weight in _weights(adapted).items()}
    save_file(weights, folder / ADAPTER_WEIGHTS)
    adapted.active_peft_config.save_pretrained(str(folder))
    card = {"format": FORMAT, "backbone": job.backbone.key, "lora": job.lora.model_dump()}
    (folder / _CARD).write_text(json.dumps(card, indent=2), encoding="utf-8")


@torch.no_grad()
def _make_room(model: Any, tokens: Sequence[int]) -> None:
    """New tokens start as the mean of the others, and so barely change what the model says."""
    if max(tokens) >= len(model.get_input_embeddings().weight):
        with seeded(0, model.device):
            model.resize_token_embeddings(max(tokens) + 1, mean_resizing=False)
    for table in _token_tables(model):
        table.weight[list(tokens)] = table.weight[: min(tokens)].mean(dim=0)


def _token_tables(model: Any) -> list[Any]:
    return [model.get_input_embeddings(), model.get_output_embeddings()]


def _weights(adapted: Any) -> dict[str, torch.Tensor]:
    return dict(get_peft_model_state_dict(adapted, save_embedding_layers=False))


def _layers(model: Any, lora: Lora) -> dict[str, torch.nn.Module]:
    """Found by type and place, since every architecture names its projections differently."""
    # A model that also reads images has its text model inside, and no text passes the rest.
    text_model = getattr(model.base_model, "language_model", model)
    for_text = set(text_model.modules()) - {model.get_output_embeddings()}
    attention = tuple(
        f"{name}." for name, part in model.named_modules() if "Attention" in type(part).__name__
    )
    layers = {
        name: part
        for name, part in model.named_modules()
        if isinstance(part, torch.nn.Linear | Conv1D)
        and part in for_text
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
