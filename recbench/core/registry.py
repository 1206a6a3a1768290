"""Finding plugins by kind and name."""

import hashlib
import importlib
import importlib.util
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

from recbench.core.errors import InputError, unknown
from recbench.core.imports import OWN_PACKAGES, watch_modules
from recbench.core.options import Choice, Options

Folders: TypeAlias = str | Path | Iterable[str | Path]

_KINDS = ("dataset", "scenario", "model", "mitigation", "probe", "metric", "detector")
KINDS = {kind: kind.title() for kind in _KINDS} | {"template": "LeakTemplate"}
"""Each kind of plugin, and its base class."""
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*\+*")
_FILE_MODULE_PREFIX = "_recbench_file_plugin_"
# Built-ins that give way to a user's plugin of the same name, which may be the older of the two.
_YIELDING = {"increased", "out-of-domain", "ready", "reduced", "reseeded", "shuffled", "train-only"}
_YIELDING |= {"bigrec", "d3", "lc-rec", "successor"}


class Plugin:
    """One class with typed options, such as a `Model`, a `Scenario` or a `Metric`."""

    kind: ClassVar[str]
    name: ClassVar[str]
    """The name under which it is registered."""
    Options: ClassVar[type[Any]] = Options
    """Its typed options. Define them as an inner class."""
    variants: ClassVar[tuple[str, ...]] = ()
    """A plugin that has any is a family, whose members are asked for as `name:variant`."""

    def __init__(self, options: Any) -> None:
        self.options = options
        """The values of its `Options`."""

    @classmethod
    def variant(cls, name: str) -> type[Self]:
        if name not in cls.variants:
            members = (f"{cls.name}:{variant}" for variant in cls.variants)
            raise unknown(cls.kind, f"{cls.name}:{name or 'NAME'}", members)
        own = {"name": f"{cls.name}:{name}", "variants": (), "__module__": cls.__module__}
        return type(name, (cls,), own)


P = TypeVar("P", bound=type[Plugin])


class Chosen(NamedTuple, Generic[P]):
    """A plugin's class, and its checked options."""

    plugin: P
    options: Options

    @property
    def name(self) -> str:
        return self.plugin.name


def with_defaults(chosen: Plugin | Chosen[Any]) -> Choice:
    """The choice with every option written out, as a result's config.yaml has it."""
    return Choice(name=chosen.name, **chosen.options.model_dump(mode="json"))


# By place of definition, so that running a module or a notebook cell again replaces its class.
_registered: dict[tuple[str, str, str], type[Plugin]] = {}
# The modules that a registry has loaded, and the places of the plugins that loading them defined.
_discovered: set[str | tuple[str, str, str]] = set()


def register(kind: str, name: str) -> Callable[[P], P]:
    """Class decorator: offer a plugin to users under `name`."""
    if kind not in KINDS:
        raise unknown("plugin kind", kind, KINDS)
    _check_name(name)

    def decorate(plugin: P) -> P:
        _check_class(kind, plugin)
        plugin.name = name
        _registered[plugin.__module__, plugin.__qualname__, name] = plugin
        return plugin

    return decorate


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"The plugin name '{name}' may hold only a-z, 0-9, '-' and '_'.")


def _check_class(kind: str, plugin: type[Any]) -> None:
    if getattr(plugin, "kind", None) != kind:
        raise InputError(f"{plugin.__name__} must subclass recbench.{KINDS[kind]}.")
    base = next(owner for owner in reversed(plugin.__mro__) if "kind" in vars(owner))
    if not issubclass(plugin.Options, vars(base).get("Options", Options)):
        needed = f"{base.__name__}.Options" if "Options" in vars(base) else "Options"
        raise InputError(f"{plugin.__name__}.Options must subclass recbench.{needed}.")


def is_discovered(cls: type) -> bool:
    """Whether a class came from a plugin file or an installed plugin, and not from a script."""
    place = cls.__module__, cls.__qualname__, getattr(cls, "name", "")
    return cls.__module__ in _discovered or place in _discovered


def plugin_folders(folders: Folders) -> list[Path]:
    """`folders`, then those of RECBENCH_PLUGINS: absolute, and each once."""
    folders = [folders] if isinstance(folders, str | Path) else folders
    from_environment = os.environ.get("RECBENCH_PLUGINS", "").split(os.pathsep)
    named = (Path(folder).expanduser() for folder in (*folders, *from_environment) if folder)
    return list(dict.fromkeys(folder.resolve() for folder in named))


