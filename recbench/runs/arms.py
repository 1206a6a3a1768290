"""One arm: fit a model and score the test rows, as a stage."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from recbench import progress
from recbench.data.rows import FEATURES, Rows
from recbench.errors import RunError
from recbench.evaluation.metrics import Floats
from recbench.evaluation.scores import checked_scores
from recbench.model import Context, Log, Model
from recbench.options import Options
from recbench.stages.code import code_digest
from recbench.stages.digests import derive_seed, digest

_SCORES = "scores.npy"


@dataclass(frozen=True)
class Arm:
    scores: Floats
    log: Log


def run_arm(arm: str, plugin: type[Model], options: Options, rows: Rows, context: Context) -> Arm:
    train, valid = rows.for_choosing()
    whole = None if rows.stand_in_valid is None else rows.labelled("train")
    scored = rows.to_score()[FEATURES]
    inputs = {
        # With the arm's name in the key, even an empty leak trains twice, as a check should.
        "arm": arm,
        "model": [plugin.name, plugin.__qualname__, options],
        "rows": [train, valid, whole, scored],
        "backbone": context.backbone.key if context.backbone else None,
    }

    def fit_and_score(folder: Path) -> dict[str, Any]:
        from recbench.training.randomness import seeded

        log = Log()
        own_stages = replace(context.stages, owner=digest([inputs, code_digest([plugin])]))
        with seeded(derive_seed(context.seed, "model"), context.device):
            model = plugin(options, replace(context, log=log, stages=own_stages))
            # Copies, since a model may sort or change what it is given.
            model.fit(train.copy(), valid.copy())
            if whole is not None:
                # Its stages must not pass for those of the first fit.
                refitting = replace(own_stages, owner=digest([own_stages.owner, "refit"]))
                model.context = replace(model.context, stages=refitting)
                model.refit(whole.copy())
            scores = model.score(scored.copy())
        np.save(folder / _SCORES, checked_scores(scores, scored, rows.scored_part))
        return asdict(log)

    try:
        with progress.about(f"{plugin.name}, {arm}"):
            stage = context.stages.build("scores", fit_and_score, inputs=inputs, code=[plugin])
            if stage.reused:
                progress.say("scores found in the cache")
    except RunError as error:
        raise RunError(f"The model {plugin.name} failed in the {arm} arm. {error}") from None
    return Arm(np.load(stage.folder / _SCORES), Log(**stage.facts))
