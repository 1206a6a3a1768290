"""The stage that fits a model and asks it. It imports nothing that prepares rows or reports."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from recbench.core.digests import derive_seed, digest
from recbench.core.options import Options
from recbench.data.rows import Rows
from recbench.model import Context, Model
from recbench.tasks.base import Task
from recbench.tasks.transcribing import transcribing

PREDICTIONS, EXCHANGES = "predictions-{}.npz", "exchanges.parquet"


def fit_and_predict(
    plugin: type[Model],
    options: Options,
    context: Context,
    rows: Rows,
    tasks: Sequence[Task],
    folder: Path,
) -> dict[str, Any]:
    """Only the first of the `tasks` is transcribed."""
    from recbench.training.devices import seeded

    with seeded(derive_seed(context.seed, "model"), context.device):
        model = plugin(options, context)
        # These are copies, so a model may sort or change them.
        model.fit(*rows.for_choosing())
        if rows.stand_in_valid is not None:
            # Its stages must not pass for those of the first fit.
            context.stages.owner = digest([context.stages.owner, "refit"])
            model.refit(rows.labelled("train"))
        with transcribing(folder / EXCHANGES) if plugin.uses_backbone else nullcontext():
            answers = [tasks[0].predict(model)]
        answers += [task.predict(model) for task in tasks[1:]]
    for place, answer in enumerate(answers):
        arrays = {name: own for name, own in vars(answer).items() if own is not None}
        np.savez(folder / PREDICTIONS.format(place), **arrays)
    return asdict(context.log)
