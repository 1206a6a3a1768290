"""`recbench new` and `recbench check`: writing a plugin, and trying it."""

from collections import Counter
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from recbench.cli.flags import JsonFlag, WorkspaceFlag, argument, command_for, flag, optional
from recbench.cli.output import command_line, console, print_json
from recbench.testing.api import check
from recbench.testing.findings import Findings
from recbench.testing.scaffold import write_plugin

_TRIALS = {
    "model": "eval --model {} --leak in-domain",
    "llm": "eval --model {} --leak in-domain",
    "generative": "eval --model {} --leak in-domain",
    "scenario": "eval --model item-rate --leak {}",
    "dataset": "eval --model item-rate --leak in-domain --dataset {}",
    "mitigation": "eval --model mf --leak in-domain --mitigation {}",
    "probe": "audit --backbone EleutherAI/pythia-14m --set audit.probes={}",
    "metric": "eval --model itemknn --task topn --leak in-domain --set task.metrics={}",
    "detector": "audit --backbone EleutherAI/pythia-14m --set audit.detectors={}",
    "template": "eval --model icl --leak in-domain --set leak.template={}",
}
_KINDS = f"{', '.join(_TRIALS)}. An llm answers yes or no; a generative model writes items."
_FOLDER = "Where to write. Default: the first of RECBENCH_PLUGINS."
_STYLES = {"passed": "green", "failed": "bold red", "skipped": "dim"}


def new_command(
    kind: Annotated[str, argument("KIND", _KINDS)],
    name: Annotated[str, argument("NAME", "Of a-z, 0-9, '-' and '_'.")],
    plugins: Annotated[list[Path] | None, flag("DIR", _FOLDER)] = None,
    workspace: WorkspaceFlag = None,
    as_json: JsonFlag = False,
) -> None:
    template = "scenario" if kind == "leak" else kind
    file = write_plugin(template, name, plugins or ())
    folders = [word for folder in plugins or () for word in ("--plugins", str(folder))]
    trial = _TRIALS[template].format(name).split()
    commands = [
        command_line("check", name, *folders),
        command_line(*trial, *folders, workspace=workspace),
    ]
    if as_json:
        print_json({"name": name, "file": str(file), "next": commands})
    else:
        console().print("\n  ".join([f"Wrote {file}. Next:", *commands]), soft_wrap=True)


@wraps(check)
def _check(**arguments: Any) -> Findings:
    """Only a real backbone is slow enough to need progress."""
    return check(**arguments, progress="backbone" in arguments)


@command_for(
    _check,
    name=Annotated[str, argument("NAME", "A plugin of any kind.")],
    kind=optional(str, "KIND", "Such as scenario, if two share the name.", "--kind"),
    data=optional(Path, "PATH", "For a data set: its folder or file."),
    options=optional(list[str], "KEY=VALUE", "One of the plugin's own options.", "--set"),
    backbone=optional(str, "ID", "For an LLM. Default: a tiny, random one."),
)
def check_command(findings: Findings, workspace: Path | None, as_json: bool) -> None:
    if as_json:
        print_json(findings.to_dict())
    else:
        _print_findings(findings)
    raise typer.Exit(0 if findings else 1)


def _print_findings(findings: Findings) -> None:
    output = console()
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
