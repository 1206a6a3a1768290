"""A model behind an OpenAI-compatible endpoint."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np

from recbench.backbones.encoding import shared_length
from recbench.backbones.endpoint.connection import Body, Failure
from recbench.backbones.endpoint.identity import Endpoint
from recbench.backbones.endpoint.options import SAMPLED
from recbench.backbones.endpoint.refusals import explain
from recbench.backbones.endpoint.responses import Response
from recbench.backbones.endpoint.sending import Sender
from recbench.backbones.endpoint.spending import RESUMING
from recbench.backbones.endpoint.truncation import cut_prompts
from recbench.backbones.language_model import (
    OUT_OF_TOKENS,
    THINKING_OFF,
    Generation,
    LanguageModel,
    Request,
    TokenLogprobs,
)
from recbench.backbones.prompt import Text, as_prompt
from recbench.backbones.transcript import note_likelihoods
from recbench.core.arrays import Floats
from recbench.core.errors import InputError, MissingCapability, PassingFault
from recbench.core.log import Log
from recbench.core.notes import foretell

_CANDIDATES = 20
_TRIAL_TEXT = "One, two, three, four"


class EndpointModel(LanguageModel):
    def __init__(self, endpoint: Endpoint, cache: Path, seed: int, log: Log) -> None:
        self._endpoint, self._sender, self.log = endpoint, Sender(endpoint, cache), log
        self._greedy = {"model": endpoint.model, "temperature": 0, "top_p": 1, "seed": seed}
        self.key, self.capabilities = endpoint.key, endpoint.options.capabilities

    @property
    def is_chat(self) -> bool:
        return self._endpoint.options.api == "chat"

    def complete(self, requests: Sequence[Request], later: int = 0) -> list[Generation]:
        outcomes = self._send([self._body(request) for request in requests], later)
        replies = [
            outcome.generation().until(None if self.is_chat else request.stop)
            if isinstance(outcome, Response)
            else Generation(error="time-out" if outcome.cause == "time-out" else "error")
            for request, outcome in zip(requests, outcomes, strict=True)
        ]
        if count := sum(reply.error == "reasoning" for reply in replies):
            self._warn(f"{count:,} of {len(replies):,} replies hold no answer. {OUT_OF_TOKENS}")
        return replies

    def loglikelihood(self, pairs: Sequence[tuple[Text, str]]) -> list[TokenLogprobs]:
        """Without a context, a text's first token is scored only if the server adds a start."""
        texts = [(as_prompt(context).text(), text) for context, text in pairs]
        if not self._echoes:
            raise self._lacks("loglikelihood")
        # A context is echoed alone too, since servers disagree on where in a text a token lies.
        prompts = [part for context, text in texts for part in (context, context + text) if part]
        responses = self._all_answered([self._echo(prompt) for prompt in prompts])
        echoes = {p: each.echoed_prompt() for p, each in zip(prompts, responses, strict=True)}
        likelihoods = []
        for context, text in texts:
            before, whole = echoes.get(context, []), echoes.get(context + text, [])
            if before is None or whole is None:
                raise MissingCapability("The endpoint gives the likelihoods of some texts only.")
            start = shared_length([token for token, _ in before], [token for token, _ in whole])
            values = [value for _, value in whole[start:] if value is not None]
            likelihoods.append(TokenLogprobs(np.array(values, dtype=np.float64)))
        note_likelihoods(pairs, (each.logprobs.sum() for each in likelihoods))
        return likelihoods

    def next_token_logprobs(self, prompts: Sequence[Text], tokens: Sequence[str]) -> Floats:
        """A server lists only its likeliest tokens. One that is not among them counts as the last
        that is, and a warning says how often. Spaces around a token do not count."""
        wanted: dict[str, Any] = {"logprobs": _CANDIDATES}
        if self.is_chat:
            wanted = {"logprobs": True, "top_logprobs": _CANDIDATES}
        bodies = [self._body(Request((), as_prompt(each).text(), 1)) | wanted for each in prompts]
        # The first goes alone, so that a server without log-probabilities costs one request.
        self._candidates(bodies[:1], later=len(bodies) - 1)
        words, logprobs, unlisted = [token.strip() for token in tokens], [], []
        for candidates in (listed := self._candidates(bodies)):
            last = min(value for _, value in candidates)
            found = [[v for token, v in candidates if token.strip() == word] for word in words]
            logprobs.append([max(values, default=last) for values in found])
            unlisted.append(found.count([]))
        if set(unlisted) == {len(words)}:
            self._sender.forget(bodies)
            raise InputError(
                f"Neither {' nor '.join(words)} is ever among the likeliest first tokens of "
                f"{self._endpoint.model}, so it gives no score. Try another model or endpoint.api."
            )
        self._warn_of_unlisted(words, unlisted, max(map(len, listed), default=_CANDIDATES))
        note_likelihoods(product(prompts, tokens), chain(*logprobs))
        return np.array(logprobs, dtype=np.float64).reshape(-1, len(words))

    @property
    def versions(self) -> list[str]:
        return sorted(self._sender.versions)

    @cached_property
    def _echoes(self) -> bool:
        return self._sender.offers(self._echo(_TRIAL_TEXT))

    def _body(self, request: Request) -> dict[str, Any]:
        body = self._greedy | {"max_tokens": request.max_tokens}
        if self.is_chat:
            messages = request.messages or (("user", request.text),)
            return body | {"messages": [{"role": role, "content": said} for role, said in messages]}
        return body | {"prompt": request.text} | ({"stop": [request.stop]} if request.stop else {})

    def _echo(self, text: str) -> Body:
        return self._greedy | {"prompt": text, "max_tokens": 1, "echo": True, "logprobs": 1}

    def _all_answered(self, bodies: Sequence[Body], later: int = 0) -> list[Response]:
        """A score, unlike a reply, has no way to say that it failed."""
        outcomes = self._send(bodies, later)
        if failures := [each for each in outcomes if isinstance(each, Failure)]:
            raise PassingFault(
                f"The endpoint {self._endpoint.url} failed {len(failures):,} of {len(bodies):,} "
                f"requests for scores: {failures[0].account}. {RESUMING}"
            )
        return [each for each in outcomes if isinstance(each, Response)]

    def _candidates(self, bodies: Sequence[Body], later: int = 0) -> list[list[tuple[str, float]]]:
        responses = self._all_answered(bodies, later)
        if reasoned := [body for body, r in zip(bodies, responses, strict=True) if r.has_reasoned]:
            self._sender.forget(reasoned)
            raise InputError(
                f"{self._endpoint.model} is reasoning before it answers, and a score needs the "
                f"answer as its first token. {THINKING_OFF} If it is off already, the server needs "
                "room for more than one token: --set endpoint.body.max_tokens=16."
            )
        listed = [response.first_candidates() for response in responses]
        if lacking := sum(len(candidates) < 2 for candidates in listed):
            raise InputError(
                f"The endpoint {self._endpoint.url} gives no log-probabilities for {lacking:,} of "
                f"{len(listed):,} prompts, and the answers are scored by them. Mend the server, "
                "and the same command asks for those again; or use a local --backbone."
            )
        return listed

    def _warn_of_unlisted(self, words: list[str], unlisted: list[int], most: int) -> None:
        """Some servers list fewer tokens than they were asked for, and do not say so."""
        answers = " and ".join(words)
        too_few = f"The endpoint listed at most {most} tokens, not {_CANDIDATES}."
        if any(unlisted):
            some = sum(0 < count < len(words) for count in unlisted)
            warning = (
                f"For {some:,} of {len(unlisted):,} prompts the endpoint listed only some of "
                f"{answers} among its likeliest tokens, so their log-probabilities lie too close. "
                f"For {unlisted.count(len(words)):,} it listed neither, and they are equal."
            )
            self._warn(f"{warning} {too_few}" if most < _CANDIDATES else warning)
        elif most < _CANDIDATES:
            self._warn(f"{too_few} {answers} were always among them.")

    def _send(self, bodies: Sequence[Body], later: int) -> list[Response | Failure]:
        outcomes = self._sender.send(bodies, later)
        self.log.versions[:] = self.versions
        self._warn_of_changes([each for each in outcomes if isinstance(each, Response)])
        usages = [each.usage if isinstance(each, Response) else None for each in outcomes]
        # A first request that goes alone is judged again among the others.
        if (len(bodies) > 1 or not later) and (cut := cut_prompts(bodies, usages)):
            self._warn(
                f"Warning: the endpoint seems to have cut {len(cut):,} of {len(bodies):,} prompts "
                f"to {max(cut):,} tokens (usage.prompt_tokens), so the model read only a part of "
                "them. Shorten the prompts; or give the server a longer context (num_ctx in "
                "Ollama), and ask afresh with a new endpoint.edition."
            )
        return outcomes

    def _warn_of_changes(self, responses: Sequence[Response]) -> None:
        if body := (options := self._endpoint.options).body:
            effect = f" So {SAMPLED}." if body.get("temperature", 0) != 0 else ""
            self._warn(f"endpoint.body changed every request: {options.body_text}.{effect}")
        for change in dict.fromkeys(pair for each in responses for pair in each.changes.items()):
            self._warn(explain(*change))

    def _warn(self, warning: str) -> None:
        if warning not in self.log.warnings:
            self.log.warnings.append(warning)
            foretell(warning)
