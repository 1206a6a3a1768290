"""The port on which `recbench ui` serves a database, or will.

Each server holds a lock on a file beside the database that is named for its port. The system frees
the lock when the server ends, and the file stays, so that the next server keeps old links alive.
"""

import fcntl
import glob
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from recbench.store.workspace import Workspace

HOST, MLFLOWS_PORT = "127.0.0.1", 5000

# AirPlay has 5000 on a Mac, where a test bind on loopback need not notice that.
_FIRST = MLFLOWS_PORT + (sys.platform == "darwin")
_TRIED = 100


def home_of(workspace: Workspace) -> str:
    """The address under which MLflow shows the workspace's runs."""
    port = choose_port(workspace) if workspace.uses_sqlite else MLFLOWS_PORT
    return workspace.web_server or f"http://{HOST}:{port}"


def served_now(url: str, workspace: Workspace) -> str:
    """A stored link, on today's port. One that leads to an MLflow server stays as it is."""
    is_own = workspace.uses_sqlite and url.startswith(f"http://{HOST}:")
    return f"{home_of(workspace)}/#{url.partition('/#')[2]}" if is_own else url


def choose_port(workspace: Workspace) -> int:
    """That of a running server; else the one last used, if it is free; else the first free one."""
    if running := served_ports(workspace):
        return running[0]
    wanted = [*_used_ports(workspace)[:1], *range(_FIRST, _FIRST + _TRIED)]
    return next((port for port in wanted if not refusal(port)), _FIRST)


def served_ports(workspace: Workspace) -> list[int]:
    return [port for port in _used_ports(workspace) if _is_held(_note(workspace, port))]


def refusal(port: int) -> str | None:
    """Why no server could listen there. The test does not listen, so it is in nobody's way."""
    try:
        with socket.socket() as test:
            test.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            test.bind((HOST, port))
    except OSError as error:
        return error.strerror or str(error)
    return None


def claim(workspace: Workspace, port: int) -> None:
    """For as long as this process lives, whatever program it becomes."""
    note = os.open(_note(workspace, port), os.O_WRONLY | os.O_CREAT, 0o666)
    os.set_inheritable(note, True)
    fcntl.flock(note, fcntl.LOCK_EX)
    os.utime(note)


def _used_ports(workspace: Workspace) -> list[int]:
    """The latest first."""
    notes = workspace.database.parent.glob(glob.escape(_note(workspace, "").name) + "*")
    ends = (each.name.rpartition("-")[2] for each in sorted(notes, key=os.path.getmtime))
    return [int(end) for end in ends if end.isdecimal()][::-1]


def _note(workspace: Workspace, port: int | str) -> Path:
    return workspace.database.with_name(f".{workspace.database.name}.port-{port}")


def _is_held(note: Path) -> bool:
    with suppress(FileNotFoundError, PermissionError), note.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
