"""What commands print on standard output."""

import io
import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rich.console import Console

from recbench.reporting.blocks import Block, KeyValues, Section
from recbench.reporting.console import to_terminal
from recbench.results.base import Document
from recbench.store.ports import served_ports
from recbench.store.workspace import Workspace


def console() -> Console:
    """Users' text is never read as markup, and no character can crash a finished run."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    return Console(markup=False, highlight=False, emoji=False)


def command_line(*words: str, workspace: Path | None = None) -> str:
    """A command to copy, which calls the program as the user did."""
    place = ["--workspace", str(workspace)] if workspace else []
    return shlex.join([os.environ.get("RECBENCH_COMMAND", "recbench"), *words, *place])


def links(
    report: Path, mlflow_url: str, workspace: Path | None, comparison: str = "", **more: str
) -> Section:
    """The closing lines of a command that has recorded a result."""
    lines = {"Report": str(report), "MLflow": mlflow_url}
    lines |= {"Compare": comparison} if comparison else {}
    place, port = Workspace.at(workspace), urlsplit(mlflow_url).port
    if place.uses_sqlite and port not in served_ports(place):
        lines[""] = (
            f"(start it with: {command_line('ui', '--port', str(port), workspace=workspace)})"
        )
    return Section("", [KeyValues(lines | more)])


def show(result: Document, as_json: bool, *view: Block) -> None:
    """A command's one output."""
    if as_json:
        print(result.to_json())
        return
    output = console()
    with output.capture() as captured:
        to_terminal(Section("", view), output)
    # Only a section is set off by a blank line.
    print(captured.get().removeprefix("" if isinstance(view[0], Section) else "\n"), end="")


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))
