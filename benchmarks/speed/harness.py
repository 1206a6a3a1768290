"""Scoring yes/no prompts, against lm-evaluation-harness's log-likelihoods."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from benchmarks.speed.timing import Row, Unavailable, agreement, race
from benchmarks.speed.workload import (
    PROMPTS,
    PYTHIA,
    SMOLLM,
    TOLERANCE,
    Scorer,
    backbone,
    best_batch_size,
    default_prompts,
    plain_model,
)
from recbench.backbones.prompt import NO, YES, Prompt

try:
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM
except ModuleNotFoundError as error:
    raise Unavailable(
        f"It needs lm-evaluation-harness: run `pip install lm-eval`. {error}."
    ) from None


def both_backbones() -> Row:
    backbone(SMOLLM)  # If it is missing, say so before pythia-14m is measured.
    ratios, details = zip(*map(_compare, (PYTHIA, SMOLLM)), strict=True)
    name = "Scoring the same prompts, both backbones"
    return Row(name, "lm-evaluation-harness", min(ratios), 1.5, " ".join(details))


def _compare(name: str) -> tuple[float, str]:
    ours, prompts = Scorer(name), default_prompts(PROMPTS[name])
    model, tokenizer = plain_model(name)
    theirs = partial(_log_odds, HFLM(model, tokenizer=tokenizer))
    size = best_batch_size(theirs, prompts)
    ours(prompts)
    times, scores = race({"ours": partial(ours, prompts), "theirs": partial(theirs, prompts, size)})
    apart = agreement(name, scores["ours"], scores["theirs"], TOLERANCE[name])
    ratio = times["theirs"] / times["ours"]
    return ratio, (
        f"{name.partition('/')[2]}, {ratio:.1f}×: {len(prompts)} prompts in {times['ours']:.2f} s, "
        f"against {times['theirs']:.2f} s in batches of {size}; scores within {apart:.1g}."
    )


def _log_odds(harness: HFLM, prompts: Sequence[Prompt], size: int) -> np.ndarray:
    """The harness sorts by length, and answers both requests of a prompt from one forward pass."""
    harness.batch_size_per_gpu = size
    requests = [
        Instance("loglikelihood", {}, (prompt.text(), answer), 0)
        for prompt in prompts
        for answer in (YES, NO)
    ]
    logs = np.array([log for log, _ in harness.loglikelihood(requests, disable_tqdm=True)])
    return logs[0::2] - logs[1::2]
