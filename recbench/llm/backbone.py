"""A backbone's identity: a base revision, plus the adapters that are merged into it on loading."""

from dataclasses import dataclass, replace
from pathlib import Path

from recbench.config import BackboneOptions
from recbench.errors import InputError
from recbench.stages.cache import Stage
from recbench.stages.digests import digest, file_digest

_MODEL_FILES = {".json", ".safetensors", ".bin", ".model", ".txt", ".tiktoken"}


@dataclass(frozen=True)
class Backbone:
    source: str
    """A hub id, or the absolute path of a folder."""
    revision: str
    """The hub's commit, or a digest of the folder's files."""
    max_tokens: int
    adapters: tuple[Stage, ...] = ()

    @property
    def key(self) -> str:
        return digest([self.revision, self.max_tokens, [stage.key for stage in self.adapters]])

    @property
    def hub_revision(self) -> str | None:
        return None if Path(self.source).is_absolute() else self.revision

    @property
    def pinned_name(self) -> str:
        """What `--backbone` takes to get these weights again."""
        return f"{self.source}@{self.revision}" if self.hub_revision else self.source

    def with_adapter(self, adapter: Stage) -> "Backbone":
        return replace(self, adapters=(*self.adapters, adapter))


def resolve_backbone(options: BackboneOptions) -> Backbone:
    """Pin the named model to one revision, so that no later change can pass for it."""
    folder = Path(options.name).expanduser()
    if folder.is_dir():
        return Backbone(str(folder.resolve()), _folder_revision(folder), options.max_tokens)
    if folder.is_absolute() or folder.exists() or options.name.startswith("."):
        raise InputError(f"The backbone {folder} is not a folder.")
    name, _, revision = options.name.partition("@")
    return Backbone(name, _hub_revision(name, revision or None), options.max_tokens)


def _folder_revision(folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise InputError(f"The backbone {folder} has no config.json; it is no Hugging Face model.")
    files = (file for file in folder.iterdir() if file.suffix in _MODEL_FILES and file.is_file())
    return digest({file.name: file_digest(file) for file in files})


def _hub_revision(name: str, revision: str | None) -> str:
    """A model that is already downloaded keeps its revision, and needs no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        if not isinstance(config, str):
            config = hf_hub_download(name, "config.json", revision=revision)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The backbone '{name}' is neither a folder nor a model that Hugging Face gave us "
            f"({type(error).__name__}). Check its spelling, your connection and, for a gated "
            "model, your sign-in."
        ) from None
    return Path(config).parent.name
