"""Following imports by reading source.

So nobody keeps a list of a stage's modules up to date, and a key needs no import of PyTorch.
"""

import importlib.util
import sys
from collections.abc import Iterable
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from recbench.cache.syntax import parse
from recbench.core import imports

_SKIPPED = ("recbench.cache", *(f"recbench.core.{m}" for m in ("errors", "imports", "progress")))
# recbench uses these for nothing that reaches a number. They count where a plugin imports them.
_PLUMBING = (
    "chardet dask distributed filelock httpx huggingface_hub jinja2 matplotlib mlflow openai "
    "platformdirs pooch pydantic pydantic_core requests rich threadpoolctl typer urllib3 yaml"
)


class Source:
    def __init__(self, file: str, module: str, text: bytes) -> None:
        path = Path(file)
        self.file, self.module, self.is_package = file, module, path.stem == "__init__"
        self.package = module if self.is_package else module.rpartition(".")[0]
        self.text, self.syntax = text, parse(text, self.package)
        self.folder = path.parents[: module.count(".") + self.is_package + 1][-1]
        """Holds its outermost package, or else the file."""
        self.label = module if imports.is_built_in(file) else str(path.relative_to(self.folder))
        self.is_recbench = f"{module}.".startswith("recbench.")


_source = cache(Source)


class Sources:
    """The files and libraries that some files lead to.

    These are what is found whatever sys.path holds, so that running the code changes nothing.
    Given them as `before`, a second search finds all that the code has reached by running.
    """

    def __init__(
        self, roots: Iterable[str], without: Iterable[str] = (), before: "Sources | None" = None
    ) -> None:
        self.files: dict[str, Source] = {}
        self.libraries: set[str] = set()
        self._loaded, self._roots, self._before = imports.watch_modules(), set(roots), before
        self._skipped = tuple(f"{name}." for name in (*_SKIPPED, *without))
        self._find, self._followed = cache(self._found), set[tuple[str, Source]]()
        for root in sorted(self._roots):
            self._add(self._read(root))

    def _read(self, file: str, module: str = "") -> Source:
        has_run = self._before or file in self._loaded or file in self._roots
        text = imports.as_run[file] if has_run and file in imports.as_run else imports.read(file)
        return _source(file, self._loaded.get(file, module), text)

    def _found(self, module: str, folder: Path | None) -> Source | None:
        file = None if f"{module}.".startswith(self._skipped) else locate(module, folder)
        return self._read(file, module) if file and not imports.is_library(file) else None

    def _add(self, source: Source) -> None:
        is_known = self._before and source.is_recbench and source.file in self._before.files
        if source.file in self.files or is_known:
            return
        self.files[source.file] = source
        for name in filter(None, (source.package, *source.syntax.imports)):
            self._follow(name, source)
        for used in imports.loads[source.file].copy() if self._before else ():
            self._add(self._read(used))

    def _follow(self, dotted: str, asker: Source) -> None:
        top = (parts := dotted.split("."))[0]
        if asker.is_recbench and top in _PLUMBING.split():
            return
        is_own = top in imports.OWN_PACKAGES
        if not is_own and (top in sys.stdlib_module_names or _is_installed(top)):
            self.libraries |= {top} - sys.stdlib_module_names
            # The user's module may hide a library of its name, which only running shows.
            if not self._before:
                return
        if (dotted, asker) in self._followed:
            return
        # A library that recbench imports may be a checkout that the user edits.
        anywhere = self._before or is_own or imports.is_built_in(asker.file)
        self._followed.add((dotted, asker))
        for length in range(1, len(parts) + 1):
            name, rest = ".".join(parts[:length]), parts[length:]
            if not (source := self._find(name, None if anywhere else asker.folder)):
                continue
            # recbench's packages only re-export, so a name counts where it is defined.
            if not (source.is_recbench and source.is_package) or rest == ["*"]:
                self._add(source)
            for target in source.syntax.bound.get(rest[0], ()) if rest else ():
                if not target.startswith(f"{name}.{rest[0]}"):
                    self._follow(".".join([target, *rest[1:]]), source)
            if not source.is_package:
                return


def locate(module: str, folder: Path | None = None) -> str | None:
    """A module's file, found without importing it: in one folder, or else wherever Python would."""
    top, *inner = module.split(".")
    if folder:
        places = [folder / top]
    elif file := imports.file_of(sys.modules.get(module)):
        return imports.absolute(file)
    elif top in sys.modules:
        places = list(map(Path, getattr(sys.modules[top], "__path__", ())))
    elif (spec := importlib.util.find_spec(top)) and spec.submodule_search_locations:
        places = list(map(Path, spec.submodule_search_locations))
    else:
        return spec.origin if spec and spec.has_location and not inner else None
    stems = (place.joinpath(*inner) for place in places)
    files = (file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")))
    return next((str(file) for file in files if file.is_file()), None)


@cache
def _is_installed(package: str) -> bool:
    sites = [folder for folder in sys.path if imports.installed_package(f"{folder}/{package}")]
    return PathFinder.find_spec(package, sites) is not None