class Registry:
    """The installed plugins and those in `folders`, imported at the first lookup."""

    def __init__(self, folders: Folders = (), missing_ok: bool = False) -> None:
        self._folders = plugin_folders(folders)
        self.problems: list[str] = []
        for folder in self._folders:
            if not folder.is_dir() and (folder.exists() or not missing_ok):
                raise InputError(f"The plugin folder {folder} is not a folder.")

    def of_kind(self, kind: str) -> dict[str, type[Any]]:
        if kind not in KINDS:
            raise unknown("plugin kind", kind, KINDS)
        return dict(sorted(self._plugins[kind].items()))

    def get(self, kind: str, name: str) -> type[Any]:
        plugins = self.of_kind(kind)
        family, _, variant = name.partition(":")
        if family in plugins and plugins[family].variants:
            member: type[Any] = plugins[family].variant(variant)
            return member
        if name not in plugins:
            called = {"scenario": "leak", "dataset": "data set"}.get(kind, kind)
            raise InputError("\n".join([str(unknown(called, name, plugins)), *self.problems]))
        return plugins[name]

    def adopt(self, kind: str, plugin: Any) -> str:
        """Offer a class that was given in place of a name, in this registry alone.

        Returns its own name, or else one like `item-mean` for `ItemMean`.
        """
        if not isinstance(plugin, type):
            raise InputError(f"Give a {kind}'s name or its class, not a {type(plugin).__name__}.")
        words = re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z0-9]+", plugin.__name__)
        # An inherited name would let its runs pass for those of its parent.
        name = str(vars(plugin).get("name") or "-".join(words).lower())
        _check_name(name)
        _check_class(kind, plugin)
        other = self._plugins[kind].get(name, plugin)
        is_redefined = other.__qualname__ == plugin.__qualname__ and not is_built_in(other)
        if other is not plugin and not is_redefined:
            raise InputError(
                f"{plugin.__name__} would be called '{name}', as {_origin(other)} is. Rename the "
                f'class, or give it a name with @recbench.register("{kind}", NAME).'
            )
        plugin.name, self._plugins[kind][name] = name, plugin  # type: ignore[attr-defined]
        return name

    def resolve(self, kind: str, choice: Choice, section: str) -> Chosen[Any]:
        """The chosen plugin and its checked options. Errors name those under `section`."""
        plugin = self.get(kind, choice.name or "")
        return Chosen(plugin, plugin.Options.parse(choice.options, section))

    @cached_property
    def _plugins(self) -> dict[str, dict[str, type[Plugin]]]:
        watch_modules()
        for entry in entry_points(group="recbench.plugins"):
            OWN_PACKAGES.add(entry.module.partition(".")[0])
            self._import_all(entry.module)
        _make_helpers_importable(self._folders)
        files = (file for folder in self._folders for file in sorted(folder.glob("[!_.]*.py")))
        loaded = (self._load(f"the plugin file {file}", partial(_run_file, file)) for file in files)
        modules = {module.__name__ for module in loaded if module}

        plugins: dict[str, dict[str, type[Plugin]]] = {kind: {} for kind in KINDS}
        for (module, _, name), plugin in _registered.items():
            if module.startswith(_FILE_MODULE_PREFIX) and module not in modules:
                continue
            other = plugins[plugin.kind].setdefault(name, plugin)
            own = [each for each in (other, plugin) if not is_built_in(each)]
            if other is not plugin and name in _YIELDING and len(own) == 1:
                plugins[plugin.kind][name] = own[0]
                self.problems.append(f"{_origin(own[0])} hides the built-in '{name}'. Rename it.")
            elif other is not plugin:
                raise InputError(
                    f"Two {plugin.kind} plugins are named '{name}': "
                    f"{_origin(other)} and {_origin(plugin)}. Rename one."
                )
        return plugins

    def _import_all(self, name: str) -> None:
        """Import a module and, for a package, all its public modules. `_name.py` stays unloaded."""
        module = self._load(f"the plugin module {name}", partial(importlib.import_module, name))
        if module is None:
            _forget(name)
        for child in pkgutil.iter_modules(getattr(module, "__path__", [])):
            if not child.name.startswith("_"):
                self._import_all(f"{name}.{child.name}")

    def _load(self, origin: str, load: Callable[[], ModuleType]) -> ModuleType | None:
        """One broken plugin must not take the others down, not even those of its own package."""
        before = set(_registered)
        try:
            module = load()
        except (Exception, SystemExit) as error:
            self.problems.append(f"Could not load {origin}: {type(error).__name__}: {error}")
            return None
        _discovered.update([module.__name__], _registered.keys() - before)
        return module


def _make_helpers_importable(folders: list[Path]) -> None:
    """A plugin may import a `_name.py` beside it. Python would give every folder the first one."""
    for helper in (file for folder in folders for file in folder.glob("_[!_]*.py")):
        if str(helper.parent) not in sys.path:
            sys.path.append(str(helper.parent))
        importlib.invalidate_caches()
        found = importlib.util.find_spec(helper.stem) if helper.stem.isidentifier() else None
        if found and found.origin != str(helper):
            raise InputError(f"The name of {helper} is taken by {found.origin}. Rename it.")


def _forget(module: str) -> None:
    for stale in [key for key in _registered if key[0] == module]:
        del _registered[stale]


def _run_file(file: Path) -> ModuleType:
    """Run a plugin file afresh: bytecode caches miss an edit made within the same second."""
    name = _FILE_MODULE_PREFIX + hashlib.sha256(os.fsencode(file)).hexdigest()[:12]
    _forget(name)
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def is_built_in(plugin: type[Plugin]) -> bool:
    return plugin.__module__.partition(".")[0] in ("recbench", "recbench_plugins")


def _origin(plugin: type[Plugin]) -> str:
    place = getattr(sys.modules.get(plugin.__module__), "__file__", plugin.__module__)
    return f"{plugin.__qualname__} in {place}"
