"""The command line: thin commands over the Python API."""

import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from recbench.cli import (
    audit,
    cache,
    check,
    compare,
    corpora,
    data,
    evaluate,
    listing,
    new,
    outside,
    report,
    screen,
    sweep,
    ui,
)
from recbench.core.errors import InputError, RecbenchError
from recbench.core.quiet import keep_private

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command("eval")(evaluate.command)
app.command("sweep")(sweep.command)
app.command("screen")(screen.command)
app.command("audit")(audit.command)
app.command("report")(report.command)
app.command("compare")(compare.command)
app.command("export")(outside.export_command)
app.command("score")(outside.score_command)
app.command("contaminate")(corpora.contaminate_command)
app.command("dedup")(corpora.dedup_command)
app.command("data")(data.command)
app.command("list")(listing.command)
app.command("new")(new.command)
app.command("check")(check.command)
app.command("cache")(cache.command)
app.command("ui")(ui.command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"recbench {version('recbench')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure how much of an LLM recommender's score is benchmark leakage."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    keep_private()
    try:
        app(prog_name="recbench")
    except RecbenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
