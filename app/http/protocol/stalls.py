"""Cuts off readers that have stopped reading, since each holds its unsent reply in memory."""

import asyncio
from asyncio import Transport
from time import monotonic

STALLED_SECONDS = 30
MAX_UNSENT_BYTES = 64 * 2**20
"""Of a worker's connections, besides the largest reply, so that one slow download is never hurried."""
STALLED_SECONDS_WHEN_FULL = 3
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
    now = monotonic()
    for transport, (before, _) in _waiting.items():
        if (unsent := transport.get_write_buffer_size()) != before:
            _waiting[transport] = unsent, now
    sizes = [unsent for unsent, _ in _waiting.values()]
    total = sum(sizes) - max(sizes, default=0)
    for transport, (unsent, since) in sorted(_waiting.items(), key=lambda item: item[1][1]):
        if now - since >= (STALLED_SECONDS_WHEN_FULL if total > MAX_UNSENT_BYTES else STALLED_SECONDS):
            total -= unsent
            forget(transport)
            transport.abort()
    _checking = bool(_waiting)
    if _checking:
        asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_CHECKS, _check)
