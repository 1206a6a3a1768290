"""Trying a request until it is answered, and telling its own fault from the server's."""

import random
import threading
from time import monotonic

from recbench.backbones.endpoint.connection import Body, Connection, Failure
from recbench.backbones.endpoint.options import EndpointOptions
from recbench.backbones.endpoint.responses import Response, Usage
from recbench.backbones.endpoint.spending import RESUMING, Budget
from recbench.core import progress
from recbench.core.errors import InputError, PassingFault

FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30
_LONGEST_ASKED_WAIT = 600
_HOPELESS = 8
"""So many requests that fail in a row speak of the server, not of the requests."""
_FREE = Usage(prompt_tokens=0, completion_tokens=0)


class Stopped(Exception):
    """The run is ending, so the request was not sent."""


class Retrier:
    """Shared by all threads, so that a rate limit pauses them all."""

    def __init__(self, options: EndpointOptions, budget: Budget) -> None:
        self._options, self._budget, self._connection = options, budget, Connection(options)
        self.has_answered = False
        """Whether the server has ever answered this model, in this run or an earlier one."""
        self._was_reached, self._failed_in_a_row, self._paused_until = False, 0, 0.0
        self._mentioned: set[str] = set()
        self._lock = threading.Lock()

    def ask(self, body: Body, stop: threading.Event, retries: int) -> Response | Failure:
        not_before, tries = 0.0, 0
        while True:
            self._wait(not_before, stop)
            outcome = self._try(body)
            if isinstance(outcome, Response):
                self.has_answered = self._was_reached = True
                self._failed_in_a_row = 0
                return outcome
            not_before = self._next_try(outcome, tries)
            is_down = outcome.cause != "rate limit" and self._failed_in_a_row >= _HOPELESS
            if tries >= retries or not outcome.may_pass or is_down:
                return outcome
            with self._lock:
                if outcome.cause not in self._mentioned:
                    self._mentioned.add(outcome.cause)
                    progress.say(f"trying again after {outcome.account}")
            tries += 1

    def give_up(self, failure: Failure, is_last: bool) -> None:
        """Raise if the other requests would fail in the same way."""
        self._failed_in_a_row += 1
        url = self._options.url
        if failure.cause == "unreachable":
            raise PassingFault(f"Lost the endpoint {url}: {failure.account}. {RESUMING}")
        is_hopeless = self._failed_in_a_row >= _HOPELESS or (is_last and not failure.may_pass)
        if failure.cause == "missing" or (is_hopeless and not self.has_answered):
            raise InputError(
                f"The endpoint {url} does not answer: {failure.account}. Check the address, which "
                "usually ends in /v1, the model's name, and endpoint.api (chat or completions)."
            )

    def _try(self, body: Body) -> Response | Failure:
        self._budget.reserve(body)
        usage: Usage | None = _FREE
        try:
            response = Response.read(self._connection.complete(body))
            usage = response.usage
            return response
        except Failure as failure:
            if failure.cause == "time-out":
                usage = None
            return Response.filtered() if failure.cause == "filter" else failure
        finally:
            self._budget.settle(body, usage)

    def _next_try(self, failure: Failure, tries: int) -> float:
        url = self._options.url
        if failure.cause == "unreachable" and not self._was_reached:
            raise InputError(
                f"Cannot reach the endpoint {url}: {failure.account}. Check the address, and "
                "that the server runs."
            )
        if (failure.wait or 0) > _LONGEST_ASKED_WAIT:
            raise PassingFault(f"The endpoint {url} asks to wait {failure.wait:,.0f} s. {RESUMING}")
        backing_off = min(FIRST_PAUSE * 2**tries, _LONGEST_PAUSE) * random.uniform(1, 1.25)
        moment = monotonic() + (backing_off if failure.wait is None else failure.wait)
        if failure.cause == "rate limit":
            with self._lock:
                self._paused_until = max(self._paused_until, moment)
        return moment

    def _wait(self, not_before: float, stop: threading.Event) -> None:
        while not stop.is_set():
            if (left := max(not_before, self._paused_until) - monotonic()) <= 0:
                return
            stop.wait(left)
        raise Stopped
