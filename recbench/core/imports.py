"""Which of the user's files have run in this process, with what text, and which file asked.

Source does not show what `import_module` or `runpy` will load. So an audit hook sees each file run,
and a module that is loaded already reports whoever uses it, since it does not run again.
"""

import importlib
import os
import re
import secrets
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

OWN_PACKAGES = {"recbench", "recbench_plugins"}
"""These and the packages of plugins count by their source, even where they are installed."""
as_run: dict[str, bytes] = {}
"""Each file's text when it last ran. An edit is not running until the file is loaded again."""
loads: defaultdict[str, set[str]] = defaultdict(set)
"""For each of the user's files, the others that its code has loaded or used."""
listeners: list[Callable[[str, str], object]] = []
"""Called with the two files whenever `loads` grows."""

_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]([^/\\.]+)")
_BY_NAME = re.compile(rb"import_module|__import__|sys\.modules")
_RECBENCH = f"{Path(__file__).parents[1]}{os.sep}"
_PYTHON = f"{Path(os.__file__).parent}{os.sep}"
_module_names: dict[str, str] = {}
_scanned: object = None


@cache
def installed_package(file: str) -> str | None:
    return found[-1] if (found := _INSTALLED.findall(file)) else None


def is_library(file: str) -> bool:
    """Whether a file is Python's or an installed library's. So is a name such as `<string>`."""
    package = installed_package(file)
    return package not in OWN_PACKAGES if package else file.startswith(("<", _PYTHON))


def is_built_in(file: str) -> bool:
    return file.startswith(_RECBENCH) or f"{os.sep}recbench_plugins{os.sep}" in file


def is_users(file: str) -> bool:
    return not (is_library(file) or is_built_in(file))


def absolute(file: str) -> str:
    return file if file.startswith("<") else os.path.abspath(file)  # noqa: PTH100 (keeps links)


def file_of(module: object) -> str | None:
    """Without waking a module that loads lazily."""
    is_module = issubclass(type(module), ModuleType)
    file = object.__getattribute__(module, "__dict__").get("__file__") if is_module else None
    return file if isinstance(file, str) else None


def read(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError:
        return b"deleted"


def watch_modules() -> dict[str, str]:
    """Watch the user's modules from now on. Returns the name of each loaded file but libraries'."""
    global _module_names, _scanned
    if _scanned == (loaded := (sys.modules.copy(), OWN_PACKAGES.copy())):
        return _module_names
    names: dict[str, str] = {}
    for name, module in loaded[0].items():
        if (file := file_of(module)) and not is_library(file):
            names.setdefault(file := absolute(file), name)
            if file not in as_run:
                as_run[file] = read(file)
            _watch(module)
    _module_names, _scanned = names, loaded
    return names


def _watch(module: ModuleType) -> None:
    # Libraries look at the script for reasons of their own.
    is_plain = type(module) is ModuleType and vars(module).get("__name__") != "__main__"
    if is_plain and (file := file_of(module)) and is_users(file):
        module.__class__ = _Watched


class _Watched(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        # An import reads __spec__. Libraries read other such names of every module there is.
        if not name.startswith("__") or name in ("__spec__", "__dict__"):
            _note(_asker(sys._getframe().f_back), absolute(file_of(self) or ""))
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self.__name__,)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec" and isinstance(code := arguments[0], CodeType):
        if not is_library(code.co_filename):
            _note_run(code, sys._getframe().f_back)
    # Text that is read for `exec` runs under no file's name.
    elif event == "open" and (file := str(arguments[0])).endswith(".py"):
        asker, file = _asker(sys._getframe().f_back), absolute(file)
        if asker and is_users(file):
            _note_text(asker, file, as_run[file] if file in _module_names else read(file))


def _note_run(code: CodeType, caller: FrameType | None) -> None:
    text = read(file := absolute(code.co_filename))
    is_import = caller and caller.f_code.co_filename.startswith("<frozen importlib")
    if is_import and is_users(file):
        # It is the newest module, and the very next import may use it.
        _watch(list(sys.modules.values())[-1])
        # Python's bytecode cache misses an edit within a second. No other run may share this code.
        if not _compiles_to(text, code):
            text += f"\n_{secrets.token_hex()}".encode()
    _note_text(_asker(caller), file, text)


def _note_text(asker: str | None, file: str, text: bytes) -> None:
    if as_run.get(file) != text:
        as_run[file] = text
        loads.pop(file, None)
        loads[asker or ""].discard(file)
    _note(asker, file)


def _compiles_to(text: bytes, code: CodeType) -> bool:
    try:
        return compile(text, code.co_filename, "exec", dont_inherit=True) == code
    except (SyntaxError, ValueError):
        return False


def _asker(frame: FrameType | None) -> str | None:
    """The user's file at whose wish a frame runs, maybe through a library."""
    while frame and is_library(file := frame.f_code.co_filename):
        # What a library loads as it is imported, or reads for a traceback, is its own affair.
        is_loading = frame.f_code.co_name == "<module>" and not file.startswith("<")
        if is_loading or frame.f_globals.get("__name__") == "linecache":
            return None
        frame = frame.f_back
    return absolute(file) if frame and is_users(file) else None


def _note(asker: str | None, file: str) -> None:
    if asker and file not in loads[asker] and is_users(file):
        loads[asker].add(file)
        for listener in listeners.copy():
            listener(asker, file)


# These ran before the hook, so one that loads modules by name may have loaded any of the others.
_early = {file for file, name in watch_modules().items() if is_users(file) and name != "__main__"}
loads.update({file: set(_early) for file in _early if _BY_NAME.search(as_run[file])})
sys.addaudithook(_hear)
