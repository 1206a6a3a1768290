"""Training a LoRA on the default leak, against Transformers' Trainer with PEFT."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import PrinterCallback, Trainer, TrainingArguments

from benchmarks.speed.timing import Row, agreement, race
from benchmarks.speed.workload import PYTHIA, SMOLLM, backbone, experiment, plain_model
from recbench.backbones.backbone import resolve_backbone
from recbench.backbones.local.adapters import attach
from recbench.backbones.local.finetuning import Finetuning, train_adapter
from recbench.leakage.injection import as_text
from recbench.llm import Lora, Prompt
from recbench.settings import resolve_settings
from recbench.training import Training
from recbench.training.devices import deterministic
from recbench.training.plan import Batches, warm_cosine

Texts = Sequence[tuple[Prompt, str]]
_RIVAL = "Transformers Trainer with PEFT"
_SEED = 0
_OF_THE_LARGER = 7
"""The larger backbone trains on one in so many records."""
_IGNORED = -100
_BRIEF_AND_GENTLE = {"epochs": 1, "learning_rate": 2e-5}
"""At the leak's own rate, rounding alone parts any two loss curves within eight steps."""


def leak_texts() -> tuple[Texts, Lora, Training]:
    """A third of the default leak, and how to train on it for an epoch."""
    run = experiment()
    records, options = as_text(run.leak, run.rows).records[::3], run.leak.scenario.options
    texts = [(record.prompt, record.target) for record in records]
    return texts, options.lora, options.training.model_copy(update=_BRIEF_AND_GENTLE)


def lora() -> Row:
    ratio, detail = _compare(PYTHIA, *leak_texts())
    return Row("LoRA training, pythia-14m", _RIVAL, ratio, 3, detail)


def checkpointed() -> Row:
    """With the adapter of the `paper` preset, on a backbone whose layers are like its Vicuna's too.

    Pythia has queries, keys and values in one layer, so there all its attention is adapted.
    """
    texts, _, training = leak_texts()
    paper = resolve_settings(None, {"preset": "paper", "leak": "mixed"}, {})
    adapter = Lora.parse(paper.leak.options["lora"])
    of_pythia = adapter.model_copy(update={"layers": "attention"})
    ratio, detail = _compare(PYTHIA, texts, of_pythia, training, checkpoints=True)
    few = texts[::_OF_THE_LARGER]
    larger, more = _compare(SMOLLM, few, adapter, training, checkpoints=True, rounds=1)
    name = "LoRA with dropout and checkpointing, pythia-14m"
    return Row(name, _RIVAL, ratio, 2.5, f"{detail} SmolLM2-135M gives {larger:.1f}×: {more}")


def _compare(
    name: str,
    texts: Texts,
    adapter: Lora,
    training: Training,
    checkpoints: bool = False,
    rounds: int = 3,
) -> tuple[float, str]:
    """Both sides load, tokenize, train and save."""
    how = {"adapter": adapter, "training": training, "name": name, "checkpoints": checkpoints}
    sides = {"ours": partial(with_recbench, **how), "theirs": partial(_with_trainer, **how)}
    for side in sides.values():
        side(texts[:16])
    times, losses = race({side: partial(sides[side], texts) for side in sides}, rounds)
    agreement("The first losses of training", losses["ours"][:3], losses["theirs"][:3], 0.005)
    # The two sides draw other dropout masks, and Adam magnifies rounding.
    apart = agreement("The losses of training", losses["ours"], losses["theirs"], 0.05)
    usual, _ = race({"all": partial(sides["theirs"], texts, keeps_all_logits=True)}, rounds=1)
    first, *_, last = losses["ours"]
    return times["theirs"] / times["ours"], (
        f"{len(texts):,} records in {times['ours']:.1f} s, against {times['theirs']:.1f} s, or "
        f"{usual['all']:.1f} s ({usual['all'] / times['ours']:.1f}×) without logits_to_keep; the "
        f"loss goes from {first:.2f} to {last:.2f}, at each of {len(losses['ours'])} steps within "
        f"{apart:.1g}."
    )


def with_recbench(
    texts: Texts, adapter: Lora, training: Training, name: str = PYTHIA, checkpoints: bool = False
) -> list[float]:
    options = backbone(name).options.model_copy(update={"gradient_checkpointing": checkpoints})
    job = Finetuning(resolve_backbone(options), adapter, training, _SEED, texts)
    with TemporaryDirectory() as folder, deterministic():
        facts = train_adapter(job, "cpu", Path(folder))
    return [loss for _, loss in facts["loss"]]


def _with_trainer(
    texts: Texts,
    adapter: Lora,
    training: Training,
    name: str,
    checkpoints: bool,
    keeps_all_logits: bool = False,
) -> list[float]:
    """It gets our first weights, schedule and batches, which are grouped by length."""
    model, tokenizer = plain_model(name)
    if name == PYTHIA:
        # The fused kernel gets its gradients so wrong that the loss curves would part.
        model.set_attn_implementation("eager")
    if checkpoints:
        model.activation_checkpointing_enable({"use_reentrant": False})
        model.disable_input_require_grads()
    adapted = attach(model, adapter, _SEED)
    prompts = tokenizer([prompt.text() for prompt, _ in texts])["input_ids"]
    wholes = tokenizer([prompt.text() + target for prompt, target in texts])["input_ids"]
    batches = Batches(len(texts), training, _SEED, [len(tokens) for tokens in wholes])

    def collate(steps: list[int]) -> dict[str, Any]:
        rows = batches[steps[0]]
        labels = [[_IGNORED] * (len(prompts[r]) - 1) + wholes[r][len(prompts[r]) :] for r in rows]
        # Padding on the right needs no attention mask, and is quicker without one.
        tokens = _padded([wholes[row][:-1] for row in rows], 0)
        first = 0 if keeps_all_logits else min(len(prompts[row]) for row in rows) - 1
        kept = {"labels": _padded(labels, _IGNORED)[:, first:]}
        # Given a number, it slices the states, and PyTorch then multiplies them row by row.
        kept |= {"logits_to_keep": torch.arange(first, tokens.shape[1])}
        return {"input_ids": tokens, **kept, "use_cache": False}

    weights = [weight for weight in adapted.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(
        weights, training.learning_rate, weight_decay=training.weight_decay, fused=True
    )
    rate = torch.optim.lr_scheduler.LambdaLR(optimizer, partial(warm_cosine, steps=batches.steps))
    with TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=1,  # One item is a whole batch.
            train_sampling_strategy="sequential",
            max_grad_norm=1.0,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            remove_unused_columns=False,
            use_cpu=True,
        )
        trainer = Trainer(
            adapted,
            arguments,
            collate,
            list(range(batches.steps)),
            compute_loss_func=_mean_of_records,
            optimizers=(optimizer, rate),
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        adapted.save_pretrained(folder, save_embedding_layers=False)
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def _padded(rows: list[list[int]], filler: int) -> torch.Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=filler)


def _mean_of_records(outputs: Any, labels: torch.Tensor, **_: Any) -> torch.Tensor:
    """Each record counts alike, however long its target is."""
    is_target = labels != _IGNORED
    losses = cross_entropy(outputs.logits[is_target], labels[is_target], reduction="none")
    shares = (is_target / is_target.sum(dim=1, keepdim=True))[is_target]
    return (losses * shares).sum() / len(labels)
