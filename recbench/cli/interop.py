"""The commands for outside models and corpora: compare, export, score, contaminate and dedup."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recbench.cli.flags import argument, command_for, optional
from recbench.cli.measuring import print_evaluation
from recbench.cli.output import command_line, show
from recbench.interop.contaminating import contaminate
from recbench.interop.deduplicating import deduplicate
from recbench.interop.difference import compare
from recbench.interop.exporting import REWRITTEN, export
from recbench.interop.scoring import score
from recbench.outcomes.difference import Difference
from recbench.outcomes.evaluation import Evaluation
from recbench.reporting.blocks import KeyValues, Text, asides
from recbench.reporting.views.compare import compare_view
from recbench.reporting.views.evaluation import by_part
from recbench.results.interop import ContaminateResult, DedupResult, ExportResult

_SIDE = "A run's id, name or folder, or a file of predictions. Add :dirty for that arm."


@command_for(
    compare, a=Annotated[str, argument("A", _SIDE)], b=Annotated[str, argument("B", "The same.")]
)
def compare_command(difference: Difference, workspace: Path | None, as_json: bool) -> None:
    show(difference._result, as_json, compare_view(difference._result))


@command_for(
    export,
    folder=Annotated[Path, argument("FOLDER", "A new or empty folder.")],
    leak=optional(str, "NAME", "Also write this leak's rows and text."),
    rewritten=Annotated[
        bool, typer.Option("--rewritten", help="Also write the rows that `screen` needs answered.")
    ],
    key=optional(str, "SECRET", "Also write test rows to publish, some labelled by lot.", "--key"),
    seed=optional(int, "N", "Decides the leak and the rewrites. Default: 0."),
)
def export_command(document: dict[str, Any], workspace: Path | None, as_json: bool) -> None:
    result = ExportResult.model_validate(document)
    names = (file.relative_to(result.folder).as_posix() for file in result.files)
    dirty = ["dirty.csv", "--channel", "CHANNEL"] if result.leak else []
    lines = {
        "Folder": result.folder,
        "Rows": by_part(result.rows),
        "Files": ", ".join(name for name in names if not name.endswith(".parquet")),
        "": "(each CSV also as Parquet, with histories)",
        "Predict": "user_id,item_id,score for each row of to-score.csv"
        if result.task == "like"
        else "user_id,item_id,score (or rank) for the best items of each user in users.csv",
        "Then": command_line("score", str(result.folder), "clean.csv", *dirty, workspace=workspace),
    }
    if result.folder / f"{REWRITTEN}.csv" in result.files:
        screen = "screen", "--predictions", "answers.csv", "--export", str(result.folder)
        lines["To screen"] = (
            f"predict for each line of {REWRITTEN}.csv, and keep its column rewrite"
        )
        lines["And then"] = command_line(*screen, workspace=workspace)
    if result.coins:
        lines["Publish"] = (
            "only train, valid, items and test. Keep this folder, the data and the key"
        )
    show(result, as_json, KeyValues(lines), *asides(result.notes))


@command_for(
    score,
    folder=Annotated[Path, argument("FOLDER", "What `recbench export` wrote.")],
    clean=Annotated[Path, argument("CLEAN", "The model's predictions: user_id,item_id,score.")],
    dirty=Annotated[Path | None, argument("DIRTY", "Those after it learned the leak.")],
    channel=optional(str, "NAME", "How it did: backbone or training-data."),
    name=optional(str, "NAME", "Call the model outside-NAME.", "--name"),
    data=optional(Path, "PATH", "The exported data, if it has moved."),
)
def score_command(evaluation: Evaluation, workspace: Path | None, as_json: bool) -> None:
    print_evaluation(evaluation, workspace, as_json)


@command_for(
    contaminate,
    folder=Annotated[Path, argument("FOLDER", "A new or empty folder.")],
    leak=optional(str, "NAME", "What the backbone learns."),
)
def contaminate_command(document: dict[str, Any], workspace: Path | None, as_json: bool) -> None:
    result = ContaminateResult.model_validate(document)
    records = sum(result.leak_records.values())
    wrote = f"Wrote {result.folder}: {result.base} after {records:,} records."
    show(result, as_json, Text("\n".join([wrote, *result.notes]), "code"))


@command_for(
    deduplicate,
    corpus=Annotated[Path, argument("CORPUS", "Text or JSON lines: a document on each line.")],
    output=Annotated[Path, argument("OUTPUT", "A new file, for the documents that stay.")],
)
def dedup_command(document: dict[str, Any], workspace: Path | None, as_json: bool) -> None:
    result = DedupResult.model_validate(document)
    wrote = f"Wrote {result.output}, without {result.dropped:,} of {result.documents:,} documents."
    show(result, as_json, Text("\n".join([wrote, *result.notes]), "code"))
