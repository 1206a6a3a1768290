"""A user's own trained PEFT adapter, as far as its files tell. Importing this loads no torch."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from recbench.backbones.downloaded import downloaded_folder
from recbench.backbones.options import ALLOW_PICKLE, BackboneOptions
from recbench.core.digests import digest, file_digest
from recbench.core.errors import InputError
from recbench.core.nesting import parse_json

ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
LEAK_CARD = "recbench-leak.json"
NOT_ON_AN_ENDPOINT = (
    "An --adapter goes into a backbone's weights, and an endpoint gives none. Leave out one of the "
    "two. If the server holds the adapter, name it there with --backbone."
)
NO_TUNING_IN_FOUR_BITS = (
    "In four bits an --adapter is not merged, so nothing can be trained on top of it. Set "
    "backbone.four_bit=false."
)
_PICKLED = "adapter_model.bin"
_BASE = "base_model_name_or_path"
_MERGEABLE = ("LORA", "ADALORA", "IA3", "LOHA", "LOKR")
_UNMERGEABLE_OPTIONS = (
    "alora_invocation_tokens",
    "arrow_config",
    "kasa_config",
    "layer_replication",
    "megatron_config",
)
# The other ways to start a LoRA, such as PiSSA and LoftQ, also change the base model's weights.
_PLAIN_STARTS = (None, True, False, "gaussian", "eva", "orthogonal")
_HUB_ID = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_HUB_SNAPSHOT = re.compile(r"models--([^/]+)/snapshots/([0-9a-f]{40})/?$")


@dataclass(frozen=True)
class GivenAdapter:
    folder: str
    """An absolute path."""
    weights: Path
    base: str | None
    """What it was made for, as `--backbone` would take it."""
    names_its_backbone: bool
    """If not, only the shapes tell that the two belong together."""

    @cached_property
    def revision(self) -> str:
        """A digest of its config and weights. The checks that only refuse never ask for it."""
        return digest([file_digest(Path(self.folder, ADAPTER_CONFIG)), file_digest(self.weights)])

    def notes(self, backbone: str, hub_revision: str | None) -> Iterator[str]:
        yield unknown_rows(self.folder)
        made_for = f"was made for {self.base}" if self.base else "does not name its base model"
        if not self.names_its_backbone:
            yield (
                f"The adapter {made_for}, and the backbone is {backbone}. The names could not be "
                "compared, so only the layers and their shapes were checked."
            )
        elif hub_revision and (wanted := str(self.base).partition("@")[2]):
            found = downloaded_folder(backbone, wanted)
            if hub_revision != (found.name if found else wanted):
                yield f"Warning: the adapter {made_for}, and this is revision {hub_revision[:12]}."

    def added_tokens(self) -> set[str]:
        """Those of a tokenizer that was saved beside it, but for padding, which is in no prompt."""
        folder = Path(self.folder)
        settings = _read(folder / "tokenizer_config.json")
        described = [
            *_read(folder / "tokenizer.json").get("added_tokens", ()),
            *settings.get("added_tokens_decoder", {}).values(),
            *_read(folder / "added_tokens.json"),
        ]
        pad, *added = (
            each["content"] if isinstance(each, dict) else each
            for each in (settings.get("pad_token"), *described)
        )
        return {str(token) for token in added if token != pad}


def unknown_rows(adapter: str) -> str:
    return (
        f"recbench cannot know which rows the adapter {adapter} was trained on, so it may have met "
        "the test rows."
    )


def read_adapter(options: BackboneOptions) -> GivenAdapter | None:
    """Refuses what can be told to be unfit with nothing downloaded."""
    if options.adapter is None:
        return None
    folder, config = _open(options.adapter)
    weights = folder / (ADAPTER_WEIGHTS if (folder / ADAPTER_WEIGHTS).is_file() else _PICKLED)
    if not weights.is_file():
        raise InputError(f"The adapter {folder} has no {ADAPTER_WEIGHTS}.")
    if weights.name == _PICKLED and not options.allow_pickle:
        raise InputError(
            f"The adapter {folder} has only pickled weights, and a pickle can hold code. "
            + ALLOW_PICKLE
        )
    base = _base(config)
    is_named = base is not None and _compare(folder, base, options.name)
    return GivenAdapter(str(folder), weights, base, is_named)


def base_of(adapter: str) -> str:
    """The backbone of a run that names none."""
    folder, config = _open(adapter)
    if (base := _base(config)) is None:
        raise InputError(f"The adapter {folder} names no base model. Name it with --backbone.")
    if not (_hub_id(base) or Path(base).expanduser().is_dir()):
        raise InputError(
            f"The adapter {folder} was made for {base}, which is not on this machine. Name that "
            "model's id, or your copy of it, with --backbone."
        )
    return base


def _open(adapter: str) -> tuple[Path, dict[str, Any]]:
    folder = Path(adapter).expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"The adapter {folder} is not a folder.")
    if not (folder / ADAPTER_CONFIG).is_file():
        cure = "Give a folder that PEFT's save_pretrained wrote."
        if (folder / "config.json").is_file():
            cure = "It holds a whole model, so give it as --backbone."
        elif inner := sorted(folder.glob(f"*/{ADAPTER_CONFIG}")):
            cure = f"Give one of the adapters in it, such as {inner[-1].parent}."
        raise InputError(f"The adapter {folder} has no {ADAPTER_CONFIG}. {cure}")
    config = _read(folder / ADAPTER_CONFIG)
    if fault := _fault(config):
        raise InputError(f"The adapter {folder} is refused: {fault}")
    return folder, config


def _fault(config: dict[str, Any]) -> str | None:
    if (kind := config.get("peft_type")) not in _MERGEABLE:
        return (
            f"its peft_type is {kind}, and recbench takes only these, which can be merged into "
            f"the backbone's weights: {', '.join(_MERGEABLE)}."
        )
    if (task := config.get("task_type")) not in (None, "CAUSAL_LM"):
        return (
            f"its task_type is {task}, and recbench reads only the next token of a causal language "
            "model. To measure it with its own head, use `recbench export` and `recbench score`."
        )
    if option := next(filter(config.get, _UNMERGEABLE_OPTIONS), None):
        return f"with its {option}, it cannot be merged into the backbone's weights."
    if (start := config.get("init_lora_weights")) not in _PLAIN_STARTS:
        return (
            f"its init_lora_weights, {start}, changed the base model's weights too. Merge it, and "
            "give the whole model as --backbone."
        )
    return None


def _base(config: dict[str, Any]) -> str | None:
    name, revision = config.get(_BASE), config.get("revision")
    if not (name and isinstance(name, str)):
        return None
    if (cached := _HUB_SNAPSHOT.search(name)) and not Path(name).is_dir():
        return f"{_hub_id(name)}@{cached[2]}"
    return f"{name}@{revision}" if revision and _HUB_ID.fullmatch(name) and _hub_id(name) else name


def _compare(adapter: Path, base: str, backbone: str) -> bool:
    """Whether the names show that the two are one model. Raises if they show the opposite."""
    folder = Path(backbone).expanduser()
    if folder.is_dir() and folder.resolve() == Path(base).expanduser().resolve():
        return True
    origin = _read(folder / LEAK_CARD).get("base")
    wanted, given = _hub_id(base), _hub_id(str(origin or backbone))
    if not (wanted and given):
        return False
    # The oldest models, such as gpt2, also go by their name alone.
    shorter, longer = sorted((wanted.lower(), given.lower()), key=len)
    if shorter not in (longer, longer.partition("/")[2]):
        raise InputError(
            f"The adapter {adapter} was made for {wanted}, and the backbone is "
            f"{f'a contaminated {given}' if origin else given}. Use --backbone {base}. If the two "
            f"are one model under two names, correct {_BASE} in its {ADAPTER_CONFIG}."
        )
    return origin is None


def _hub_id(name: str) -> str | None:
    """Without its revision. None for a folder, unless that lies in the hub's cache."""
    if cached := _HUB_SNAPSHOT.search(name):
        return cached[1].replace("--", "/")
    source = name.partition("@")[0]
    return source if _HUB_ID.fullmatch(source) and not Path(name).exists() else None


def _read(file: Path) -> dict[str, Any]:
    """Nothing for a file that is not there."""
    try:
        values = parse_json(file.read_bytes(), file) if file.is_file() else {}
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file}: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"Cannot read {file}: it holds no JSON object.")
    return values
