"""Beam search over a trie of choices. With as many beams as choices, it scores them all.

It finds what Transformers' constrained search finds with no length penalty. In the packed pass,
prompts are searched in batches, which moves their scores by rounding alone.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache

import numpy as np
import torch

from recbench.backbones.forward.branches import Branches, ranks_within
from recbench.backbones.forward.network import Network
from recbench.backbones.forward.plain import checked_logits
from recbench.backbones.forward.prefixes import Tokens
from recbench.backbones.language_model import Choices, Generation, Request
from recbench.backbones.local.chat_encoding import ChatEncoder, EncodedPrompt
from recbench.backbones.local.stepping import (
    CachedBeams,
    PlainSteps,
    Steps,
    cache_tokens,
    fastest_steps,
)
from recbench.core.arrays import Floats, Ints
from recbench.core.errors import InputError
from recbench.core.grouping import group_by

_MOST_PROMPTS, _MOST_BEAMS = 64, 1024
_LOGITS_AT_ONCE = 128
"""Rows of them. Fewer would read the head too often, and more outgrow the processor's cache."""
_LAST_WORD = re.compile(r"\s?\S*\s*\Z")
_END = -1
"""Closes a choice, and is no part of its probability."""
_Ends = list[tuple[float, int]]
"""Nodes that close a choice, each after the sum of its log-probabilities."""


class _Trie:
    """The tokens of each choice, after a prompt with this ending. Nodes are numbers, from root 0.

    The choices below a node are those from its start to its stop in `order`.
    """

    def __init__(self, encoder: ChatEncoder, ending: str, choices: Choices) -> None:
        self.replaced, paths = encoder.choices(ending, choices.strings)
        self.depth = max(map(len, paths))
        self.order = np.array(sorted(range(len(paths)), key=paths.__getitem__))
        nodes, starts, stops = {(-1, _END): 0}, {0: 0}, {0: len(paths)}
        for place, choice in enumerate(self.order):
            node = 0
            for token in (*paths[choice], _END):
                node = nodes.setdefault((node, token), len(nodes))
                starts[node], stops[node] = starts.get(node, place), place + 1
        parents, self.tokens = np.array(list(nodes)).T
        self.starts, self.stops = np.array(list(starts.values())), np.array(list(stops.values()))
        self.goes_on = np.isin(np.arange(len(nodes)), parents[self.tokens != _END])
        self._by_parent = np.argsort(parents, kind="stable")
        self._firsts = np.searchsorted(parents[self._by_parent], np.arange(len(nodes) + 1))

    def children(self, nodes: Ints) -> tuple[Ints, Ints]:
        """The place in `nodes` of each child's parent, and the child."""
        places = np.repeat(np.arange(len(nodes)), self._firsts[nodes + 1] - self._firsts[nodes])
        return places, self._by_parent[self._firsts[nodes[places]] + ranks_within(places)]


