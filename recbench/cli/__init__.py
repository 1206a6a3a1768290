"""The command line: thin commands over the Python API."""

import atexit
import gc
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from recbench.cli.commands import COMMANDS, OnDemand
from recbench.core.errors import InputError, RecbenchError
from recbench.core.quiet import keep_private
from recbench.store.faults import want_of_space

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for name, (_, summary) in COMMANDS.items():
    app.command(name, cls=OnDemand, help=summary)(lambda: None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"recbench {version('recbench')}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, help="Print the version.")


@app.callback()
def _root(version: Annotated[bool, _VERSION] = False) -> None:
    """Measure how much of an LLM recommender's score is benchmark leakage."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    keep_private()
    # The libraries load a million lasting objects, which Python would scan again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="recbench")
    except RecbenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Exception as error:
        # Such as that of the temporary folder, or of a file that takes the output.
        if not (words := want_of_space(error)):
            raise
        sys.exit(f"Error: A disk seems to be full ({words}). Free some space, and try again.")
