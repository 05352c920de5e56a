"""Keeps the latest closed-form fits, since a summary or a run of predictions needs the same one many times."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar

Owner = TypeVar("Owner")
Source = TypeVar("Source")
Fit = TypeVar("Fit")
_KEPT = 4


class _Same:
    """A key by identity. It holds its object, so that the identity is not used again."""

    __slots__ = ("held",)

    def __init__(self, held: Any) -> None:
        self.held = held

    def __hash__(self) -> int:
        return id(self.held)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.held is self.held


def keep_recent(fit: Callable[[Owner, Source], Fit]) -> Callable[[Owner, Source], Fit]:
    """Caches a kind's method whose one argument is a statistic."""

    @lru_cache(maxsize=_KEPT)
    def kept(owner: _Same, source: _Same) -> Fit:
        return fit(owner.held, source.held)

    @wraps(fit)
    def method(owner: Owner, source: Source) -> Fit:
        return kept(_Same(owner), _Same(source))

    return method
