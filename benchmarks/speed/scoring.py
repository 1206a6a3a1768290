"""Scoring yes/no prompts: against Transformers, itself without prefix reuse, and the processor."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from benchmarks.speed.timing import Row, agreement, race
from benchmarks.speed.workload import (
    PROMPTS,
    PYTHIA,
    SMOLLM,
    TOLERANCE,
    Scorer,
    best_batch_size,
    default_prompts,
    experiment,
    plain_model,
)
from recbench.backbones.prompt import NO, YES, Prompt
from recbench.llm.prompts import like_prompts

_USERS, _CANDIDATES = 10, 100
_PAPERS_HISTORY = 10
_SQUARE, _PRODUCTS = 2048, 8


def small_backbone() -> Row:
    return _against_a_loop(PYTHIA, "pythia-14m", goal=7)


def larger_backbone() -> Row:
    return _against_a_loop(SMOLLM, "SmolLM2-135M", goal=2)


def candidates() -> Row:
    """The gain depends on how much of a prompt is history, so both presets' lengths are given."""
    ours = Scorer(PYTHIA)
    ratio, detail = _reuse(ours, _PAPERS_HISTORY)
    _, short = _reuse(ours, experiment().settings.history.length)
    return Row(
        f"Ranking {_CANDIDATES} candidates a user",
        "our own scorer without prefix reuse",
        ratio,
        3,
        f"pythia-14m, {_USERS} users. The ratio is for {detail}. For {short}.",
    )


def share_of_matmul() -> Row:
    ours, prompts = Scorer(SMOLLM), default_prompts(450)
    square = torch.randn(_SQUARE, _SQUARE)
    products = {"torch.mm": lambda: square @ square}
    if torch.backends.mkldnn.is_available():
        fused = torch.ops.mkldnn._linear_pointwise
        products["oneDNN"] = lambda: fused(square, square, None, "none", [], "")
    contenders = {name: partial(_repeat, product) for name, product in products.items()}
    contenders["ours"] = partial(ours, prompts)
    race(contenders, rounds=1)
    times, _ = race(contenders)
    rates = {name: _PRODUCTS * 2 * _SQUARE**3 / times[name] / 1e9 for name in products}
    rate = _operations(ours, prompts) / times["ours"] / 1e9
    others = ", ".join(f"{name} {own:.0f}" for name, own in rates.items())
    return Row(
        "Scoring, SmolLM2-135M",
        "the matrix-multiply rate",
        rate / max(rates.values()),
        0.7,
        f"{len(prompts)} prompts at {rate:.0f} GFLOP/s, against the better of {others}. "
        f"Its time goes to {_profile(contenders['ours'])}.",
        is_share=True,
    )


def _against_a_loop(name: str, label: str, goal: float) -> Row:
    ours, prompts = Scorer(name), default_prompts(PROMPTS[name])
    loaded = plain_model(name)
    tuned, usual = partial(_tuned_loop, *loaded), partial(_usual_loop, *loaded)
    size = best_batch_size(tuned, prompts)
    ours(prompts)
    rivals = {"tuned": partial(tuned, prompts, size)}
    rivals["usual"] = partial(usual, prompts, best_batch_size(usual, prompts))
    times, scores = race({"ours": partial(ours, prompts), **rivals})
    agreement(label, scores["ours"], scores["usual"], TOLERANCE[name])
    apart = agreement(label, scores["ours"], scores["tuned"], TOLERANCE[name])
    return Row(
        f"Scoring yes/no prompts, {label}",
        "a tuned Transformers loop",
        times["tuned"] / times["ours"],
        goal,
        f"{len(prompts)} prompts in {times['ours']:.2f} s, against {times['tuned']:.2f} s in "
        f"batches of {size}; scores within {apart:.1g}. With all logits at every position, it "
        f"takes {times['usual']:.2f} s ({times['usual'] / times['ours']:.1f}×). "
        f"Our time goes to {_profile(partial(ours, prompts))}.",
    )


