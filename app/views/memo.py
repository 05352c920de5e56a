"""Results that polling would work out again and again. Whoever takes one checks that it still applies."""

from collections import OrderedDict
from random import random

MAX_BYTES = 48 * 2**20
_PARTS = 8
"""One table of them all would hold up the event loop each time that it grew."""
_BYTES_OF_ANY = 200
_ADMITTED_WHEN_FULL = 0.1
"""Polls go round in circles. If each newcomer displaced the oldest, a round that did not fit would find nothing."""


class Memo:
    """Bounded by memory, and only for the event loop's thread."""

    def __init__(self, max_bytes: int) -> None:
        self._results: OrderedDict[str, bytes] = OrderedDict()
        self._room = max_bytes

    def get(self, key: str) -> bytes:
        """Empty if there is none."""
        result = self._results.get(key, b"")
        if result:
            self._results.move_to_end(key)
        return result

    def put(self, key: str, result: bytes) -> None:
        if key in self._results:
            self._room += _footprint(key, self._results.pop(key))
        elif _footprint(key, result) > self._room and random() > _ADMITTED_WHEN_FULL:
            return
        self._results[key] = result
        self._room -= _footprint(key, result)
        while self._room < 0:
            self._room += _footprint(*self._results.popitem(last=False))


def _footprint(key: str, result: bytes) -> int:
    return _BYTES_OF_ANY + len(key) * (1 if key.isascii() else 4) + len(result)


_memos = [Memo(MAX_BYTES // _PARTS) for _ in range(_PARTS)]


def recall(key: str) -> bytes:
    return _memos[hash(key) % _PARTS].get(key)


def remember(key: str, result: bytes) -> None:
    _memos[hash(key) % _PARTS].put(key, result)
