"""Every call to MLflow: it waits out a short outage, and fails with one kind of error."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from recbench.core import progress
from recbench.core.variables import holding
from recbench.store.address import WEB
from recbench.store.faults import StoreFault, causes

PATIENCE_SECONDS, _PAUSE_SECONDS = 90, 2

Answer = TypeVar("Answer")

_waits: ContextVar[bool] = ContextVar("waits_for_the_store", default=False)
_down_since: dict[str, float] = {}
"""By the store's name. Calls share it, so that a lasting outage is waited for only once."""


def waiting(waits: bool = True) -> AbstractContextManager[None]:
    """For a store that has answered. At the first contact, silence more likely means a typo."""
    return holding(_waits, waits)


def ask(store: str, function: Callable[..., Answer], *arguments: Any, **named: Any) -> Answer:
    """Raises `StoreFault`, whose cause is the function's own error."""
    while True:
        try:
            with _few_retries():
                answer = function(*arguments, **named)
        except Exception as error:
            if not (_waits.get() and _may_pass(error, store) and _has_time(store)):
                raise StoreFault from error
        else:
            _down_since.pop(store, None)
            return answer
        time.sleep(_PAUSE_SECONDS)


class Client:
    """An `MlflowClient` whose methods are called through `ask`."""

    def __init__(self, store: str, client: Any) -> None:
        self._store, self._client, self.tracking_uri = store, client, client.tracking_uri

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(ask, self._store, getattr(self._client, method))


def _may_pass(fault: BaseException, store: str) -> bool:
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import OperationalError

    if isinstance(fault, MlflowException) and store.startswith(WEB):
        # No answer at all counts as 500.
        return fault.get_http_status_code() in (408, 429, *range(500, 600))
    for error in causes(fault):
        if isinstance(error, OperationalError | sqlite3.Error):
            return not store.startswith("sqlite") or "is locked" in str(error)
    return False


def _has_time(store: str) -> bool:
    if store not in _down_since:
        progress.say(f"{store} gives no answer. Waiting for it, for up to {PATIENCE_SECONDS} s.")
    now = time.monotonic()
    return now - _down_since.setdefault(store, now) < PATIENCE_SECONDS


@contextmanager
def _few_retries() -> Iterator[None]:
    """MLflow would retry for minutes, without a word. What the user has set stays."""
    limits = {"MAX_RETRIES": 1, "TIMEOUT": 120 if _waits.get() else 15}
    named = {f"MLFLOW_HTTP_REQUEST_{name}": str(value) for name, value in limits.items()}
    added = {name: value for name, value in named.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
