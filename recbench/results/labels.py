"""What a user calls a result: a name, tags and an MLflow experiment. They change no number."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Self

from pydantic import Field

from recbench.core.errors import InputError
from recbench.core.options import is_null
from recbench.results.base import Document, Part
from recbench.results.logged import LONGEST_TEXT

_LONGEST_NAME, _LONGEST_KEY = 180, 250
_KEY = re.compile(r"\w[\w .-]*(/\w[\w .-]*)*(?<! )")
_OWN_KEY = re.compile(
    r"(mlflow|recbench)\..*|study_[0-9a-f]{8}"
    r"|arm|best|cells|error|flagged|metric|model_version|pair|screen|status|study|trial_of",
    # Some databases ignore case.
    re.IGNORECASE,
)


class Labels(Part):
    run_name: str | None = Field(None, exclude_if=is_null)
    tags: dict[str, str] = Field({}, exclude_if=lambda tags: not tags)
    experiment: str | None = Field(None, exclude_if=is_null)

    @classmethod
    def checked(cls, run_name: Any, tags: Any, experiment: Any) -> Self:
        """MLflow would refuse some of them only after all training."""
        for flag, name in {"--run-name": run_name, "--experiment": experiment}.items():
            if name is not None:
                _check_text(flag, name, _LONGEST_NAME)
        if experiment == "Default":
            raise InputError("The experiment Default is MLflow's own. Choose another --experiment.")
        if not isinstance(tags, Mapping | None):
            raise InputError(f"tags takes a mapping, such as {{'paper': 'v2'}}, but got {tags!r}.")
        pairs = (tags or {}).items()
        return cls(run_name=run_name, tags=_checked_tags(pairs), experiment=experiment)


class Labelled(Labels, Document):
    """The result of a command that takes labels. A study's cells leave them to the study."""


def parse_tags(assignments: Iterable[str]) -> dict[str, str]:
    pairs = []
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--tag takes key=value, such as paper=v2, but got {assignment!r}.")
        pairs.append((key, value))
    return _checked_tags(pairs)


def _checked_tags(pairs: Iterable[tuple[Any, Any]]) -> dict[str, str]:
    tags: dict[str, str] = {}
    for key, value in pairs:
        _check_text("A tag's key", key, _LONGEST_KEY)
        if not _KEY.fullmatch(key):
            raise InputError(
                f"MLflow takes no tag {key!r}. Begin it with a letter or digit, and use only "
                "those, _ . - / and inner spaces."
            )
        if _OWN_KEY.fullmatch(key):
            raise InputError(f"recbench or MLflow sets the tag {key!r} itself. Choose another key.")
        if key.lower() in map(str.lower, tags):
            raise InputError(f"The tag {key!r} is given twice. Keep one.")
        tags[key] = str(value) if isinstance(value, Real) else value
        _check_text(f"The value of the tag {key!r}", tags[key], LONGEST_TEXT)
    return tags


def _check_text(what: str, text: Any, longest: int) -> None:
    if not isinstance(text, str):
        raise InputError(f"{what} must be text, but is {text!r}.")
    if not text.strip():
        raise InputError(f"{what} is empty.")
    if len(text) > longest:
        raise InputError(f"{what} has {len(text):,} characters, and may have {longest:,}.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise InputError(f"{what} holds a control character or a byte that is no text: {text!r}.")
