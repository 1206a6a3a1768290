"""Reading a study: a built-in one, or a user's YAML file."""

import os
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from recbench.core.errors import InputError, blaming, unknown
from recbench.core.options import Choice, Options, as_list
from recbench.core.strict_yaml import parse_yaml
from recbench.settings import resolve_settings

MOST_SEEDS = 1000


class Grid(Options):
    """Every combination of its axes is a cell. An axis that is left out is the preset's."""

    models: list[Choice] = Field([], min_length=1)
    leaks: list[Choice] = Field([], min_length=1)
    datasets: list[Choice] = Field([], min_length=1)
    backbones: list[Choice] = Field([], min_length=1)
    audits: list[dict[str, Any]] = Field([])
    """For each, its `audit` options. It is run on every data set and backbone."""
    seeds: list[Annotated[int, Field(ge=0)]] = Field([], min_length=1)
    settings: dict[str, Any] = Field({})
    """What a configuration file of `eval` or `audit` may hold, for all cells."""

    @field_validator("models", "leaks", "datasets", "backbones", mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        return [each if isinstance(each, dict) else {"name": each} for each in as_list(given)]

    @field_validator("audits", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [{}] * given if isinstance(given, bool) else as_list(given)

    @field_validator("seeds", mode="before")
    @classmethod
    def _counted(cls, given: Any) -> Any:
        if type(given) is not int:
            return given
        if not 0 < given <= MOST_SEEDS:
            raise ValueError(f"give a list such as [0], or a count from 1 to {MOST_SEEDS}")
        return list(range(given))


class Scale(Grid):
    also: list[Grid] = Field([])
    """Further grids. Each differs from the main one only in what it says."""


class Design(Scale):
    format: Literal[1] = 1
    title: str = ""
    about: str = ""
    preset: str = "quick"
    """The preset that is used unless a flag names another."""
    presets: dict[str, Scale] = Field({})
    """What is different under each preset."""

    def grids(self, preset: str) -> list[list[Grid]]:
        """Each grid as its layers, of which later ones beat earlier ones."""
        scale = self.presets.get(preset, Scale())
        also = scale.also if "also" in scale.model_fields_set else self.also
        return [[self, scale], *([self, scale, grid] for grid in also)]


class Study:
    """A built-in name beats a file of that name, which `./NAME` still reaches."""

    def __init__(self, study: str | Path, preset: str | None = None) -> None:
        self.source = os.fspath(study)
        """What `recbench sweep` takes to find it again."""
        path, built_in = Path(study).expanduser(), built_in_studies()
        if isinstance(study, str) and study in built_in:
            self.text: bytes = built_in[study].read_bytes()
        elif path.is_file() or path.suffix or os.sep in self.source:
            self.source = str(path.absolute())
            try:
                self.text = path.read_bytes()
            except OSError as error:
                raise InputError(f"Cannot read the study {path}: {error.strerror}.") from None
        else:
            raise unknown("study", self.source, built_in)
        self.name, self.design = path.stem, _parse(self.text, self.source)
        self.title = self.design.title or self.name
        self.preset = self.design.preset if preset is None else str(preset)


def built_in_studies() -> dict[str, Any]:
    files = resources.files("recbench_configs").joinpath("studies").iterdir()
    return {file.name.removesuffix(".yaml"): file for file in files if file.name.endswith(".yaml")}


def _parse(text: bytes, source: str) -> Design:
    values = parse_yaml(text, source)
    if not isinstance(values, dict):
        raise InputError(f"{source} must hold lines such as `models: [tallrec, binllm]`.")
    with blaming(f"{source}:", InputError):
        design = Design.parse(values)
        for preset in design.presets:
            resolve_settings(None, {"preset": preset}, {})
    return design
