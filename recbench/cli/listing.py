"""`recbench list`."""

import inspect
import json
import sys
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.table import Column, Table

from recbench.cli.flags import JsonFlag, PluginsFlag, WorkspaceFlag, argument
from recbench.cli.output import console, print_json
from recbench.core.errors import unknown
from recbench.core.registry import KINDS, Registry
from recbench.detection.options import AuditSettings
from recbench.settings import resolve_settings

_PLUGINS = {"models": "model", "leaks": "scenario"}
_PLUGINS |= {f"{kind}s": kind for kind in KINDS if kind not in _PLUGINS.values()}
# Where `--set` reaches a kind's options. The others are chosen by entries that hold their own.
_SECTIONS = {"models": "model.", "leaks": "leak.", "datasets": "dataset."}
_KINDS = [*_PLUGINS, "settings", "audit"]
_HELP = f"{', '.join(_KINDS)}. Naming one shows its options."


def list_command(
    kind: Annotated[str | None, argument("[KIND]", _HELP)] = None,
    workspace: WorkspaceFlag = None,
    plugins: PluginsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    registry = Registry(plugins or ())
    kinds = [_plural(kind)] if kind else list(_PLUGINS)
    listing = {name: _entries(name, registry) for name in kinds}
    for problem in registry.problems:
        print(problem, file=sys.stderr)
    if as_json:
        print_json(listing)
    elif kind:
        _print_options(listing[kinds[0]], console())
    else:
        _print_overview(listing, console())


def _plural(kind: str) -> str:
    plural = kind if kind in _KINDS else kind.removesuffix("s").replace("scenario", "leak") + "s"
    if plural not in _KINDS:
        raise unknown("kind", kind, _KINDS)
    return plural


def _entries(plural: str, registry: Registry) -> list[dict[str, Any]]:
    if plural == "settings":
        quick = resolve_settings(None, {}, {})
        sections = tuple(_SECTIONS.values())
        own = (option for option in quick.describe(quick) if not option[0].startswith(sections))
        return [_entry("settings", "With the values of the quick preset.", own, "")]
    if plural == "audit":
        own = (option for option in AuditSettings.describe() if option[0] != "dataset.name")
        return [_entry("audit", "The settings of `recbench audit`.", own, "")]
    return [
        _entry(name, plugin.__doc__ or "", plugin.Options.describe(), _SECTIONS.get(plural, ""))
        | ({"variants": list(plugin.variants)} if plugin.variants else {})
        for name, plugin in registry.of_kind(_PLUGINS[plural]).items()
    ]


def _entry(
    name: str, docstring: str, options: Iterable[tuple[str, Any, str]], prefix: str
) -> dict[str, Any]:
    return {
        "name": name,
        "summary": " ".join(inspect.cleandoc(docstring).partition("\n\n")[0].split()),
        "options": [
            {"name": prefix + option, "default": to_jsonable_python(default), "description": text}
            for option, default, text in options
        ],
    }


def _print_overview(listing: dict[str, list[dict[str, Any]]], output: Console) -> None:
    table = Table.grid(Column(no_wrap=True), padding=(0, 2))
    for kind, entries in listing.items():
        table.add_row(kind, style="bold")
        for entry in entries:
            table.add_row(f"  {entry['name']}", entry["summary"])
    output.print(table)
    output.print(f"\nFor options: recbench list {'|'.join(_KINDS)}", style="dim")


def _print_options(entries: list[dict[str, Any]], output: Console) -> None:
    for entry in entries:
        output.print(f"{entry['name']}: {entry['summary']}", style="bold")
        if "variants" in entry:
            output.print(f"  {entry['name']}:NAME takes {', '.join(entry['variants'])}")
        table = Table.grid(Column(no_wrap=True), padding=(0, 2))
        for option in entry["options"]:
            default = json.dumps(option["default"], ensure_ascii=False).strip('"')
            table.add_row(f"  {option['name']}={default}", option["description"])
        output.print(table)
        output.print()
