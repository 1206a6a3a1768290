"""Sending many requests to an endpoint at once, and none that has been answered."""

import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context
from pathlib import Path
from queue import SimpleQueue
from time import monotonic

from recbench.backbones.endpoint.connection import Body, Failure
from recbench.backbones.endpoint.identity import Endpoint
from recbench.backbones.endpoint.responses import Response
from recbench.backbones.endpoint.retrying import Retrier
from recbench.backbones.endpoint.spending import Budget
from recbench.backbones.response_cache import ResponseCache
from recbench.core import progress

Outcome = Response | Failure
_SECONDS_AFTER_AN_INTERRUPT = 5


class Sender:
    def __init__(self, endpoint: Endpoint, cache: Path) -> None:
        self._endpoint, self._cache = endpoint, ResponseCache(cache, endpoint.key)
        self._budget = Budget(endpoint.options)
        self._retrier = Retrier(endpoint.options, self._budget)
        self.versions: list[str] = []

    def send(self, bodies: Sequence[Body], later: int = 0) -> list[Outcome]:
        keys = [self._cache.key(body) for body in bodies]
        stored = self._cache.find(keys)
        outcomes: dict[str, Outcome] = {key: Response(**each) for key, each in stored.items()}
        new = {key: body for key, body in zip(keys, bodies, strict=True) if key not in stored}
        self._retrier.has_answered |= bool(stored)
        if keys:
            self._announce(list(new.values()), len(stored), later)
        if new:
            self._budget.check(list(new.values()), later)
            with progress.bar("asking the endpoint", len(new)) as advance:
                outcomes |= self._send_new(new, advance)
        self._report([outcomes[key] for key in dict.fromkeys(keys)], has_sent=bool(new))
        return [outcomes[key] for key in keys]

    def try_out(self, body: Body) -> Response | None:
        """For a feature that the server may lack. A lasting no is remembered as an answer is."""
        key = self._cache.key("trial", body)
        if not self._cache.find([key]):
            self._budget.check([body], 0)
            progress.say(f"1 request to {self._endpoint.url}, to see what it offers")
            retries = min(1, self._endpoint.options.retries)
            outcome = self._retrier.ask(body, threading.Event(), retries)
            if isinstance(outcome, Failure) and outcome.may_pass:
                progress.say(f"that request failed: {outcome.account}")
                return None
            self._cache.store({key: {} if isinstance(outcome, Failure) else outcome.model_dump()})
        answer = self._cache.find([key])[key]
        return Response(**answer) if answer else None

    def _send_new(self, new: dict[str, Body], advance: Callable[[int], None]) -> dict[str, Outcome]:
        options, waiting, stop = self._endpoint.options, iter(list(new)), threading.Event()
        arrivals: SimpleQueue[tuple[str, Outcome] | Exception] = SimpleQueue()

        def work() -> None:
            try:
                for key in waiting:
                    outcome = self._retrier.ask(new[key], stop, options.retries)
                    if isinstance(outcome, Response):
                        self._cache.store({key: outcome.model_dump(exclude_defaults=True)})
                    arrivals.put((key, outcome))
            except Exception as error:
                arrivals.put(error)

        # Daemons, not a pool, for which Python would wait at exit until a silent server times out.
        threads = [
            threading.Thread(target=copy_context().run, args=[work], daemon=True)
            for _ in range(min(len(new), options.concurrency))
        ]
        outcomes: dict[str, Outcome] = {}
        patience = options.timeout
        try:
            for thread in threads:
                thread.start()
            while len(outcomes) < len(new):
                if not isinstance(arrival := arrivals.get(), tuple):
                    raise arrival
                key, outcome = arrival
                outcomes[key] = outcome
                if isinstance(outcome, Failure):
                    self._retrier.give_up(outcome, is_last=len(outcomes) == len(new))
                advance(1)
        except KeyboardInterrupt:
            patience = _SECONDS_AFTER_AN_INTERRUPT
            raise
        finally:
            # Replies that are under way are paid for, so they get time to be stored.
            stop.set()
            deadline = monotonic() + patience
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(max(0, deadline - monotonic()))
        return outcomes

    def _announce(self, new: Sequence[Body], stored: int, later: int) -> None:
        model, url = self._endpoint.model, self._endpoint.url
        parts = [f"requests for {model} at {url}: {len(new):,} to send"]
        if stored:
            parts.append(f"{stored:,} answered before (a new endpoint.edition asks afresh)")
        if later:
            parts.append(f"up to {later:,} more to follow")
        if new and self._budget.has_prices:
            parts.append(f"costing up to about {self._budget.estimate(new, later):.3g}")
        progress.say(", ".join(parts))

    def _report(self, outcomes: Sequence[Outcome], has_sent: bool) -> None:
        reported = {each.version for each in outcomes if isinstance(each, Response)}
        if unseen := sorted(each for each in reported if each and each not in self.versions):
            self.versions += unseen
            progress.say(f"answered by {'; '.join(unseen)}")
            if len(self.versions) > 1:
                progress.say(
                    f"these replies come from {len(self.versions)} versions. If the model has "
                    "changed, ask afresh with --set endpoint.edition=LABEL"
                )
        if failures := [each for each in outcomes if isinstance(each, Failure)]:
            progress.say(
                f"{len(failures):,} failed, to be asked again by the next run; the first with "
                f"{failures[0].account}"
            )
        if has_sent and self._budget.has_prices:
            progress.say(f"spent {self._budget.spent:.3g} so far")
