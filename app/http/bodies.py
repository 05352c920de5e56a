"""Receiving and inflating request bodies, within a limit on each and on all that a worker holds at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from app.engine.threads import Threads
from app.errors import TooLarge, Unavailable
from app.ingest import inflate

SMALL_BYTES = 32_768
_SECONDS_BETWEEN_PIECES = 30
_BYTES_JOINED_A_MICROSECOND = 1000
_EFFORT_TO_INFLATE_A_BYTE = 2.0
"""At worst: gzip can hide a thousand times its size."""


def small_body(headers: dict[bytes, bytes], first: Message) -> bytes | None:
    """The body, if it has arrived whole and is too small to need accounting for."""
    if first.get("more_body", True) or b"content-encoding" in headers:
        return None
    body: bytes = first["body"]
    return body if len(body) <= SMALL_BYTES else None


class Bodies:
    """The room for bodies. Writes have theirs and questions their own, so that no question costs a write its place."""

    max_bytes: int

    def __init__(self, threads: Threads, largest_at_once: int) -> None:
        self._threads, self._largest_at_once = threads, largest_at_once
        self._held = 0

    def check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLarge(
                f"the body is over {self.max_bytes:,} bytes: send it in smaller parts, as `bayesd feed` does"
            )

    @asynccontextmanager
    async def hold(self, headers: dict[bytes, bytes], first: Message, receive: Receive) -> AsyncIterator[bytes]:
        """The whole body, of which `first` has been received. Its room stays taken until the block ends."""
        pieces, taken, message = [], 0, first
        try:
            while True:
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                pieces.append(message.get("body", b""))
                taken = self._grow(taken, taken + len(pieces[-1]))
                if not message.get("more_body"):
                    break
                message = await _next_piece(receive)
            body = await self._threads.run(taken / _BYTES_JOINED_A_MICROSECOND, partial(b"".join, pieces))
            pieces.clear()
            if coding := headers.get(b"content-encoding"):
                work = partial(inflate, body, coding.decode("latin-1"), self.max_bytes)
                body = await self._threads.run(len(body) * _EFFORT_TO_INFLATE_A_BYTE, work)
                taken = self._grow(taken, len(body))
            yield body
        finally:
            self._held -= taken

    def _grow(self, taken: int, size: int) -> int:
        self.check_size(size)
        if self._held + size - taken > self._largest_at_once * self.max_bytes and size > SMALL_BYTES:
            raise Unavailable("too many large requests are under way, and this one was not counted; try again")
        self._held += size - taken
        return size


async def _next_piece(receive: Receive) -> Message:
    try:
        async with asyncio.timeout(_SECONDS_BETWEEN_PIECES):
            return await receive()
    except TimeoutError:
        raise Unavailable("the body stopped arriving, and nothing was counted; send it again") from None