@torch.inference_mode()
def _tuned_loop(model: Any, tokenizer: Any, prompts: Sequence[Prompt], size: int) -> list[float]:
    """Sorted by length, and with only two rows of the head, which beats `logits_to_keep`."""
    [yes], [no] = (tokenizer.encode(answer, add_special_tokens=False) for answer in (YES, NO))
    answers = model.get_output_embeddings().weight[[yes, no]]
    tokens = [torch.tensor(own) for own in tokenizer([own.text() for own in prompts])["input_ids"]]
    lengths, scores = torch.tensor([len(own) for own in tokens]), torch.empty(len(tokens))
    for rows in lengths.argsort().split(size):
        # No token attends to the padding on its right, so there is no need for a mask.
        batch = pad_sequence([tokens[row] for row in rows], batch_first=True)
        states = model.base_model(batch).last_hidden_state
        logits = states[range(len(rows)), lengths[rows] - 1] @ answers.T
        scores[rows] = logits[:, 0] - logits[:, 1]
    return scores.tolist()


@torch.inference_mode()
def _usual_loop(model: Any, tokenizer: Any, prompts: Sequence[Prompt], size: int) -> list[float]:
    [yes], [no] = (tokenizer.encode(answer, add_special_tokens=False) for answer in (YES, NO))
    scores = []
    for start in range(0, len(prompts), size):
        texts = [prompt.text() for prompt in prompts[start : start + size]]
        batch = tokenizer(texts, padding=True, padding_side="right", return_tensors="pt")
        logits = model(**batch, use_cache=False).logits
        last = logits[range(len(texts)), batch["attention_mask"].sum(dim=1) - 1]
        scores += (last[:, yes] - last[:, no]).tolist()
    return scores


def _reuse(ours: Scorer, history: int) -> tuple[float, str]:
    rows = experiment(history).rows
    titles = rows.table.drop_duplicates("item_id")["title"]
    users = rows.to_score().drop_duplicates("user_id")["history_titles"][:_USERS]
    prompts = []
    for seed, liked in enumerate(users):
        drawn = titles.sample(_CANDIDATES, random_state=seed).to_frame()
        prompts += like_prompts(drawn.assign(history_titles=[liked] * _CANDIDATES))
    contenders = {"with": partial(ours, prompts), "without": partial(ours, prompts, False)}
    race(contenders, rounds=1)
    times, scores = race(contenders)
    apart = agreement("Candidates", scores["with"], scores["without"], TOLERANCE[PYTHIA])
    ratio = times["without"] / times["with"]
    return ratio, (
        f"histories of {history} titles, {ratio:.1f}×: {times['with']:.2f} s against "
        f"{times['without']:.2f} s, scores within {apart:.1g}"
    )


def _profile(work: Any) -> str:
    """The dearest operators, each as a share of the whole time."""
    with torch.profiler.profile() as profiler:
        times, _ = race({"whole": work}, rounds=1)
    seconds = Counter({own.key: own.self_cpu_time_total / 1e6 for own in profiler.key_averages()})
    return ", ".join(f"{name} {own / times['whole']:.0%}" for name, own in seconds.most_common(7))


def _repeat(product: Any) -> None:
    for _ in range(_PRODUCTS):
        product()


def _operations(ours: Scorer, prompts: list[Prompt]) -> int:
    """No more than were performed: linear layers alone, and a start that prompts share once.

    Of the last layer, all but a prompt's last token need only keys and values.
    """
    sequences = [tuple(question.tokens) for question in ours.encoder.questions(prompts)]
    tokens = len({own[: end + 1] for own in sequences for end in range(len(own))})
    layers = ours.network.model.base_model.layers
    each = sum(weight.numel() for weight in layers[0].parameters() if weight.ndim == 2)
    kept = 2 * layers[0].self_attn.k_proj.weight.numel()
    return 2 * (tokens * (each * (len(layers) - 1) + kept) + len(set(sequences)) * (each - kept))
