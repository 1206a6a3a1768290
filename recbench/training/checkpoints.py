"""A training's checkpoint: written whole or not at all, and checked before it is trusted."""

import io
import os
import zipfile
from pathlib import Path
from typing import Any

import torch

from recbench.core import progress

FORMAT = 2


def write_checkpoint(contents: dict[str, Any], path: Path) -> None:
    # Writing by itself, PyTorch would turn a full disk into an obscure RuntimeError.
    encoded, unfinished = io.BytesIO(), path.with_suffix(".tmp")
    torch.save({"format": FORMAT, **contents}, encoded)
    try:
        with unfinished.open("wb") as file:
            file.write(encoded.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def read_checkpoint(path: Path, label: str) -> dict[str, Any] | None:
    """None if there is no sound one. Training from the start then ends with the same weights."""
    if not path.exists():
        return None
    try:
        # PyTorch writes checksums, but does not read them.
        with zipfile.ZipFile(path) as archive:
            is_whole = archive.testzip() is None
        if is_whole:
            stored: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
            if stored["format"] == FORMAT:
                return stored
    except Exception:  # Damage can take the form of nearly any error.
        pass
    progress.say(f"{label}, starting again, since its checkpoint is damaged")
    return None
