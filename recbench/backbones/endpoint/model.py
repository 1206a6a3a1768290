"""A model behind an OpenAI-compatible endpoint as a writer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recbench.backbones.encoding import shared_length
from recbench.backbones.endpoint.connection import Body, Failure
from recbench.backbones.endpoint.identity import Endpoint
from recbench.backbones.endpoint.responses import Response
from recbench.backbones.endpoint.sending import Sender
from recbench.backbones.endpoint.spending import RESUMING
from recbench.backbones.language_model import Generation, LanguageModel, Likelihood, Request
from recbench.backbones.prompt import NO, YES
from recbench.core import progress
from recbench.core.arrays import Floats
from recbench.core.errors import InputError, RunError

_CANDIDATES = 20
_TRIAL_TEXT = "One, two, three, four"


class EndpointModel(LanguageModel):
    def __init__(self, endpoint: Endpoint, cache: Path, seed: int) -> None:
        self._endpoint, self._sender = endpoint, Sender(endpoint, cache)
        self._greedy = {"model": endpoint.model, "temperature": 0, "top_p": 1, "seed": seed}
        self.is_chat = endpoint.options.api == "chat"
        self.warnings: list[str] = []
        """Sentences on scores that are inexact, for whoever reports those scores."""

    def write(self, requests: Sequence[Request], later: int = 0) -> list[Generation]:
        bodies = [self._body(request) for request in requests]
        return [
            outcome.reply(body.get("stop", [None])[0])
            if isinstance(outcome, Response)
            else Generation(fault="time-out" if outcome.cause == "time-out" else "error")
            for body, outcome in zip(bodies, self._sender.send(bodies, later), strict=True)
        ]

    def likelihoods(self, texts: Sequence[tuple[str, str]]) -> list[Likelihood] | None:
        """Without a context, a text's first token is scored only if the server adds a start."""
        trial = self._sender.try_out(self._echo(_TRIAL_TEXT))
        if trial is None or trial.echoed_prompt() is None:
            return None
        # A context is echoed alone too, since servers disagree on where in a text a token lies.
        prompts = [part for context, text in texts for part in (context, context + text) if part]
        responses = self._all_answered([self._echo(prompt) for prompt in prompts])
        echoes = {p: each.echoed_prompt() for p, each in zip(prompts, responses, strict=True)}
        likelihoods = []
        for context, text in texts:
            before, whole = echoes.get(context, []), echoes.get(context + text, [])
            if before is None or whole is None:
                progress.say("the endpoint gives the likelihoods of some texts only; using none")
                return None
            start = shared_length([token for token, _ in before], [token for token, _ in whole])
            values = [value for _, value in whole[start:] if value is not None]
            likelihoods.append(Likelihood(np.array(values, dtype=np.float64)))
        return likelihoods

    def yes_minus_no(self, prompts: Sequence[str]) -> Floats:
        """log p(Yes) − log p(No) for the first token of each reply.

        A server lists only its likeliest tokens. An answer that is not among them counts as the
        last that is, so a prompt with neither scores 0. `warnings` then says how often.
        """
        wanted: dict[str, Any] = {"logprobs": _CANDIDATES}
        if self.is_chat:
            wanted = {"logprobs": True, "top_logprobs": _CANDIDATES}
        bodies = [self._body(Request((("user", text),), text, 1)) | wanted for text in prompts]
        # The first goes alone, so that a server without log-probabilities costs one request.
        self._candidates(bodies[:1], later=len(bodies) - 1)
        scores, unlisted = [], []
        for candidates in self._candidates(bodies):
            last = min(value for _, value in candidates)
            yes, no = ([v for t, v in candidates if t.strip() == a.strip()] for a in (YES, NO))
            scores.append(max(yes, default=last) - max(no, default=last))
            unlisted.append((not yes) + (not no))
        self._judge_unlisted(unlisted)
        return np.array(scores, dtype=np.float64)

    @property
    def versions(self) -> list[str]:
        return sorted(self._sender.versions)

    def _body(self, request: Request) -> dict[str, Any]:
        body = self._greedy | {"max_tokens": request.max_tokens}
        if self.is_chat:
            turns = [{"role": role, "content": said} for role, said in request.messages]
            return body | {"messages": turns}
        return body | {"prompt": request.text} | ({"stop": [request.stop]} if request.stop else {})

    def _echo(self, text: str) -> Body:
        return self._greedy | {"prompt": text, "max_tokens": 1, "echo": True, "logprobs": 1}

    def _all_answered(self, bodies: Sequence[Body], later: int = 0) -> list[Response]:
        """A score, unlike a reply, has no way to say that it failed."""
        outcomes = self._sender.send(bodies, later)
        if failures := [each for each in outcomes if isinstance(each, Failure)]:
            raise RunError(
                f"The endpoint {self._endpoint.url} failed {len(failures):,} of {len(bodies):,} "
                f"requests for scores: {failures[0].account}. {RESUMING}"
            )
        return [each for each in outcomes if isinstance(each, Response)]

    def _candidates(self, bodies: Sequence[Body], later: int = 0) -> list[list[tuple[str, float]]]:
        listed = [response.first_candidates() for response in self._all_answered(bodies, later)]
        if lacking := sum(len(candidates) < 2 for candidates in listed):
            raise InputError(
                f"The endpoint {self._endpoint.url} gives no log-probabilities for {lacking:,} of "
                f"{len(listed):,} prompts, and a Yes or No is scored by them. Use a server that "
                "does, or a local --backbone."
            )
        return listed

    def _judge_unlisted(self, unlisted: list[int]) -> None:
        if set(unlisted) == {2}:
            raise InputError(
                f"Neither Yes nor No is ever among the likeliest first tokens of "
                f"{self._endpoint.model}, so it gives no score. Try another model or endpoint.api."
            )
        if any(unlisted):
            self.warnings.append(
                f"For {unlisted.count(1):,} of {len(unlisted):,} prompts the endpoint listed only "
                "one of Yes and No among its likeliest tokens, so their scores lie too near 0. "
                f"For {unlisted.count(2):,} it listed neither, and they score 0."
            )
            progress.say(self.warnings[-1])
