"""`recbench check`."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from recbench.cli.shared import (
    JsonFlag,
    PluginsFlag,
    SetFlag,
    WorkspaceFlag,
    console,
    flag,
    print_json,
)
from recbench.settings import parse_assignments
from recbench.testing import Findings, check

_STYLES = {"passed": "green", "failed": "bold red", "skipped": "dim"}


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A plugin of any kind.")],
    kind: Annotated[
        str | None, flag("KIND", "Such as scenario, if two plugins have this name.", "--kind")
    ] = None,
    data: Annotated[Path | None, flag("PATH", "For a data set: its folder or file.")] = None,
    backbone: Annotated[
        str | None, flag("ID", "For an LLM. Default: a tiny one with random weights.")
    ] = None,
    assignments: SetFlag = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the contract tests on a plugin. Exits with 1 if any fails."""
    # Whatever a plugin prints must not end up inside the JSON document.
    with redirect_stdout(sys.stderr):
        findings = check(
            name,
            kind=kind,
            options=parse_assignments(assignments or []),
            data=data,
            backbone=backbone,
            plugins=plugins or (),
            # Only a real backbone is slow enough to need it.
            progress=backbone is not None,
        )
    if as_json:
        print_json(findings.to_dict())
    else:
        _print_findings(findings, console())
    raise typer.Exit(0 if findings else 1)


def _print_findings(findings: Findings, output: Console) -> None:
    for finding in findings.checks:
        output.print(f"{finding.status:<9}", style=_STYLES[finding.status], end="")
        line = f"{finding.task or '':<6}{finding.check:<15}{finding.reason}"
        output.print(line.rstrip(), soft_wrap=True)
    output.print()
    for note in findings.notes:
        output.print(note, style="dim", soft_wrap=True)
    counts = Counter[str](finding.status for finding in findings.checks)
    tally = ", ".join(f"{counts[status]} {status}" for status in _STYLES if counts[status])
    output.print(f"{findings.name}: {tally}.", style="bold")
