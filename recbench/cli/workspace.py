"""`recbench cache` and `recbench ui`: looking into a workspace."""

import time
from collections.abc import Sequence
from typing import Annotated

import typer
from rich.filesize import decimal

from recbench.cache import inventory
from recbench.cache.inventory import REPLIES, Entry
from recbench.cli.flags import JsonFlag, WorkspaceFlag, argument, flag
from recbench.cli.output import show
from recbench.core.errors import InputError, unknown
from recbench.reporting.blocks import Table, Text
from recbench.reporting.formatting import printable
from recbench.results.audit import grouped
from recbench.results.data import CacheResult
from recbench.store.ports import choose_port, served_ports
from recbench.store.server import settle
from recbench.store.ui import add_headlines, landing_urls, require_free, serve
from recbench.store.workspace import Workspace

_NAMES = "Only these, such as tuning or replies."
_PRUNE = "Remove them. Replies go only if they are named."
_PORT = "The port, on loopback. Default: the one last used, or the first free one from 5000."
_DAY = 24 * 3600
# An empty cache is no reason to refuse these.
_BUILT_IN = {"completions", "hash", "leak", "planted", "precision", "recbole", "scores", "tuning"}


def cache_command(
    names: Annotated[list[str] | None, argument("[NAME]...", _NAMES)] = None,
    prune: Annotated[bool, typer.Option("--prune", help=_PRUNE)] = False,
    unused_for: Annotated[float | None, flag("DAYS", "Only those unused for so long.")] = None,
    workspace: WorkspaceFlag = None,
    as_json: JsonFlag = False,
) -> None:
    place = Workspace.at(workspace)
    if not place.root.is_dir():
        raise InputError(f"{place.root} is no folder. Name another --workspace.")
    if unused_for is not None and not unused_for >= 0:
        raise InputError(f"--unused-for takes a number of days, but got {unused_for}.")
    try:
        chosen, removed = _choose(inventory.list_entries(place.stages), names, unused_for), []
        if prune:
            asked = [entry for entry in chosen if names or entry.name != REPLIES]
            removed = inventory.prune(place.stages, asked)
    except OSError as error:
        raise InputError(f"Cannot change {error.filename}: {error.strerror}.") from None
    settle(place)
    gone = set(removed)
    kept = [entry for entry in chosen if entry not in gone]
    sizes = {"bytes": _size(kept), "removed_bytes": _size(removed)}
    result = CacheResult(workspace=place.root, entries=kept, removed=removed, **sizes)
    outcome = "" if kept else f"No such entries are cached in {place.root}."
    if prune:
        outcome = f"Removed {len(removed):,} of {len(chosen):,}: {decimal(result.removed_bytes)}."
    show(result, as_json, Text(outcome, "code"), _table(kept))


def _choose(entries: list[Entry], names: Sequence[str] | None, days: float | None) -> list[Entry]:
    known = {*_BUILT_IN, REPLIES, *(entry.name for entry in entries)}
    for name in names or ():
        if name not in known:
            raise unknown("stage", name, known)
    named = [entry for entry in entries if not names or entry.name in names]
    return [e for e in named if days is None or e.last_used <= time.time() - days * _DAY]


def _table(entries: list[Entry]) -> Table:
    lines = []
    for name, own in [*grouped(entries, "name").items(), ("all", entries)] if entries else []:
        counts = len(own), sum(not e.finished for e in own), sum(e.in_use for e in own)
        last = time.strftime("%Y-%m-%d %H:%M", time.localtime(max(e.last_used for e in own)))
        lines.append([name, *(f"{count:,}" for count in counts), decimal(_size(own)), last])
    return Table("", "", ["", "entries", "unfinished", "in use", "size", "last used"], {"": lines})


def _size(entries: list[Entry]) -> int:
    return sum(entry.bytes for entry in entries)


def ui_command(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help=_PORT)] = None,
    workspace: WorkspaceFlag = None,
) -> None:
    place = Workspace.at(workspace)
    port = port or choose_port(place)
    if not (is_running := port in served_ports(place)):
        require_free(port)
    settle(place)
    add_headlines(place)
    starting = "will be ready in a few seconds; Ctrl-C stops it"
    print(f"MLflow {'is running already' if is_running else starting}.")
    urls = landing_urls(place, port)
    for name, url in urls.items():
        print(f"{printable(name)}: {url}" if len(urls) > 1 else url, flush=True)
    if not is_running:
        serve(place, port)
