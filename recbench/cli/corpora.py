"""`recbench contaminate` and `recbench dedup`: a benchmark into training, and out of it."""

from pathlib import Path
from typing import Annotated, Any

from recbench.cli.shared import argument, command_for, flag, show
from recbench.interop.contaminating import contaminate
from recbench.interop.deduplicating import deduplicate
from recbench.reporting.blocks import Text
from recbench.results.interop import ContaminateResult, DedupResult


@command_for(
    contaminate,
    folder=Annotated[Path, argument("FOLDER", "A new or empty folder.")],
    leak=Annotated[str | None, flag("NAME", "What the backbone learns.")],
)
def contaminate_command(document: dict[str, Any], workspace: Path | None, as_json: bool) -> None:
    """Save a dirty backbone as a Hugging Face folder."""
    result = ContaminateResult.model_validate(document)
    records = sum(result.leak_records.values())
    outcome = f"Wrote {result.folder}: {result.base} after {records:,} records."
    show(result, as_json, Text("\n".join([outcome, *result.notes]), "code"))


@command_for(
    deduplicate,
    corpus=Annotated[Path, argument("CORPUS", "Text or JSON lines: a document on each line.")],
    output=Annotated[Path, argument("OUTPUT", "A new file, for the documents that stay.")],
)
def dedup_command(document: dict[str, Any], workspace: Path | None, as_json: bool) -> None:
    """Copy a training corpus without the documents that hold a row of a benchmark."""
    result = DedupResult.model_validate(document)
    outcome = (
        f"Wrote {result.output}, without {result.dropped:,} of {result.documents:,} documents."
    )
    show(result, as_json, Text("\n".join([outcome, *result.notes]), "code"))
