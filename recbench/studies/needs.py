"""The data, backbones and endpoints that a cell needs, found without fetching or asking."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from recbench.audits.settings import AuditSettings
from recbench.config import BackboneOptions, Choice
from recbench.data.downloads import cache_folder
from recbench.data.files import FileDataset
from recbench.data.loading import choose_dataset
from recbench.errors import InputError
from recbench.llm.backbone import resolve_backbone
from recbench.reading.files import files_at, find
from recbench.registry import Registry
from recbench.studies.grid import Cell, CellSettings

NAME_A_SERVER = "Name one with --set endpoint.url=URL; until then none is contacted."
_SOURCES = ("epinions", "lastfm", "mind", "amazon-sports", "amazon-beauty", "gowalla")
# Those of the built-in studies, rounded down, so that a plan can size them before any download.
_PARAMETERS = {
    "EleutherAI/pythia-14m": 14.0e6,
    "EleutherAI/pythia-70m": 70.4e6,
    "distilbert/distilgpt2": 81.9e6,
    "HuggingFaceTB/SmolLM2-135M-Instruct": 134e6,
    "lmsys/vicuna-7b-v1.5": 6.73e9,
    "Qwen/Qwen2-7B": 7.61e9,
    "meta-llama/Meta-Llama-3-8B": 8.03e9,
    "meta-llama/Llama-3.1-8B": 8.03e9,
    "meta-llama/Llama-3.1-70B": 70.5e9,
    "meta-llama/Llama-3.2-1B-Instruct": 1.23e9,
    "meta-llama/Llama-3.2-3B-Instruct": 3.21e9,
    "meta-llama/Llama-3.1-8B-Instruct": 8.03e9,
    "meta-llama/Llama-3.1-70B-Instruct": 70.5e9,
    "meta-llama/Llama-3.3-70B-Instruct": 70.5e9,
    "meta-llama/Llama-3.1-405B-Instruct": 405e9,
}


@dataclass(frozen=True)
class DataNeed:
    name: str
    present: bool
    path: str | None
    how: str | None = None
    """How to get it, if it is missing."""


@dataclass(frozen=True)
class BackboneNeed:
    name: str
    downloaded: bool
    parameters: int | None
    fp32_bytes: int | None
    """The weights alone, and so a lower bound on the memory that a worker needs."""


@dataclass(frozen=True)
class EndpointNeed:
    model: str | None
    url: str | None
    """None until the user names one."""
    max_requests: int
    """For each of its cells."""


def endpoint_needs(cells: Sequence[Cell]) -> list[EndpointNeed]:
    served = (cell.settings.endpoint for cell in cells if is_served(cell.settings))
    return list(dict.fromkeys(EndpointNeed(e.model, e.url, e.max_requests) for e in served))


def is_served(settings: CellSettings) -> bool:
    return bool(settings.endpoint.url or settings.endpoint.model)


def data_needs(settings: CellSettings, registry: Registry) -> Iterator[DataNeed]:
    yield _need(settings.dataset, registry, "--data")
    if isinstance(settings, AuditSettings) or settings.leak.name is None:
        return
    options = registry.get("scenario", settings.leak.name).Options.parse(settings.leak.options)
    if folder := getattr(options, "sources", None):
        only = getattr(options, "only", None)
        for name in [only] if only else _SOURCES:
            yield _need(Choice(name=name, path=folder), registry, "--set leak.sources")


def backbone_needs(settings: CellSettings, registry: Registry) -> list[BackboneNeed]:
    own = None if is_served(settings) else settings.backbone.name
    if isinstance(settings, AuditSettings):
        names = [own, settings.audit.reference]
    elif registry.get("model", settings.model.name or "").uses_backbone:
        names = [own, settings.leak.options.get("backbone")]
    else:
        names = []
    return [_backbone(name) for name in names if name]


def _need(choice: Choice, registry: Registry, flag: str) -> DataNeed:
    dataset = choose_dataset(choice, {}, registry)
    if not isinstance(dataset, FileDataset):
        return DataNeed(dataset.name, True, None)
    named = dataset.options.path
    path = Path(named).expanduser().absolute() if named else dataset.home()
    if _holds(path, dataset) if named else dataset.is_at_home():
        return DataNeed(dataset.name, True, str(path))
    how = f"name your copy with {flag}"
    if dataset.downloads() and path.is_relative_to(cache_folder().absolute()):
        by_hand = [f"after getting {d.name} from {d.url}" for d in dataset.downloads() if d.by_hand]
        how = ", ".join([f"run `recbench data {dataset.name}`", *by_hand, f"or {how}"])
    return DataNeed(dataset.name, False, str(path), how)


def _holds(path: Path, dataset: FileDataset) -> bool:
    if not (path.is_dir() and dataset.interaction_files):
        return path.exists()
    return find(files_at(path), dataset.interaction_files) is not None


def _backbone(name: str) -> BackboneNeed:
    folder = _folder_of(name)
    parameters = _PARAMETERS.get(name.partition("@")[0]) or (_count(folder) if folder else None)
    files = list(folder.iterdir()) if folder else []
    downloaded = any(file.suffix in (".safetensors", ".bin") for file in files)
    if parameters is None:
        return BackboneNeed(name, downloaded, None, None)
    return BackboneNeed(name, downloaded, int(parameters), 4 * int(parameters))


def _folder_of(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = Path(name).expanduser()
    if (path / "config.json").is_file():
        return path
    if path.is_absolute() or path.exists() or name.startswith("."):
        return Path(resolve_backbone(BackboneOptions(name=name)).source)
    model, _, revision = name.partition("@")
    try:
        config = try_to_load_from_cache(model, "config.json", revision=revision or None)
    except ValueError:
        raise InputError(f"The backbone '{name}' is neither a folder nor a model's id.") from None
    return Path(config).parent if isinstance(config, str) else None


@cache
def _count(folder: Path) -> int | None:
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        with torch.device("meta"):
            model: Any = AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    except (OSError, ValueError):
        return None
    return int(model.num_parameters())
