"""Long loops that let other threads in: one call into C holds the interpreter until it returns."""

from collections.abc import Collection, Iterable, Sequence
from contextvars import ContextVar
from heapq import merge
from itertools import chain, islice
from threading import Event
from typing import Any, TypeVar

Item = TypeVar("Item")

STEP = 4096

abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)
"""A caller that runs work in a thread may put an event here, and set it once it no longer wants the result."""


class Abandoned(BaseException):
    """Ends work that nobody waits for. Like cancellation, it is not an error for the work to handle."""


def checkpoint() -> None:
    """Raises `Abandoned` if the result is no longer wanted. Call it in each round of a loop that may take seconds."""
    if (event := abandoned.get()) is not None and event.is_set():
        raise Abandoned


def paced(items: Collection[Item]) -> Iterable[Item]:
    """The same items, for `set`, `dict` or `map` to consume. Python runs between steps, and can switch threads."""
    if len(items) <= STEP:
        return items
    checkpoint()
    remaining = iter(items)
    return chain.from_iterable(islice(remaining, STEP) for _ in range(0, len(items), STEP))


def types_of(cells: Collection[Any]) -> set[type]:
    return set(map(type, paced(cells)))


def by_key(keys: Sequence[str], entries: Iterable[Item]) -> dict[str, Item]:
    return dict(zip(paced(keys), entries, strict=True))


def in_order(keys: Collection[str]) -> list[str]:
    if len(keys) <= STEP:
        return sorted(keys)
    remaining = iter(keys)
    return list(merge(*[sorted(islice(remaining, 2 * STEP)) for _ in range(0, len(keys), 2 * STEP)]))
