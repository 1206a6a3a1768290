"""Checking a recommender's scores against full precision."""

import numpy as np
import torch

from recbench.backbones.backbone import Backbone
from recbench.backbones.local.precision import check_error, sample_rows
from recbench.backbones.local.reference import Reference
from recbench.cache.stages import Stage, StageCache
from recbench.core.arrays import Floats
from recbench.llm.batch import PromptBatch, Score, to_scores
from recbench.llm.tuning import load_scorer


def check_scores(
    backbone: Backbone,
    tuned: Stage | None,
    batch: PromptBatch,
    score: Score,
    device: str,
    stages: StageCache,
) -> dict[str, float]:
    if len(rows := sample_rows(len(batch.prompts))) < 2:
        return {}
    inputs = None if batch.inputs is None else batch.inputs[rows]
    sample = PromptBatch([batch.prompts[row] for row in rows], batch.shape, inputs)
    arguments = backbone, tuned, sample, score
    return check_error("scores", backbone, _scores, arguments, device, stages)


@torch.no_grad()
def _scores(
    backbone: Backbone, tuned: Stage | None, batch: PromptBatch, score: Score, device: str
) -> Floats:
    """In reduced precision, and in full. One model is loaded at a time."""
    scorer = load_scorer(batch, backbone, tuned, device)
    questions, reduced = scorer.questions, scorer.read()
    vectors = scorer.vectors(range(len(questions)))
    del scorer
    full = Reference(backbone, device, tuned).answer_logits(questions, vectors)
    return np.array([to_scores(reduced, score), to_scores(full, score)])
