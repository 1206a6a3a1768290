"""`recbench screen`."""

from pathlib import Path
from typing import Annotated

from recbench.cli.shared import command_for, flag, links, show
from recbench.reporting.blocks import KeyValues, Section
from recbench.reporting.views.screen import screen_view
from recbench.results.files import SCREENING
from recbench.screening.api import screen
from recbench.screening.outcome import Screening


@command_for(
    screen,
    model=Annotated[str | None, flag("NAME", "An LLM recommender. See `recbench list`.")],
    backbone=Annotated[str | None, flag("ID", "The suspect: a causal model or folder.")],
    after=Annotated[str | None, flag("DATE", "The last day of the backbone's data.")],
    non_members=Annotated[
        Path | None, flag("FILE", "user_id,item_id of test rows that it cannot have met.")
    ],
    template=Annotated[
        str | None, flag("NAME", "The wording: labelled (the default), next-item or raw.")
    ],
    detector=Annotated[str | None, flag("NAME", "min-k (the default), loss, min-k++ or a plugin.")],
    false_positives=Annotated[
        float | None, flag("SHARE", "Of unexposed rows, flag at most this. Default: 0.05.")
    ],
    seed=Annotated[int | None, flag("N", "Decides training. Default: 0.")],
)
def command(screening: Screening, workspace: Path | None, as_json: bool) -> None:
    """With no clean counterpart: flag test rows that a backbone may have met; score the rest."""
    result = screening._result
    places = links(screening.folder / SCREENING, result.mlflow_url, workspace)
    show(result, as_json, screen_view(result), Section("", [KeyValues(places)]))
