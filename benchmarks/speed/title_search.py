"""The ten likeliest of MovieLens-1M's titles, against Transformers' constrained beam search."""

import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import GenerationConfig

from benchmarks.speed.datasets import titled_movielens_1m
from benchmarks.speed.timing import Row, agreement, race
from benchmarks.speed.workload import PYTHIA, TOLERANCE, backbone, best_batch_size, plain_model
from recbench.backbones.opening import open_model
from recbench.core.registry import Registry
from recbench.data.loading import choose_dataset, load_dataset
from recbench.llm import Choices, GenerativeRecommender
from recbench.llm.prompt_template import PromptTemplate
from recbench.settings import resolve_settings
from recbench.training.devices import deterministic

_USERS, _HISTORY, _TITLES, _BEAMS = 100, 10, 3000, 10
_TRIAL, _BATCH_SIZES = 32, (2, 4, 8, 16, 32)
_SAME_LISTS = 0.95
"""The least share of users. Rounding can tip a tie for the last beam, and so change a list."""

Lists = list[dict[str, float]]
"""For each prompt, its titles and their log-likelihoods."""


def top_ten() -> Row:
    pinned, (prompts, titles) = backbone(PYTHIA), _prompts_and_titles()
    theirs, choices = _ConstrainedBeams(titles), Choices(titles)
    with TemporaryDirectory() as folder:
        llm = open_model(pinned, "cpu", replies := Path(folder, "replies"), seed=0)

        def ours() -> Lists:
            with deterministic():
                found = llm.generate(prompts, n=_BEAMS, choices=choices)
            shutil.rmtree(replies)
            return [{beam.text: beam.logprob for beam in own} for own in found]

        ours()
        size = best_batch_size(theirs, prompts[:_TRIAL], _BATCH_SIZES)
        times, lists = race({"ours": ours, "theirs": partial(theirs, prompts, size)})
    same, apart = _agreement(lists["ours"], lists["theirs"])
    return Row(
        f"Top ten of {len(titles):,} titles, pythia-14m",
        "Transformers' constrained beam search",
        times["theirs"] / times["ours"],
        4,
        f"{len(prompts)} users in {times['ours']:.2f} s, against {times['theirs']:.2f} s in "
        f"batches of {size}; {same} get the same ten titles, with scores within {apart:.1g}.",
    )


def _prompts_and_titles() -> tuple[list[str], list[str]]:
    """As `d3` words them: the first users' latest films, and the most rated titles."""
    asked = resolve_settings(None, titled_movielens_1m(), {}).dataset
    data = load_dataset(choose_dataset(asked, {}, Registry()))
    events = data.events.sort_values("timestamp", kind="stable")
    titles = events["item_id"].astype(str).map(data.titles)
    histories = titles.groupby(events["user_id"], observed=True).agg(list)[:_USERS]
    template = PromptTemplate(GenerativeRecommender.Options().prompt_template)
    prompts = [template.fill(history=own[-_HISTORY:]).text() for own in histories]
    return prompts, [f" {title}\n" for title in titles.value_counts().index[:_TITLES]]


def _agreement(ours: Lists, theirs: Lists) -> tuple[int, float]:
    pairs = list(zip(ours, theirs, strict=True))
    if (same := sum(one.keys() == other.keys() for one, other in pairs)) < _SAME_LISTS * len(pairs):
        sys.exit(f"The title search: only {same} of {len(pairs)} users get the same titles.")
    scores = [(one[title], other[title]) for one, other in pairs for title in one.keys() & other]
    return same, agreement("The title search", *zip(*scores, strict=True), TOLERANCE[PYTHIA])


class _ConstrainedBeams:
    """Prompts are sorted by length, and read once. Left alone, `generate` reads one for each beam.

    A title is closed by the end token, which is no part of its probability.
    """

    def __init__(self, titles: list[str]) -> None:
        self._model, self._tokenizer = plain_model(PYTHIA)
        self._end = self._tokenizer.eos_token_id
        paths = [(*own, self._end) for own in self._tokenizer(titles)["input_ids"]]
        self._titles, following = dict(zip(paths, titles, strict=True)), defaultdict(set)
        for path in paths:
            for length, token in enumerate(path):
                following[path[:length]].add(token)
        self._trie = {start: torch.tensor(sorted(own)) for start, own in following.items()}
        self._model.generation_config = GenerationConfig(
            eos_token_id=self._end,
            pad_token_id=self._end,
            num_beams=_BEAMS,
            num_return_sequences=_BEAMS,
            length_penalty=0.0,
            use_cache=True,
            max_new_tokens=max(map(len, paths)),
            return_dict_in_generate=True,
            output_scores=True,
        )

    def __call__(self, prompts: Sequence[str], size: int) -> Lists:
        tokens, lists = self._tokenizer(prompts)["input_ids"], {}
        order = sorted(range(len(tokens)), key=lambda row: len(tokens[row]))
        for rows in (order[at : at + size] for at in range(0, len(order), size)):
            lists.update(zip(rows, self._search([tokens[row] for row in rows]), strict=True))
        return [lists[row] for row in range(len(tokens))]

    @torch.inference_mode()
    def _search(self, prompts: list[list[int]]) -> Lists:
        batch = self._tokenizer.pad(
            {"input_ids": prompts}, padding_side="left", return_tensors="pt"
        )
        tokens, mask = batch["input_ids"], batch["attention_mask"]
        positions, width = (mask.cumsum(dim=1) - 1).clamp(min=0), tokens.shape[1]
        cache = self._model.base_model(
            tokens[:, :-1],
            attention_mask=mask[:, :-1],
            position_ids=positions[:, :-1],
            use_cache=True,
        ).cache
        cache.batch_repeat_interleave(_BEAMS)
        only_the_end = torch.tensor([self._end])

        def allowed(_: int, sequence: torch.Tensor) -> torch.Tensor:
            return self._trie.get(tuple(sequence[width:].tolist()), only_the_end)

        found = self._model.generate(
            **batch,
            cache=cache,
            prefix_allowed_tokens_fn=allowed,
            logits_processor=[self._free_end],
        )
        written = found.sequences[:, width:].tolist()
        titles = [self._titles[tuple(own[: own.index(self._end) + 1])] for own in written]
        pairs = list(zip(titles, found.sequences_scores.tolist(), strict=True))
        return [dict(pairs[at : at + _BEAMS]) for at in range(0, len(pairs), _BEAMS)]

    def _free_end(self, _: torch.Tensor, logprobs: torch.Tensor) -> torch.Tensor:
        ends = logprobs[:, self._end]
        ends.masked_fill_(ends.isfinite(), 0)
        return logprobs
