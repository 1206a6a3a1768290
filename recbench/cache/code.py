"""The part of a stage's key that stands for its code, and the modules that only running reveals."""

import inspect
import secrets
import sys
from collections.abc import Iterable, Mapping
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from recbench.cache.sources import Sources, locate
from recbench.cache.syntax import parse
from recbench.cache.values import Values, is_given
from recbench.core import imports
from recbench.core.digests import digest
from recbench.core.imports import file_of, installed_package, is_library, is_users
from recbench.core.registry import Plugin, is_discovered

# These shape results even where the code reaches them only through another library.
_NUMERICAL = (
    "lightning numpy pandas peft pyarrow recbole safetensors scipy tokenizers torch transformers"
)

Modules = Mapping[str, str]
"""Code that no key holds, as `file:PATH` with a digest, `module:NAME` with the path that it led to,
and `library:NAME` with a version. Several are joined by `|`."""

# A stage may fill a global, such as a cache. Those values stand for the ones that it began with.
_began_with: dict[str, str] = {}


def code_digest(implementers: Iterable[Any], *, without: Iterable[str] = ()) -> str:
    """Digest the modules of these classes, functions and modules, and all that those import.

    recbench's and the user's modules count by their syntax, and libraries by their version.
    Imports are not followed into the modules and packages that `without` names.
    """
    return Code(implementers, without).digest


def used_modules(implementers: Iterable[Any]) -> dict[str, str]:
    """What these have loaded or used so far that their `code_digest` does not hold."""
    return Code(implementers).modules()


def changed_modules(modules: Modules) -> dict[str, str]:
    """The entries that no longer hold, as they are now. Empty if results may be reused."""
    loaded, now = imports.watch_modules() if modules else {}, {}
    for entry, recorded in modules.items():
        kind, _, name = entry.partition(":")
        if kind == "file":
            text = imports.as_run[name] if name in loaded else imports.read(name)
            now[entry] = parse(text, "").digest
        elif kind == "module":
            # A module that is found only after a change to sys.path cannot be checked by name.
            now[entry] = file if (file := locate(name)) and is_users(file) else recorded
        else:
            now[entry] = _versions(name)
    return {entry: state for entry, state in now.items() if state != modules[entry]}


def library_versions() -> dict[str, str]:
    return {name: _version(name) for name in ("recbench", "mlflow", *_NUMERICAL.split())}


