"""What all result documents share."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, ValidationError

from recbench.core.errors import InputError
from recbench.core.nesting import parse_json
from recbench.results.tables import frame


class Part(BaseModel):
    """A part of a document. A field that is added after a release needs a default."""

    # A NaN is left as it is, so that writing it fails, and does not pass for an undefined value.
    model_config = ConfigDict(
        frozen=True, serialize_by_alias=True, ser_json_inf_nan="constants", defer_build=True
    )

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON values."""
        return self.model_dump(mode="json")


class Document(Part):
    """A JSON document, the same whether it is fresh or was read from a file."""

    cure: ClassVar[str] = "Delete its folder, and run the command that made it again."
    """What to do about a damaged file."""

    format: int
    """Each kind of document gives this a default, and raises it when old readers would misread."""

    @classmethod
    def current_format(cls) -> int:
        """The format that this release writes."""
        return int(cls.model_fields["format"].default)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises `InputError` for a file that is missing, damaged, or of a newer format."""
        try:
            text = path.read_bytes()
            found = Document.model_validate(parse_json(text, path)).format
            require_format(path, found, cls.current_format())
            return cls.model_validate_json(text).moved_to(path.parent)
        except OSError as error:
            fault = error.strerror
        except ValidationError as error:
            first = error.errors()[0]
            fault = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        except ValueError as error:
            fault = f"Invalid JSON: {error}"
        raise InputError(f"{path} is missing or damaged ({fault}). {cls.cure}")

    def moved_to(self, folder: Path) -> Self:
        """A document may name the files beside it, and its workspace may have moved since."""
        return self

    def records(self, field: str) -> list[dict[str, Any]]:
        """A field that lists records, as plain JSON values."""
        return list(self.model_dump(mode="json", include={field})[field])

    def table(self, field: str) -> pd.DataFrame:
        """Those records, with a column for each of their keys."""
        return frame(self.records(field))

    def to_json(self) -> str:
        """The text of its file, and of `--json`."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)


def require_format(name: object, found: object, newest: int) -> None:
    if found not in range(1, newest + 1):
        raise InputError(f"{name} has format {found}, and this recbench reads {newest}. Upgrade.")
