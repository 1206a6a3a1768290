"""Training LoRA adapters and prompt vectors to answer yes or no."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from recbench.backbones.backbone import Backbone
from recbench.backbones.hardware import process_devices
from recbench.backbones.local.adapters import adapter_plan, attach, load_adapter, save_adapter
from recbench.backbones.local.loading import load_encoder, load_network
from recbench.cache.stages import Stage
from recbench.core import progress
from recbench.core.arrays import Floats, Ints
from recbench.core.digests import derive_seed
from recbench.llm.job import PromptBatch, TuningJob, to_scores
from recbench.llm.scorer import VectorSource, YesNoScorer
from recbench.training.fitting import fit
from recbench.training.processes import ProcessInfo, launch


def tune(job: TuningJob, seed: int, device: str, folder: Path) -> dict[str, Any]:
    """Train on the labels with binary cross-entropy, and keep what is best on validation."""
    devices = process_devices(job.backbone.options, device)
    return launch(partial(_tune, job, seed, folder), devices)


def _tune(job: TuningJob, seed: int, folder: Path, process: ProcessInfo) -> dict[str, Any]:
    encoder, network = load_encoder(job.backbone), load_network(job.backbone, process.device)
    labels = torch.tensor(job.train["label"].to_numpy(), dtype=torch.float32)
    seed = derive_seed(seed, "tuning", job.name)
    if job.previous:
        adapted = load_adapter(network.model, job.previous, job.backbone)
    else:
        adapted = attach(network.model, job.lora, seed)
    if not job.trains_lora:
        adapted.requires_grad_(False)
    shape = job.batches[0].shape
    source = VectorSource(shape, network, seed) if shape else None
    train, valid = (YesNoScorer(batch, encoder, network, source) for batch in job.batches)

    def losses(rows: Ints, step: int) -> torch.Tensor:
        scores = to_scores(train.logits(rows), job.score)
        return binary_cross_entropy_with_logits(scores, labels[rows].to(scores), reduction="none")

    plan = adapter_plan(
        f"tuning on {job.name}",
        torch.nn.ModuleList([adapted, source] if source else [adapted]),
        train.questions,
        job.training,
        seed,
        job.backbone.options,
        process,
        losses=losses,
        rows=job.train,
        validation=(job.valid, lambda: to_scores(valid.read(process=process), job.score)),
        validate_every=job.validate_every,
        patience=job.patience,
    )
    facts = fit(plan, folder)
    if process.rank == 0:
        save_adapter(adapted, job.lora, job.backbone, folder)
        if source:
            source.save(folder)
    return facts | _facts_of(valid) | {"truncated": train.truncated + valid.truncated}


def read_logits(
    batch: PromptBatch, backbone: Backbone, tuned: Stage | None, device: str
) -> tuple[Floats, dict[str, int]]:
    """Each row's logits of Yes and No, and facts to log."""
    devices = process_devices(backbone.options, device)
    return launch(partial(_read_logits, batch, backbone, tuned), devices)


def _read_logits(
    batch: PromptBatch, backbone: Backbone, tuned: Stage | None, process: ProcessInfo
) -> tuple[Floats, dict[str, int]]:
    reader = load_scorer(batch, backbone, tuned, process.device)
    with progress.bar("scoring", len(batch.prompts)) as advance:
        return reader.read(advance, process), _facts_of(reader)


def _facts_of(reader: YesNoScorer) -> dict[str, int]:
    shrunk = {"fitting_tokens": reader.fitting_tokens} if reader.fitting_tokens else {}
    return {"truncated": reader.truncated} | shrunk


def load_scorer(
    batch: PromptBatch, backbone: Backbone, tuned: Stage | None, device: str
) -> YesNoScorer:
    """For scoring, with what `tune` saved."""
    network, source = load_network(backbone, device), None
    if tuned:
        load_adapter(network.model, tuned, backbone)
    if tuned and batch.shape:
        source = VectorSource(batch.shape, network, seed=0)
        source.load(tuned.folder)
    return YesNoScorer(batch, load_encoder(backbone), network, source)