class Code:
    """The code of some classes and functions, as far as it can be known before they run."""

    def __init__(self, implementers: Iterable[Any], without: Iterable[str] = ()) -> None:
        self.unseen: str | None = None
        """Why its results must not be reused."""
        self.values: list[str] = []
        self._roots: set[str] = set()
        self._libraries, self._by_value = set(_NUMERICAL.split()), list[tuple[type, str]]()
        for each in implementers:
            self._add(each.func if isinstance(each, partial) else each)
        self._keyed = self._reached = found = Sources(self._roots, without)
        own = {file: each.syntax for file, each in found.files.items() if is_users(file)}
        self.is_users = bool(own)
        self.parts = {each.label: each.syntax.digest for each in found.files.values()}
        """A digest or a version for each thing that may change."""
        self.parts |= {name: _versions(name) for name in self._libraries | found.libraries}
        self.parts["Python"] = "{}.{}".format(*sys.version_info)
        if any(syntax.reads_docstrings for syntax in own.values()):
            self.parts["a docstring"] = digest(sorted(each.docstrings for each in own.values()))
        # A copy of such a file elsewhere may load other modules.
        if folders := [str(Path(file).parent) for file in own if "__file__" in own[file].names]:
            self.parts["the plugin's folder"] = digest(sorted(folders))
        if self.values:
            self.parts["a value that the plugin reads"] = digest(self.values)
        # Nothing imports a plugin file or a script, so renaming one changes nothing.
        unnamed = {found.files[file].label for file in self._roots & own.keys()}
        named = [("" if name in unnamed else name, part) for name, part in self.parts.items()]
        # Two files may have one label.
        self.digest = digest([sorted(named), sorted(each.digest for each in own.values())])

    def modules(self) -> dict[str, str]:
        """What has run on behalf of this code, and is not in its `digest`."""
        self._reached = now = Sources(self._roots, before=self._keyed)
        modules = {f"library:{name}": _versions(name) for name in now.libraries - self.parts.keys()}
        for file, source in now.files.items():
            keyed = self._keyed.files.get(file)
            if keyed is None or keyed.syntax.digest != source.syntax.digest:
                modules[f"file:{file}"] = source.syntax.digest
                modules |= {f"module:{source.module}": file} if source.module else {}
                # A folder that was imported as a package may gain an __init__.py.
                for package in Path(file).parents[: source.module.count(".")]:
                    if not (init := package / "__init__.py").exists():
                        modules[f"file:{init}"] = parse(imports.read(str(init)), "").digest
        return modules

    def is_news(self, asker: str, file: str) -> bool:
        """Whether `modules` would say more, now that one file has loaded another."""
        known, text = self._reached.files, imports.as_run.get(file)
        return asker in known and (file not in known or known[file].text != text)

    def forgive_own_changes(self) -> None:
        """Call this when the code has run."""
        for cls, before in self._by_value:
            if after := Values(cls).digest:
                _began_with.setdefault(after, before)

    def _add(self, implementer: Any) -> None:
        if isinstance(implementer, type):
            self._add_class(implementer)
        elif code := getattr(inspect.unwrap(implementer), "__code__", None):
            self._add_file(imports.absolute(code.co_filename), implementer)
        elif file := file_of(implementer):
            self._add_file(file, implementer)
        else:
            self._add_class(type(implementer))

    def _add_file(self, file: str | None, implementer: Any) -> None:
        if file and not file.startswith("<") and is_library(file):
            self._libraries.update(filter(None, [installed_package(file)]))
        elif file and Path(file).is_file():
            self._roots.add(imports.absolute(file))
        else:
            self._never_reuse(implementer, "has no source file")

    def _add_class(self, cls: type) -> None:
        # A variant is known by its name.
        owners = [each for each in cls.__mro__ if ":" not in str(vars(each).get("name"))]
        files = {owner: file_of(sys.modules.get(owner.__module__)) for owner in owners}
        plugins = (files[owner] or "" for owner in owners if issubclass(owner, Plugin))
        imports.OWN_PACKAGES.update(filter(None, map(installed_package, plugins)))
        for owner, file in files.items():
            if file:
                self._add_file(file, owner)
        own = [owner for owner in owners if not is_given(owner)]
        odd = next((owner for owner in own if not _is_plain(owner, files[owner])), None)
        # Plugin files run afresh for each command, so their source says all. A script lives on.
        if odd and not is_discovered(owners[0]):
            self._never_reuse(odd, "is not defined once, at the top level of a file")
        elif odd or (own and not is_discovered(owners[0])):
            values = Values(cls)
            self._roots.update(file for file in values.files if Path(file).is_file())
            if values.digest:
                self.values.append(_began_with.get(values.digest, values.digest))
                self._by_value.append((cls, self.values[-1]))
            else:
                self._never_reuse(cls, "reads a value that cannot be part of a key")

    def _never_reuse(self, implementer: Any, reason: str) -> None:
        self.unseen = f"{implementer.__name__} {reason}"
        self.values.append(secrets.token_hex())


def _is_plain(cls: type, file: str | None) -> bool:
    """Whether its file holds the one statement that can have made it."""
    if not file or not is_users(file):
        return False
    file = imports.absolute(file)
    methods = (each for name, each in vars(cls).items() if not name.startswith("__"))
    codes = (inspect.unwrap(each).__code__ for each in methods if inspect.isfunction(each))
    syntax = parse(imports.as_run.get(file) or imports.read(file), "")
    is_typed_in = any(code.co_filename.startswith("<") for code in codes)
    return syntax.classes[cls.__name__] == 1 and not is_typed_in


@cache
def _versions(package: str) -> str:
    """Of the distributions that hold an importable package."""
    return _version(package) or " ".join(map(_version, sorted(_distributions().get(package, ()))))


_distributions = cache(metadata.packages_distributions)


@cache
def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return ""
