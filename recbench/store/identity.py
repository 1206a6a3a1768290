"""The name by which a workspace knows its own runs in a store that others may share."""

import json
import secrets
from contextlib import suppress
from pathlib import Path

from recbench.store.publishing import replace_file
from recbench.store.workspace import Workspace

_FORMAT = 1
_ID, _PLACE = ".id", ".place"


def identity(workspace: Workspace) -> str:
    """It outlasts a move. A copy gets a new one, except in the database that was copied with it."""
    folder = workspace.mlruns
    # Workspaces that share a server may lie at the same path on different machines.
    if not _stored_id(folder):
        replace_file(folder / _ID, secrets.token_hex(8).encode())
    place, copy = None, ""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads((folder / _PLACE).read_bytes())
        place, copy = Path(stored["path"]), str(stored["copy"])
    if place != folder:
        if place and _stored_id(place) == _stored_id(folder) and not place.samefile(folder):
            copy = f"-{secrets.token_hex(4)}"
        known = {"format": _FORMAT, "path": str(folder), "copy": copy}
        replace_file(folder / _PLACE, json.dumps(known).encode())
    return _stored_id(folder) + (copy if workspace.server else "")


def _stored_id(folder: Path) -> str:
    with suppress(OSError):
        return (folder / _ID).read_text(encoding="utf-8")
    return ""
