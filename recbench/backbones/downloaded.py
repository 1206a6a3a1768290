"""Whether a backbone can be loaded without the network.

Left to itself, Transformers asks the hub for every optional file that a model lacks, and offline it
retries each for most of a minute.
"""

import json
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from recbench.backbones.backbone import Backbone

_WEIGHTS, _PICKLED = "model.safetensors", "pytorch_model.bin"
_VOCABULARIES = (["tokenizer.json"], ["tokenizer.model"], ["vocab.json", "merges.txt"])


def is_downloaded(backbone: Backbone) -> bool:
    """A download that was cut short is not, so the next run completes it."""
    if backbone.hub_revision is None:
        return True
    config = try_to_load_from_cache(backbone.source, "config.json", revision=backbone.hub_revision)
    if not isinstance(config, str):
        return False
    folder = Path(config).parent
    forms = [_WEIGHTS, _PICKLED] if backbone.options.allow_pickle else [_WEIGHTS]
    has_weights = any(_has_all(folder, _shards(folder, form)) for form in forms)
    return has_weights and any(_has_all(folder, files) for files in _VOCABULARIES)


def _shards(folder: Path, weights: str) -> list[str]:
    try:
        index = json.loads((folder / f"{weights}.index.json").read_bytes())
        return list(set(index["weight_map"].values()))
    except (OSError, ValueError, KeyError):
        return [weights]


def _has_all(folder: Path, files: list[str]) -> bool:
    return all((folder / file).is_file() for file in files)
