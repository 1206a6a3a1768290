"""Stand-ins for what a local model is asked. They count, and give answers that mean nothing."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from recbench.backbones.backbone import Backbone
from recbench.backbones.counting import computed_tokens
from recbench.backbones.encoding import Completion
from recbench.backbones.language_model import Choices, Generation, Request, TokenLogprobs
from recbench.backbones.local.choosing import prompts_at_once
from recbench.backbones.local.greedy import MOST_ROWS
from recbench.backbones.local.likelihoods import BATCH_TOKENS
from recbench.backbones.local.loading import load_network
from recbench.backbones.local.model import LocalModel
from recbench.backbones.local.precision import check_error
from recbench.backbones.prompt import Text
from recbench.core.arrays import Floats
from recbench.core.digests import generator
from recbench.core.rehearsal import StandIns
from recbench.costs.absent import NoWeights, shape_of
from recbench.costs.counting import Count, count_reading
from recbench.costs.tally import Tally, is_packed
from recbench.results.throughput import Work


class CountedAsking:
    def __init__(self, tally: Tally) -> None:
        self._tally, self._random = tally, generator(0, "rehearsal")
        self._loaded, self._checked = set[str](), set[tuple[str, str]]()

    @property
    def stand_ins(self) -> StandIns:
        return {
            LocalModel.loglikelihood: self._loglikelihood,
            LocalModel.embed: self._embed,
            LocalModel.complete: self._complete,
            LocalModel._search: self._search,
            LocalModel._count_parameters: lambda model: int(shape_of(model.backbone).parameters),
            check_error: self._check_error,
            load_network: NoWeights.from_pretrained,
        }

    def _loglikelihood(
        self, model: LocalModel, pairs: Sequence[tuple[Text, str]]
    ) -> list[TokenLogprobs]:
        def encode(some: list[tuple[Text, str]]) -> list[Completion]:
            return [model._encoder.completion(*pair) for pair in some]

        with self._tally.counting():
            self._add("likelihoods", model, count_reading(pairs, encode, False, BATCH_TOKENS))
        drawn = -self._random.random((len(pairs), 1))
        return [TokenLogprobs(own, own, False) for own in drawn]

    def _embed(self, model: LocalModel, texts: Sequence[str]) -> Floats:
        with self._tally.counting():
            self._add("embedding", model, _prompts(model, texts, packed=False))
        return self._random.normal(size=(len(texts), shape_of(model.backbone).width))

    def _complete(
        self, model: LocalModel, requests: Sequence[Request], later: int = 0
    ) -> list[Generation]:
        with self._tally.counting():
            lengths = [each.max_tokens for each in requests]
            passes = math.ceil(len(requests) / MOST_ROWS) * max(lengths, default=0)
            texts = sorted(each.wording(model.is_chat) for each in requests)
            prompts = _prompts(model, texts, packed=True)
            writing = _writing(prompts, sum(lengths), passes, prompts.length)
            self._add("generating", model, prompts, writing)
        return [Generation("?")] * len(requests)

    def _search(
        self,
        model: LocalModel,
        requests: Sequence[Request],
        n: int,
        choices: Sequence[Choices] | None,
    ) -> list[list[Generation]]:
        """A pass for each token, which the prompts of a batch share."""

        @lru_cache(maxsize=4)
        def trie(whole: Choices) -> tuple[float, float, int]:
            """For a choice, its nodes and its length; and the longest."""
            paths = [own[:-1] for own in model._encoder.choices("", whole.strings)[1]]
            nodes, tokens = computed_tokens(paths, packed=True), sum(map(len, paths))
            return nodes / len(paths), tokens / len(paths), max(map(len, paths))

        def cost(own: Choices) -> tuple[float, float]:
            nodes, length, longest = trie(own.whole)
            return (len(own) * nodes, longest) if len(own) <= n else (n * length, 2 * length)

        with self._tally.counting():
            free = [(n * each.max_tokens, each.max_tokens) for each in requests]
            costs = list(map(cost, choices)) if choices else free
            prompts = _prompts(model, [each.wording(model.is_chat) for each in requests], False)
            tokens, steps = (sum(own[at] for own in costs) for at in (0, 1))
            passes = steps
            if choices and is_packed(model.backbone):
                at_once = prompts_at_once(min(n, max(1, *map(len, choices))))
                passes *= math.ceil(len(requests) / at_once) / len(requests)
            # The beams of a step read their prompt's keys and values together.
            writing = _writing(prompts, tokens, passes, prompts.length * steps / (tokens or 1))
            self._add("searching", model, prompts, writing)
            found = [_some_of(own, n) for own in choices] if choices else [["?"]] * len(requests)
        return [[Generation(text, logprob=-self._random.random()) for text in own] for own in found]

    def _add(self, name: str, model: LocalModel, *counts: Count) -> None:
        loading = self._tally.loading_seconds(model.backbone) * (model.key not in self._loaded)
        self._loaded.add(model.key)
        model._log.used_backbone = True
        self._tally.add_work(name, model.backbone, *counts, seconds=loading)

    def _check_error(self, kind: str, backbone: Backbone, *_: Any) -> dict[str, float]:
        """It reads few texts, and so costs what loading the backbone twice does."""
        if backbone.options.is_reduced and (kind, backbone.key) not in self._checked:
            self._checked.add((kind, backbone.key))
            self._tally.add("precision check", seconds=2 * self._tally.loading_seconds(backbone))
        return {}


def _prompts(model: LocalModel, texts: Sequence[str], packed: bool) -> Count:
    def encode(some: list[str]) -> list[Completion]:
        tokens = map(model._encoder.alone, some)
        return [Completion([*own, 0], len(own) + 1, 0) for own in tokens]

    return count_reading(texts, encode, packed, BATCH_TOKENS)


def _writing(prompts: Count, tokens: float, passes: float, length: float) -> Count:
    written = round(tokens)
    work = Work(kind="generate", tokens=written, predicted=written, passes=round(passes))
    return replace(prompts, work=work, length=length, tokenizing_seconds=0.0)


def _some_of(choices: Choices, count: int) -> list[str]:
    return [choices.strings[place] for place in np.flatnonzero(choices.allowed)[:count]]
