"""`recbench export` and `recbench score`."""

from pathlib import Path
from typing import Annotated, Any

from recbench.cli.evaluate import print_evaluation
from recbench.cli.shared import argument, command_for, command_line, flag, show
from recbench.interop.exporting import export
from recbench.interop.scoring import score
from recbench.reporting.blocks import KeyValues, asides
from recbench.reporting.views.evaluation import by_part
from recbench.results.evaluation import Evaluation
from recbench.results.interop import ExportResult


@command_for(
    export,
    folder=Annotated[Path, argument("FOLDER", "A new or empty folder.")],
    leak=Annotated[str | None, flag("NAME", "Also write this leak's rows and text.")],
    seed=Annotated[int | None, flag("N", "Decides the leak. Default: 0.")],
)
def export_command(document: dict[str, Any], workspace: Path | None, as_json: bool) -> None:
    """Write the split to files, for a model that lives elsewhere."""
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
    show(result, as_json, KeyValues(lines), *asides(result.notes))


@command_for(
    score,
    folder=Annotated[Path, argument("FOLDER", "What `recbench export` wrote.")],
    clean=Annotated[Path, argument("CLEAN", "The model's predictions: user_id,item_id,score.")],
    dirty=Annotated[Path | None, argument("DIRTY", "Those after it learned the leak.")],
    channel=Annotated[str | None, flag("NAME", "How it did: backbone or training-data.")],
    name=Annotated[str | None, flag("NAME", "Call the model outside-NAME.", "--name")],
    data=Annotated[Path | None, flag("PATH", "The exported data, if it has moved.")],
)
def score_command(evaluation: Evaluation, workspace: Path | None, as_json: bool) -> None:
    """Measure an outside model's predictions for an export, as eval would."""
    print_evaluation(evaluation, workspace, as_json)
