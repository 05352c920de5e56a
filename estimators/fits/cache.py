"""What has been worked out from samples, kept so that polling and prediction do not repeat it."""

from collections.abc import Callable, Hashable
from hashlib import blake2b
from operator import itemgetter
from threading import Lock
from typing import Any, TypeVar

from cachetools import LRUCache

from estimators.packing import pack
from estimators.statistics.sample import Points, Sample

Result = TypeVar("Result")
_OVERHEAD = 256
"""What an entry's Python objects take, in floats."""


class Cache:
    """The most recently used results, up to a budget in floats. It is safe across threads."""

    def __init__(self, budget: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(budget, getsizeof=itemgetter(1))
        self._lock = Lock()

    def get(self, key: Hashable, floats: int, work_out: Callable[[], Result]) -> Result:
        with self._lock:
            entry = self._entries.get(key)
        if entry is None:
            # Outside the lock, so that a long fit holds up no other. Two threads may both do it, to the same result.
            entry = work_out(), min(floats + _OVERHEAD, int(self._entries.maxsize))
            with self._lock:
                self._entries[key] = entry
        result: Result = entry[0]
        return result


FITS = Cache(4_000_000)
"""For what is small and slow to make, which the bulky must not push out."""
ARRANGEMENTS = Cache(6_000_000)
"""For what holds the sample's points."""


def fingerprint(sample: Sample) -> bytes:
    """A digest of what `Sample.points` depends on. It is the same after fading, or a trip through a store."""
    return blake2b(pack((sample.capacity, sample.width, sample.of_vectors, sample.settled), {})).digest()


def floats_in(sample: Sample) -> int:
    return sample.held * (sample.width + 1)


def points_of(sample: Sample) -> Points:
    return ARRANGEMENTS.get(fingerprint(sample), floats_in(sample), sample.points)
