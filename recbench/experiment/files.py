# SHIM: use recbench.store.publishing, or Recorder.publish
from pathlib import Path
from typing import Any

from recbench.core.strict_yaml import dump_yaml
from recbench.store.publishing import write, write_csv, write_table

__all__ = ["write_csv", "write_settings", "write_table"]


def write_settings(settings: dict[str, Any], folder: Path) -> None:
    write(folder / "config.yaml", dump_yaml(settings))
