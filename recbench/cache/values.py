"""What a class reads beside its source: the globals, closures and attributes that a script sets."""

import dis
import hashlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from recbench.core.imports import absolute, file_of, is_users

_HEAP_TYPE = 1 << 9


class Values(pickle.Pickler):
    """Digests all that a class can reach. Its pickle is only hashed, and never loaded."""

    def __init__(self, root: type) -> None:
        hashed = hashlib.sha256()
        super().__init__(SimpleNamespace(write=hashed.update))
        # The memo would tell equal strings apart by their identity.
        self.fast = True
        self.files: set[str] = set()
        """Of the user's modules and functions that it met."""
        self._met: dict[object, int] = {}
        self._names: set[str] = set()
        self.digest: str | None = None
        """None if it met something that has no stable form, such as an open file."""
        with suppress(Exception):
            self.dump(root)
            self.digest = hashed.hexdigest()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, property | cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, type | FunctionType):
            if value in self._met:
                return self._met[value]
            self._met[value] = len(self._met)
            return self._class(value) if isinstance(value, type) else self._function(value)
        return [value.__wrapped__] if callable(value) and hasattr(value, "__wrapped__") else None

    def _module(self, module: ModuleType) -> list[Any]:
        file, visit = file_of(module), (module, len(self._names))
        if visit in self._met or (file and not is_users(file)) or not hasattr(module, "__file__"):
            return [module.__name__]
        self._met[visit] = len(self._met)
        self.files.update([absolute(file)] if file else [])
        return sorted(entry for entry in vars(module).items() if entry[0] in self._names)

    def _class(self, cls: type) -> list[Any]:
        if is_given(cls):
            return [cls.__module__, cls.__qualname__]
        own = [
            (name, value)
            for name, value in vars(cls).items()
            if not name.startswith(("__", "_abc_")) or isinstance(value, FunctionType)
        ]
        return [cls.__qualname__, cls.__bases__, own]

    def _function(self, function: FunctionType) -> list[Any]:
        code, cells = function.__code__, function.__closure__ or ()
        if not (code.co_filename.startswith("<") or is_users(code.co_filename)):
            inner = vars(function).get("__wrapped__") or [cell.cell_contents for cell in cells]
            return [function.__module__, function.__qualname__, inner]
        steps = list(_steps(code))
        self.files.add(absolute(code.co_filename))
        self._names.update(argument for _, argument in steps if isinstance(argument, str))
        read = {name for step, name in steps if step in ("LOAD_GLOBAL", "LOAD_NAME")}
        if read & {"eval", "exec", "globals"}:
            raise pickle.PicklingError("It may read any global.")
        defaults = function.__defaults__, function.__kwdefaults__
        values = [function.__globals__.get(name) for name in sorted(read)]
        return [steps, defaults, values, [cell.cell_contents for cell in cells]]


def is_given(cls: type) -> bool:
    """Whether a class is recbench's, a library's or Python's own."""
    module = sys.modules.get(cls.__module__)
    # A class that `type` or `exec` makes can seem to come from one of these.
    if cls.__module__ in ("abc", "builtins", "types"):
        return getattr(module, cls.__name__, None) is cls or not cls.__flags__ & _HEAP_TYPE
    file = file_of(module)
    return not is_users(file) if file else cls.__module__ in sys.builtin_module_names


def _steps(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Bytecode without line numbers and docstrings. It tells two functions of one name apart."""
    for step in dis.get_instructions(code):
        argument = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        if isinstance(argument, CodeType):
            yield from _steps(argument)
        else:
            yield step.opname, argument
