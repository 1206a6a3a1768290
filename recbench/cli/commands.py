"""The commands. Only the one that is called is imported, so that `--help` and `list` are quick."""

from collections import Counter
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand

from recbench.core.progress import say

# For each NAME: the module that has the function NAME_command, and the help.
COMMANDS = {
    "eval": (
        "measuring",
        "Train a model clean and contaminated, and say how far the leak moved its score.",
    ),
    "sweep": (
        "studies",
        "Run a grid of models, leaks, audits, data, backbones and seeds, and write one report.",
    ),
    "screen": (
        "measuring",
        "With one model and no clean twin: is its score leakage, and what do other rows score?",
    ),
    "audit": (
        "measuring",
        "Ask whether a language model has memorized a data set, beside what blind guessing scores.",
    ),
    "runs": ("results", "List this workspace's finished runs, with their headline scores."),
    "show": (
        "results",
        "Print a stored result again, or all that an evaluation holds about one user.",
    ),
    "report": (
        "studies",
        "Write one page, with tables and figures for a paper, from stored runs. "
        "Nothing is trained.",
    ),
    "compare": (
        "interop",
        "Give the difference B − A between two runs or files on the same rows, with its interval.",
    ),
    "export": ("interop", "Write the split to files, for a model that lives elsewhere."),
    "score": ("interop", "Measure an outside model's predictions for an export, as eval would."),
    "contaminate": ("interop", "Save a dirty backbone as a Hugging Face folder."),
    "dedup": (
        "interop",
        "Copy a training corpus without the documents that hold a row of a benchmark.",
    ),
    "data": (
        "data",
        "Show how data is understood and split. A data set that is named is fetched first.",
    ),
    "list": ("listing", "List the plugins, or one kind of them with their options."),
    "new": ("authoring", "Write a short plugin that runs at once, for you to edit."),
    "check": ("authoring", "Run the contract tests on a plugin. Exits with 1 if any fails."),
    "doctor": (
        "doctor",
        "Check this machine, the data and the backbone. With --backbone or --preset, time it too.",
    ),
    "cache": (
        "workspace",
        "List the cached stages and stored replies, or prune those that no live run needs.",
    ),
    "ui": ("workspace", "Open MLflow on this workspace's runs."),
}


def load_command(name: str) -> Any:
    module, summary = COMMANDS[name]
    function = getattr(import_module(f"recbench.cli.{module}"), f"{name}_command")
    alone = typer.Typer(add_completion=False)
    alone.command(name, cls=_NotingRepeats, help=summary)(function)
    return typer.main.get_command(alone)


class OnDemand(TyperCommand):
    """Has a command's name and help, and hands its arguments to the command itself."""

    def make_context(self, *given: Any, **named: Any) -> Any:
        return load_command(str(self.name)).make_context(*given, **named)


class _NotingRepeats(TyperCommand):
    """Typer would let a flag's last value win in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                # No value is repeated here, since an address may hold a password.
                times = "twice" if count == 2 else f"{count} times"
                say(f"Note: {option.opts[0]} is given {times}. The last one counts.", always=True)
        return super().parse_args(ctx, args)
