"""What is made to be shared holds no local path, and no server's address."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from recbench.analysis.analysis import Analysis
from recbench.core.places import is_place, short_places
from recbench.results.base import Document
from recbench.results.files import CONFIG

Shown = TypeVar("Shown")

# These options hold a path, even if it is as relative as a hub id.
_OF_PATHS = ("path", "items", "sources", "export", "clean", "dirty", "predictions", "adapter")
# These hold users' own words, or figures.
_NOT_SEARCHED = ("examples", "prompt_template", "text", "results", "stages", "cells", "audits")
_IN_PROSE = re.compile(r"(?<![^\s'\"(=\[])(?:https?://|~/|\.\.?/|/(?=[^\s/][^/]*/))(?=\S)")
_END_OF_A_PATH = re.compile(r"[\n'\"]|[.,:;)\]]*(?= |$)")


def shareable(shown: Shown, source: Document | Analysis) -> Shown:
    """A view, or any text, with a short name for each path and server that `source` names."""
    documents = [source] if isinstance(source, Document) else _documents(source)
    names = short_places(list(dict.fromkeys(p for each in documents for p in _places(each))))
    # As a command has it.
    names |= {place.replace("'", "'\"'\"'"): name for place, name in names.items()}
    if not names:
        return shown
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w/.…-])(?:{longest_first})(?![\w-])")

    def hidden(part: Any) -> Any:
        if isinstance(part, str | Path):
            return pattern.sub(lambda found: names[found[0]], str(part))
        if isinstance(part, dict):
            return {hidden(key): hidden(value) for key, value in part.items()}
        if isinstance(part, list | tuple):
            return type(part)(map(hidden, part))
        if is_dataclass(part) and not isinstance(part, type):
            return replace(part, **{f.name: hidden(getattr(part, f.name)) for f in fields(part)})
        return part

    return cast(Shown, hidden(shown))


def as_installed(command: str) -> str:
    """A stored command begins with the program as it was called, which may be a path."""
    return shlex.join(["recbench", *shlex.split(command)[1:]])


def _documents(analysis: Analysis) -> Iterable[Document]:
    runs, audits = (run.result for run in analysis.runs), (a.result for a in analysis.audited)
    return [*runs, *audits, *analysis.studies.values()]


def _places(document: Document) -> Iterator[str]:
    report = getattr(document, "report", None)
    for place in [*_named_in(document.model_dump(), ""), *([str(report.parent)] if report else [])]:
        # Every result has a config.yaml, so its folder says which one is meant.
        place = place.removesuffix(f"/{CONFIG}").rstrip("/")
        if "/" in place or "\\" in place:
            yield place


def _named_in(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name in value.keys() - _NOT_SEARCHED:
            yield from _named_in(value[name], name)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _named_in(each, key)
    elif isinstance(value, str) and key == "command":
        for word in shlex.split(value)[1:]:
            option, _, assigned = word.partition("=")
            is_set = assigned and not is_place(word)
            yield from _named_in(assigned.strip('"') if is_set else word, option.split(".")[-1])
    elif isinstance(value, str):
        is_prose = key in ("notes", "error", "label", "verdict", "about", "title")
        if key in _OF_PATHS or (is_place(value) and not is_prose):
            yield value
        else:
            found = (_up_to_its_end(value[each.start() :]) for each in _IN_PROSE.finditer(value))
            # A study's author may cite a paper by its address.
            yield from (p for p in found if is_place(p) and not (key == "about" and "://" in p))


def _up_to_its_end(text: str) -> str:
    """A space ends a path, unless the disk has a folder with that space in its name."""
    first, *longer = (text[: end.start()] for end in _END_OF_A_PATH.finditer(text))
    folders = {path: path.rpartition("/")[0] for path in longer}
    # Path.is_dir fails on a sentence that is too long for a name.
    real = (p for p, at in folders.items() if len(at) > len(first) and os.path.isdir(at))  # noqa: PTH112
    return max(real, key=lambda path: len(folders[path]), default=first)