def prompts_at_once(beams: int) -> int:
    """In the packed pass, if they fit in memory."""
    return max(1, min(_MOST_PROMPTS, _MOST_BEAMS // beams))


class ChoiceSearch:
    def __init__(self, network: Network, encoder: ChatEncoder) -> None:
        self._network, self._encoder = network, encoder
        self._trie = lru_cache(maxsize=4)(_Trie)
        self._most_tokens = cache_tokens(network.model)

    def search(
        self, asked: Mapping[str, tuple[Request, Choices]], n: int
    ) -> Iterator[dict[str, list[Generation]]]:
        """The `n` likeliest choices under each request's name, a batch at a time."""
        yield {name: [] for name, (_, choices) in asked.items() if not len(choices)}
        prompts = {name: self._encoder.encode(own[0]) for name, own in asked.items() if len(own[1])}

        def trie_of(name: str) -> tuple[str, Choices]:
            request, choices = asked[name]
            last_word = _LAST_WORD.search(request.text[-100:])
            return "" if prompts[name].is_chat or not last_word else last_word[0], choices.whole

        for own_trie, names in group_by(prompts, trie_of).items():
            trie = self._trie(self._encoder, *own_trie)
            tokens = {name: self._before(trie, prompts[name], asked[name][0]) for name in names}
            # Not by name, which differs between the arms.
            names.sort(key=lambda name: -len(tokens[name]))
            beams = min(n, max(len(asked[name][1]) for name in names))
            while names:
                size = self._batch_size(len(tokens[names[0]]), beams, trie.depth)
                batch, names = names[:size], names[size:]
                choices = [asked[name][1] for name in batch]
                ended = self._best([tokens[name] for name in batch], trie, choices, n)
                found = zip(batch, choices, ended, strict=True)
                yield {name: _generations(trie, own, ends)[:n] for name, own, ends in found}

    def _before(self, trie: _Trie, prompt: EncodedPrompt, request: Request) -> list[int]:
        """The tokens that the trie's follow."""
        tokens = prompt.tokens + ([] if prompt.withheld is None else [prompt.withheld])
        tokens = tokens[: len(tokens) - trie.replaced] or self._encoder.boundary()
        if trie.depth >= self._encoder.room_after(EncodedPrompt(tokens, trie.depth)):
            raise InputError(
                f"A prompt of {len(tokens)} tokens leaves no room in the backbone's context for a "
                f"choice of {trie.depth}: {request.text[:200]!r}"
            )
        return tokens

    def _batch_size(self, length: int, beams: int, depth: int) -> int:
        if not self._network.decoder:
            return 1
        # Keys and values are held in fp32, and during a step the beams' are held twice.
        held = (length + 2 * beams * depth) * max(1, 4 // self._network.model.dtype.itemsize)
        fitting = min(self._network.token_budget // length, int(self._most_tokens // held))
        return max(1, min(fitting, prompts_at_once(beams)))

    @torch.no_grad()
    def _best(self, prompts: Tokens, trie: _Trie, choices: list[Choices], n: int) -> list[_Ends]:
        """For each prompt, its `n` likeliest ends. A beam's owner is the number of its prompt."""
        allowed_before = np.array([np.r_[0, own.allowed[trie.order].cumsum()] for own in choices])
        steps, ended = self._steps(prompts), [_Ends() for _ in prompts]
        outputs, owners = steps.first(), np.arange(len(prompts))
        rows, nodes, sums = owners, np.zeros_like(owners), np.zeros(len(owners))
        while len(nodes):
            beams, nodes = trie.children(nodes)
            # A branch that leads to no allowed choice is never entered.
            below = allowed_before[owners[beams], trie.stops[nodes]]
            is_open = below > allowed_before[owners[beams], trie.starts[nodes]]
            beams, nodes = beams[is_open], nodes[is_open]
            owners, rows, sums, tokens = owners[beams], rows[beams], sums[beams], trie.tokens[nodes]
            is_end = tokens == _END
            sums[~is_end] += self._logprobs(outputs, rows[~is_end], tokens[~is_end])
            order = np.lexsort((-sums, owners))
            for at in order[is_end[order] & (ranks_within(owners) < n)]:
                ended[owners[at]].append((float(sums[at]), nodes[at]))
            ended = [sorted(own, key=lambda end: -end[0])[:n] for own in ended]
            # Sums only fall along a path, so a beam below the last of n choices is lost.
            lowest = np.array([own[-1][0] if len(own) == n else -np.inf for own in ended])
            kept = order[(~is_end & (sums > lowest[owners]))[order]]
            kept = kept[ranks_within(owners[kept]) < n]
            # Only a beam that can go on gets a row of outputs.
            goes_on = trie.goes_on[nodes[kept]]
            if len(grown := kept[goes_on]):
                outputs = steps.next(rows[grown].tolist(), tokens[grown].tolist())
            owners, rows, nodes, sums = owners[kept], goes_on.cumsum() - 1, nodes[kept], sums[kept]
        return ended

    def _logprobs(self, outputs: torch.Tensor, rows: Ints, tokens: Ints) -> Floats:
        """As shares of the whole vocabulary."""
        found, parts = np.empty(len(rows)), rows // _LOGITS_AT_ONCE
        for part in np.unique(parts):
            some, is_own = outputs.split(_LOGITS_AT_ONCE)[part], parts == part
            # The packed pass gives hidden states, and the others logits.
            logits = self._network.logits(some) if self._network.decoder else some
            logprobs = logits.float().log_softmax(dim=1)
            # A NaN or infinite logit turns its whole row to NaN, so one column tells.
            checked_logits(logprobs[:, :1].clamp(min=-1))
            found[is_own] = logprobs[rows[is_own] % _LOGITS_AT_ONCE, tokens[is_own]].cpu().numpy()
        return found

    def _steps(self, prompts: Tokens) -> Branches | CachedBeams | PlainSteps:
        if self._network.decoder:
            return Branches(self._network, prompts)
        if self._unpacked is PlainSteps:
            return PlainSteps(self._network, prompts, room=0)
        [prompt] = prompts
        return CachedBeams(self._network, prompt, self._most_tokens)

    @cached_property
    def _unpacked(self) -> Steps:
        return fastest_steps(self._network)


def _generations(trie: _Trie, choices: Choices, ends: _Ends) -> list[Generation]:
    # An end holds several choices where the tokenizer cannot tell them apart.
    return [
        Generation(choices.strings[choice], logprob=logprob)
        for logprob, end in ends
        for choice in trie.order[trie.starts[end] : trie.stops[end]]
        if choices.allowed[choice]
    ]
