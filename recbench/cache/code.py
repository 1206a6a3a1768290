"""The part of a stage's key that stands for its code.

Imports are followed by reading source, so nobody keeps a list of a stage's modules up to date,
and a key can be computed without importing PyTorch.
"""

import ast
import importlib.util
import secrets
import site
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import metadata
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from recbench.core.digests import digest
from recbench.core.registry import SOURCE_AS_RUN

# These shape results even where the code reaches them only through another library.
_LIBRARIES = (
    "lightning numpy pandas peft pyarrow recbole safetensors scipy tokenizers torch transformers"
)


@dataclass(frozen=True)
class _Source:
    digest: str
    imports: frozenset[str]


_STARTED = time.time()
_before_loading: dict[str, _Source] = {}
_as_loaded: dict[str, tuple[ModuleSpec | None, _Source]] = {}


def code_digest(implementers: Iterable[Any]) -> str:
    """Digest the modules of these classes and functions, and all that those import.

    The same package and uninstalled modules count by their source, libraries by their version.
    """
    unwrapped = (each.func if isinstance(each, partial) else each for each in implementers)
    owners = (getattr(implementer, "__mro__", [implementer]) for implementer in unwrapped)
    defining = {owner.__module__ for group in owners for owner in group}
    own_packages = {"recbench", *(module.partition(".")[0] for module in defining)}
    pending, visited = list(defining), set()
    sources, libraries = [], set(_LIBRARIES.split())
    while pending:
        module = pending.pop()
        package = module.partition(".")[0]
        if module in visited or package in sys.stdlib_module_names:
            continue
        visited.add(module)
        if package not in own_packages and _is_installed(package):
            libraries.update(_distributions(package))
        elif file := _file_of(module):
            source = _read(module, file)
            sources.append(source.digest)
            pending.extend(source.imports)
        elif module in defining:
            # Code typed into a notebook has no file to hash, so its results are never reused.
            sources.append(secrets.token_hex())
    versions = {library: _version(library) for library in libraries}
    return digest([sorted(sources), versions, sys.version_info[:2]])


def library_versions() -> dict[str, str]:
    return {name: _version(name) for name in ("recbench", "mlflow", *_LIBRARIES.split())}


def _read(module: str, file: Path) -> _Source:
    """A loaded module keeps the source that it first had: an edit is not running until a reload."""
    if module not in sys.modules:
        _before_loading[module] = _parse(module, file, file.read_bytes())
        return _before_loading[module]
    spec = getattr(sys.modules[module], "__spec__", None)
    if module not in _as_loaded or _as_loaded[module][0] is not spec:
        _as_loaded[module] = spec, _running_source(module, file)
    return _as_loaded[module][1]


def _running_source(module: str, file: Path) -> _Source:
    if text := vars(sys.modules[module]).get(SOURCE_AS_RUN):
        return _parse(module, file, text)
    source = _parse(module, file, file.read_bytes())
    if _STARTED < file.stat().st_mtime <= time.time() and source != _before_loading.get(module):
        # The edit may have come before or after the import, so no other process may share the key.
        return replace(source, digest=secrets.token_hex())
    return source


def _parse(module: str, file: Path, text: bytes) -> _Source:
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    return _parse_text(importlib.util.decode_source(text), package)


@cache
def _parse_text(text: str, package: str) -> _Source:
    return _Source(digest(text), frozenset(_imports(ast.parse(text), package)))


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    """Every name that may be a module imported at run time, inside functions too."""
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and (package or not node.level):
        module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
    elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        children = list(node.orelse)
    for child in children:
        yield from _imports(child, package)


def _file_of(module: str) -> Path | None:
    """Where a module's source lies, found without importing it."""
    package, *inner = module.split(".")
    places = _places(package)
    if inner:
        folders = (place.parent for place in places if place.stem == "__init__")
        stems = [folder.joinpath(*inner) for folder in folders]
        places = [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py"))]
    return next((place for place in places if place.suffix == ".py" and place.is_file()), None)


def _places(package: str) -> list[Path]:
    if loaded := sys.modules.get(package):
        origin, folders = getattr(loaded, "__file__", None), getattr(loaded, "__path__", [])
    elif spec := importlib.util.find_spec(package):
        origin, folders = spec.origin, spec.submodule_search_locations or []
    else:
        return []
    return [Path(origin)] if origin else [Path(folder, "__init__.py") for folder in folders]


def _is_installed(package: str) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return any(place.is_relative_to(folder) for place in _places(package) for folder in folders)


@cache
def _distributions(package: str) -> list[str]:
    if _version(package):
        return [package]
    return list(_distributions_by_package().get(package, []))


_distributions_by_package = cache(metadata.packages_distributions)


@cache
def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return ""
