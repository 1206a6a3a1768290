"""The default data's prompts and leak, and recbench's way of scoring them."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils.logging import disable_progress_bar

from benchmarks.speed.timing import Unavailable, race
from recbench.backbones.backbone import Backbone, resolve_backbone
from recbench.backbones.local.loading import load_encoder, load_network
from recbench.backbones.options import BackboneOptions
from recbench.backbones.prompt import Prompt
from recbench.core.errors import InputError
from recbench.core.registry import Registry
from recbench.experiment.chosen import Experiment
from recbench.experiment.prepare import prepare_experiment
from recbench.llm.batch import PromptBatch, to_scores
from recbench.llm.prompts import like_prompts
from recbench.llm.scorer import YesNoScorer
from recbench.settings import resolve_settings
from recbench.training.devices import deterministic

PYTHIA, SMOLLM = "EleutherAI/pythia-14m", "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = {PYTHIA: 450, SMOLLM: 60}
TOLERANCE = {PYTHIA: 1e-2, SMOLLM: 1e-3}
"""In a score. Pythia magnifies rounding: padding alone moves its plain scores by 1e-3."""
_BATCH_SIZES = (4, 8, 16, 32, 64, 128)


@cache
def experiment(history: int | None = None) -> Experiment:
    flags = {"model": "tallrec", "leak": "mixed", "device": "cpu"}
    options = {"history.length": history} if history else {}
    try:
        return prepare_experiment(resolve_settings(None, flags, options), {}, Registry())
    except InputError as error:
        raise Unavailable(f"It needs the default run's data and backbone. {error}") from None


def default_prompts(count: int) -> list[Prompt]:
    """The first test rows of the default run, in its order."""
    return like_prompts(experiment().rows.to_score()[:count])


def backbone(name: str) -> Backbone:
    """With its weights on the disk."""
    try:
        found = resolve_backbone(BackboneOptions(name=name))
        if not found.is_downloaded:
            load_encoder(found), load_network(found, "cpu")
    except InputError as error:
        raise Unavailable(f"It needs a backbone: run `hf download {name}`. {error}") from None
    return found


def plain_model(name: str) -> tuple[Any, Any]:
    disable_progress_bar()
    revision = backbone(name).revision
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, local_files_only=True)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    how = {"revision": revision, "dtype": "float32", "use_kernels": False, "local_files_only": True}
    model = AutoModelForCausalLM.from_pretrained(name, **how)
    # Scoring has no use for one, and the harness leaves it to the config.
    model.config.use_cache = False
    return model, tokenizer


class Scorer:
    """What a recommender's `score` does once its backbone is loaded: tokenizing, then reading."""

    def __init__(self, name: str) -> None:
        self.encoder, self.network = (
            load_encoder(backbone(name)),
            load_network(backbone(name), "cpu"),
        )

    def __call__(self, prompts: list[Prompt], shares_prefixes: bool = True) -> np.ndarray:
        self.network.shares_prefixes = shares_prefixes
        with deterministic():
            scorer = YesNoScorer(PromptBatch(prompts), self.encoder, self.network, None)
            return to_scores(scorer.read(), "yes-minus-no")


def best_batch_size(
    score: Callable[[Any, int], Any], prompts: list[Any], sizes: Sequence[int] = _BATCH_SIZES
) -> int:
    """By a trial of each size, which also warms the contender up."""
    score(prompts[:8], 8)
    sizes = [size for size in sizes if size < 2 * len(prompts)]
    times, _ = race({str(size): partial(score, prompts, size) for size in sizes}, rounds=1)
    return int(min(times, key=times.__getitem__))
