"""Turning a backbone's identity into weights and a tokenizer."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from unittest.mock import patch
from weakref import WeakSet

import torch
import transformers
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
from transformers.integrations import hub_kernels
from transformers.utils.logging import set_tqdm_hook

from recbench.backbones.backbone import Backbone
from recbench.backbones.downloaded import local_folder
from recbench.backbones.encoding import Encoder
from recbench.backbones.forward.network import Network
from recbench.backbones.hardware import check_hardware, gpus_from
from recbench.backbones.local.adapters import add_beside, load_adapter
from recbench.backbones.local.merging import attach_given, merge_given
from recbench.backbones.options import ALLOW_PICKLE, BackboneOptions
from recbench.core.errors import InputError, PassingFault, RunError
from recbench.core.rehearsal import replaceable
from recbench.training.memory import is_out_of_memory, release

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_NO_KERNELS = {"attn_implementation": None, "experts_implementation": None}
_TOO_LARGE = "Try backbone.precision=bf16, more backbone.shards, or backbone.four_bit=true."
# In parameters. Collecting garbage takes longer than loading a smaller model.
_WORTH_COLLECTING = 50_000_000
_loaded: WeakSet[Any] = WeakSet()


@replaceable
def load_network(backbone: Backbone, device: str) -> Network:
    """A fresh, frozen copy. Nothing is shared, so one arm can never alter the other."""
    options = backbone.options
    check_hardware(options.model_copy(update={"processes": 1}), device)
    model = load_weights(backbone, **_placement(options, device))
    if options.shards > 1 and {"cpu", "disk"} & {*getattr(model, "hf_device_map", {}).values()}:
        raise PassingFault(f"The backbone {backbone.source} does not fit on its GPUs. {_TOO_LARGE}")
    if options.four_bit:
        for layer in model.modules():
            # On some CPUs, bitsandbytes would repack the weights into a form that cannot train.
            if hasattr(layer, "support_avx512bf16_for_cpu"):
                layer.support_avx512bf16_for_cpu = False
    model = _with_adapters(model, backbone, merge=not options.four_bit)
    if options.gradient_checkpointing:
        try:
            model.activation_checkpointing_enable({"use_reentrant": False})
        except ValueError as error:
            raise _unfit(backbone, str(error)) from None
        # Only the reentrant kind needs gradients of the embeddings.
        model.disable_input_require_grads()
    try:
        return Network(model, backbone.source)
    except FloatingPointError:
        fault = f"The backbone {backbone.source} gives NaN or infinite logits"
        fault += f" in {options.number_format}" if options.is_reduced else ""
        if backbone.adapters and backbone.adapters[-1].name == "leak":
            raise RunError(f"{fault} after the leak. Lower leak.training.learning_rate.") from None
        if backbone.adapters:
            raise RunError(f"{fault} after its fine-tuning. Lower the learning rate.") from None
        raise InputError(f"{fault}.") from None


def load_weights(backbone: Backbone, **how: Any) -> Any:
    """The frozen base model, without adapters."""
    # A copy that nobody needs may still be held by a cycle of references.
    if sum(model.num_parameters() for model in _loaded) > _WORTH_COLLECTING:
        release()
    # Transformers would ask a server to convert pickled weights.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    how["use_safetensors"] = None if backbone.options.allow_pickle else True
    # Its search for an adapter ignores the argument that all else obeys.
    how["adapter_kwargs"] = {"local_files_only": backbone.is_downloaded}
    # On a GPU it would fetch kernels from the hub, and run them. A config may name some too.
    how |= {"use_kernels": False, **_NO_KERNELS}
    kind = backbone.loader or AutoModelForCausalLM
    model, report = _pretrained(kind, backbone, output_loading_info=True, **how)
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"The backbone {backbone.source} lacks {len(missing)} weights of a causal language "
            f"model, such as {missing[0]}. They would be random."
        )
    _loaded.add(model)
    return model.requires_grad_(False).eval()


def load_as_stored(backbone: Backbone) -> Any:
    """On the CPU, in the type of its files. Its config may name a coarser one."""
    config = _pretrained(AutoConfig, backbone)
    config.dtype = None
    return load_weights(backbone, config=config, dtype="auto")


@replaceable
def load_encoder(backbone: Backbone) -> Encoder:
    config = _pretrained(AutoConfig, backbone)
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise _unfit(backbone, f"it is a {config.model_type} model.")
    tokenizer = _pretrained(AutoTokenizer, backbone)
    if not tokenizer.encode("Yes", add_special_tokens=False):
        raise InputError(f"The backbone {backbone.source} has no tokenizer files.")
    adapter = backbone.given_adapter
    if adapter and (added := sorted(adapter.added_tokens() - tokenizer.get_vocab().keys())):
        raise InputError(
            f"The tokenizer beside the adapter {adapter.folder} has tokens that {backbone.source} "
            f"lacks, such as {added[0]!r}. Save the model with that tokenizer, and give it as "
            "--backbone."
        )
    add_tokens(tokenizer, backbone.new_tokens)
    positions = getattr(config.get_text_config(), "max_position_embeddings", None)
    return Encoder(tokenizer, backbone.max_tokens, positions or sys.maxsize)


def check_given_adapter(backbone: Backbone) -> None:
    """Against the layers and shapes in the backbone's config.json, so no weights are fetched."""
    # Only a dry run may lack that file.
    if folder := local_folder(backbone.pinned_name):
        skeleton = _pretrained(_Skeleton, replace(backbone, source=str(folder)))
        # PyTorch would warn of each weight that it has nowhere to copy to.
        with warnings.catch_warnings(action="ignore"):
            attach_given(skeleton, backbone)


