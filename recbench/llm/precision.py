"""Checking a recommender's scores against full precision. Importing this loads no torch."""

import numpy as np

from recbench.backbones.backbone import Backbone
from recbench.backbones.local.precision import check_error, sample_rows
from recbench.cache.stages import Stage, StageCache
from recbench.llm.job import PromptBatch, Score, to_scores


def check_scores(
    backbone: Backbone,
    tuned: Stage | None,
    batch: PromptBatch,
    score: Score,
    device: str,
    stages: StageCache,
) -> dict[str, float]:
    rows = sample_rows(len(batch.prompts))
    if len(rows) < 2:
        return {}
    inputs = None if batch.inputs is None else batch.inputs[rows]
    sample = PromptBatch([batch.prompts[row] for row in rows], batch.shape, inputs)
    arguments = backbone, tuned, sample, score
    return check_error("scores", backbone, on_scores, arguments, device, stages)


def on_scores(
    backbone: Backbone, tuned: Stage | None, batch: PromptBatch, score: Score, device: str
) -> dict[str, float]:
    """An error that all rows have in common changes no ranking, and does not count."""
    import torch

    from recbench.backbones.local.reference import Reference
    from recbench.llm.tuning import load_scorer

    scorer = load_scorer(batch, backbone, tuned, device)
    questions, reduced = scorer.questions, to_scores(scorer.read(), score)
    with torch.no_grad():
        vectors = scorer.vectors(range(len(questions)))
    del scorer
    full = to_scores(Reference(backbone, device, tuned).answer_logits(questions, vectors), score)
    return {"error": float(np.std(reduced - full)), "size": float(np.std(full))}
