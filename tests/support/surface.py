"""What outside scripts rely on, as lines of text that can be compared as sets."""

import importlib
import inspect
import json

import typer
from typer.testing import CliRunner

from recbench.cli import app
from recbench.cli.commands import load_command

_PACKAGES = ("", ".data", ".leakage", ".llm", ".classic", ".metrics", ".training", ".testing")
# Their keys are data, such as the names of sources.
_OPEN_ENDED = {"leak_records", "unavailable", "failures", "versions", "stages"}
_OPEN_ENDED |= {"cell_labels", "tags"}


def python_names(only=None):
    for package in (f"recbench{ending}" for ending in _PACKAGES):
        module = importlib.import_module(package)
        for name in module.__all__:
            yield from _described(f"{package}.{name}", getattr(module, name), only)


def _described(name, thing, only):
    yield name
    if inspect.isclass(thing):
        own = [vars(each) for each in thing.__mro__ if each.__module__.startswith("recbench")]
        members = {key for each in own for key in (*each, *each.get("__annotations__", ()))}
        for member in members - {"model_config"}:
            if not member.startswith("_") and (only is None or member in only):
                yield from _described(f"{name}.{member}", getattr(thing, member, None), only)
        # With private fields, only recbench makes one.
        if any("__init__" in each for each in own) and not _has_private_fields(thing):
            yield from _described(f"{name}.__init__", thing.__init__, only)
    elif inspect.isfunction(thing) or inspect.ismethod(thing):
        for place, each in enumerate(inspect.signature(thing).parameters.values()):
            yield f"{name}({each.name})"
            if each.kind is each.POSITIONAL_OR_KEYWORD:
                yield f"{name}({each.name}) may stand at {place}"
            if each.default is not each.empty:
                yield f"{name}({each.name}) may be left out"


def _has_private_fields(kind):
    return any(name.startswith("_") for name in inspect.signature(kind).parameters)


def commands():
    for name in typer.main.get_command(app).commands:
        command = load_command(name)
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        yield from (f"{name} takes argument {place + 1}" for place in range(len(arguments)))
        yield from (f"{name} {o}" for each in command.params for o in each.opts if o[0] == "-")


def plugin_names():
    return (f"{kind} {each['name']}" for kind, own in printed("list").items() for each in own)


def keys(document, path):
    if isinstance(document, list):
        for each in document:
            yield from keys(each, f"{path}[]")
    elif isinstance(document, dict):
        for key, value in document.items():
            yield f"{path}.{key}"
            is_repeated = key in ("cells", "findings")
            if not is_repeated and (key not in _OPEN_ENDED or isinstance(value, list)):
                yield from keys(value, f"{path}.{key}")


def printed(*words):
    done = CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def surface(documents, members=None):
    """`documents` has the JSON of each command. `members` narrows what counts of a class."""
    lines = {
        "python": python_names(members),
        "commands": commands(),
        "plugins": plugin_names(),
        "json": (line for name, each in documents.items() for line in keys(each, name)),
    }
    return {f"{kind}: {line}" for kind, own in lines.items() for line in own}