class _Skeleton:
    @staticmethod
    def from_pretrained(source: str, **how: Any) -> Any:
        config = AutoConfig.from_pretrained(source, **how)
        with torch.device("meta"):
            return AutoModelForCausalLM.from_config(config, trust_remote_code=False, **_NO_KERNELS)


def add_tokens(tokenizer: Any, tokens: Sequence[str]) -> list[int]:
    """Returns their ids."""
    size = len(tokenizer) if tokens else 0
    for token in tokens:
        # SentencePiece's normalizer would put a space before it, and then find it only after one.
        added = tokenizer.add_tokens(transformers.AddedToken(token, normalized=False))
        if not added or tokenizer.convert_tokens_to_ids(token) < size:
            raise RunError(f"The new token {token!r} is in the vocabulary already.")
        size += 1
    return list(range(size - len(tokens), size))


def save_merged(backbone: Backbone, folder: Path) -> None:
    """An ordinary Hugging Face folder, with the adapters merged into fp32 weights."""
    model = _with_adapters(load_weights(backbone, dtype=torch.float32), backbone, merge=True)
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise RunError("The leak left NaN or infinite weights. Lower leak.training.learning_rate.")
    with _no_bars():
        model.save_pretrained(folder)
    _pretrained(AutoTokenizer, backbone).save_pretrained(folder)


def _placement(options: BackboneOptions, device: str) -> dict[str, Any]:
    """Weights go straight to their devices, in their final form."""
    dtype = _DTYPES[options.precision]
    placement: dict[str, Any] = {"dtype": dtype, "device_map": {"": device}}
    if options.shards > 1:
        # Unlike what is free at the moment, this places the layers alike in both arms.
        gpus = gpus_from(device, options.shards)
        room = {gpu: torch.cuda.get_device_properties(gpu).total_memory for gpu in gpus}
        placement |= {"device_map": "balanced", "max_memory": room}
    if options.four_bit:
        placement["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    return placement


def _with_adapters(model: Any, backbone: Backbone, merge: bool) -> Any:
    """Four bits are too coarse to merge into: rounding would take most of a leak out again."""
    if backbone.given_adapter and merge:
        model = merge_given(model, backbone)
    elif backbone.given_adapter:
        attach_given(model, backbone)
    below = replace(backbone, adapters=())
    for adapter in backbone.adapters:
        adapted = load_adapter(model, adapter, below)
        model = adapted.merge_and_unload() if merge else adapted.unload()
        if not merge:
            add_beside(model, adapter)
        below = below.with_adapter(adapter)
    return model.requires_grad_(False).eval()


def _pretrained(kind: Any, backbone: Backbone, **how: Any) -> Any:
    """The pinned revision's config, tokenizer or model, from the disk if it is all there."""
    is_offline = backbone.is_downloaded or backbone.loader is not None
    how |= {"revision": backbone.hub_revision, "local_files_only": is_offline}
    try:
        # Some quantized checkpoints and architectures fetch kernels whatever they are told.
        with patch.object(hub_kernels, "get_kernel_hub", _refuse_kernel, create=True), _no_bars():
            return kind.from_pretrained(backbone.source, trust_remote_code=False, **how)
    except (OSError, ValueError, RecursionError, SafetensorError, UnpicklingError) as error:
        raise _unfit(backbone, str(error)) from None
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise PassingFault(f"Memory ran out in loading {backbone.source}. {_TOO_LARGE}") from None


@contextmanager
def _no_bars() -> Iterator[None]:
    """For loading and saving weights. Download bars come from the hub's client, and stay."""
    hook_before = set_tqdm_hook(lambda bar, args, named: bar(*args, **named | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(hook_before)


def _refuse_kernel(name: str, **_: Any) -> None:
    raise ValueError(f"it needs the kernel {name} from the hub, and recbench runs no such code.")


def _unfit(backbone: Backbone, message: str) -> InputError:
    why = message.strip().partition("\n")[0][:300]
    if "custom code" in message:
        why = "it needs code of its own, and recbench runs none that comes with a model."
    elif "use_safetensors=True" in message:
        why = f"it has no safetensors files, and so may have only pickled weights. {ALLOW_PICKLE}"
    what = f"the backbone {backbone.source} as a causal language model"
    return InputError(f"Cannot load {what}: {why}")
