"""Cuts off readers that have stopped reading, since each holds its unsent reply in memory."""

import asyncio
from asyncio import Transport
from time import monotonic

STALLED_SECONDS = 30
MAX_UNSENT_BYTES = 64 * 2**20
"""Of all of a worker's connections. Beyond it, a reader is given one check's time."""
_SECONDS_BETWEEN_CHECKS = 1

_waiting: dict[Transport, tuple[int, float]] = {}
"""For each connection that is waiting for its reader: the bytes unsent, and since when."""
_checking = False


def watch(transport: Transport) -> None:
    global _checking
    _waiting[transport] = transport.get_write_buffer_size(), monotonic()
    if not _checking:
        _checking = True
        asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_CHECKS, _check)


def forget(transport: Transport) -> None:
    _waiting.pop(transport, None)


def _check() -> None:
    global _checking
    now, total = monotonic(), 0
    for transport, (before, _) in _waiting.items():
        total += (unsent := transport.get_write_buffer_size())
        if unsent != before:
            _waiting[transport] = unsent, now
    for transport, (unsent, since) in sorted(_waiting.items(), key=lambda item: -item[1][0]):
        if now - since >= (_SECONDS_BETWEEN_CHECKS if total > MAX_UNSENT_BYTES else STALLED_SECONDS):
            total -= unsent
            forget(transport)
            transport.abort()
    _checking = bool(_waiting)
    if _checking:
        asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_CHECKS, _check)
