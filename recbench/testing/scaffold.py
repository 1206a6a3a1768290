"""Writing a plugin file that works as it is, and harms nothing that is already there."""

import importlib.util
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from string import Template

from recbench.core.errors import InputError, unknown
from recbench.core.registry import KINDS, Registry, plugin_folders, register
from recbench.store.publishing import replace_file
from recbench.testing.api import gives_way

# Each template, and the word that keeps its class's name apart from keywords and imports.
TEMPLATES = {kind: kind.title() for kind in KINDS} | {"llm": "Model", "generative": "Model"}


def write_plugin(template: str, name: str, plugins: Sequence[Path]) -> Path:
    """Write into the first folder of `plugins`, or else of RECBENCH_PLUGINS."""
    if template not in TEMPLATES:
        raise unknown("kind", template, TEMPLATES)
    # Decorating nothing, this only refuses a name that the new file could not register.
    register("model", name)
    folders = plugin_folders(plugins)
    if not folders:
        raise InputError("Name the folder to write into, with --plugins DIR or RECBENCH_PLUGINS.")
    file = folders[0] / f"{name.replace('-', '_')}.py"
    try:
        _require_free(template if template in KINDS else "model", name, file, folders)
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, _source(template, name))
    except OSError as error:
        raise InputError(
            f"Cannot write {file}: {error.strerror}. Choose another name or --plugins folder."
        ) from None
    return file


def _require_free(own_kind: str, name: str, file: Path, folders: list[Path]) -> None:
    if file.exists():
        raise InputError(f"{file} exists already. Choose another name.")
    registry = Registry(folders, missing_ok=True)
    for kind in KINDS:
        other = registry.of_kind(kind).get(name)
        if other and (kind == own_kind or not gives_way(other)):
            raise InputError(f"There is a {kind} named '{name}' already. Choose another name.")
    # Wherever the folder is on Python's path, the file would be imported in the module's place.
    if file.with_suffix("").is_dir() or importlib.util.find_spec(file.stem):
        raise InputError(
            f"{file.name} would clash with the Python module {file.stem}. Choose another name, "
            f"such as my-{name}."
        )


def _source(template: str, name: str) -> str:
    words, noun = "".join(map(str.capitalize, re.split("[-_+]", name))), TEMPLATES[template]
    title = noun + words if name[0].isdigit() else words.removesuffix(noun) + noun
    file = resources.files("recbench.testing") / "templates" / f"{template}.py.txt"
    return Template(file.read_text(encoding="utf-8")).substitute(name=name, title=title)
