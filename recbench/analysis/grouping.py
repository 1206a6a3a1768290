"""Groups of things, and corrections across a group of tests."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from recbench.metrics.seeds import holm

LEVEL = 0.05


@dataclass(frozen=True)
class Tested:
    p_holm: float | None = field(default=None, kw_only=True)

    @property
    def is_clear(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL


Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Test = TypeVar("Test", bound=Tested)


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """In the order of first mention.

    >>> group_by(["b", "aa", "c"], len)
    {1: ['b', 'c'], 2: ['aa']}
    """
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def with_holm(tests: Sequence[Test], p: Callable[[Test], float | None]) -> list[Test]:
    """After Holm's correction across all of them. One whose `p` is None does not count."""
    adjusted = holm([p(each) for each in tests])
    return [replace(each, p_holm=own) for each, own in zip(tests, adjusted, strict=True)]
