"""Results that polling would work out again and again. Whoever takes one checks that it still applies."""

from operator import itemgetter
from random import random

from cachetools import LRUCache

MAX_BYTES = 64 * 2**20
_PARTS = 8
"""One table of them all would hold up the event loop each time that it grew."""
_BYTES_OF_ANY = 300
_ADMITTED_WHEN_FULL = 0.1
"""Polls go round in circles. If each newcomer displaced the oldest, a round that did not fit would find nothing."""


class Memo:
    """A cache of results, bounded by memory, and only for the event loop's thread."""

    def __init__(self, max_bytes: int) -> None:
        self._results: LRUCache[str, tuple[bytes, int]] = LRUCache(max_bytes, getsizeof=itemgetter(1))

    def get(self, key: str) -> bytes:
        """The result, or empty bytes if there is none."""
        return self._results.get(key, (b"", 0))[0]

    def put(self, key: str, result: bytes) -> None:
        results, size = self._results, _footprint(key, result)
        is_wanted = results.pop(key, None) or results.currsize + size <= results.maxsize
        if size <= results.maxsize and (is_wanted or random() < _ADMITTED_WHEN_FULL):
            results[key] = result, size


def _footprint(key: str, result: bytes) -> int:
    return _BYTES_OF_ANY + len(key) * (1 if key.isascii() else 4) + len(result)


_memos = [Memo(MAX_BYTES // _PARTS) for _ in range(_PARTS)]


def recall(key: str) -> bytes:
    return _memos[hash(key) % _PARTS].get(key)


def remember(key: str, result: bytes) -> None:
    _memos[hash(key) % _PARTS].put(key, result)
