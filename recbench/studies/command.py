"""The shell line that repeats a study."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

from recbench.core.strict_yaml import parse_yaml


def command_line(
    source: str, preset: str, seeds: int | None, flags: dict[str, Any], plugins: list[Path]
) -> str:
    """It names no workers and no workspace, since those change no number."""
    words = ["recbench", "sweep", source, "--preset", preset]
    words += ["--seeds", str(seeds)] if seeds else []
    for key, value in flags.items():
        words += ["--set", f"{key}={_as_yaml(value)}"]
    return shlex.join([*words, *(word for path in plugins for word in ("--plugins", str(path)))])


def _as_yaml(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=_plain)
    bare = text[1:-1]
    is_word = re.fullmatch(r'"[A-Za-z/][\w/.@-]*"', text) and parse_yaml(bare, "a value") == bare
    return bare if is_word else text


def _plain(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value.item()
